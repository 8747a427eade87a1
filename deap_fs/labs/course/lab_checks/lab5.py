"""Checks of lab 5: ACS2 and its KPIs."""

from functools import partial
from itertools import product

import gymnasium as gym
import numpy as np

from deap_fs import alcs

from ._marking import Wrong, attempt, close, compare, exercise, number, results, truth


def _trained(n_trials, **settings):
    agent, maze = alcs.ACS2(epsilon=1, seed=1, **settings), gym.make("deap_fs/Maze4-v0")
    agent.explore(maze, n_trials, every=n_trials, progress=False)
    return agent, maze


@exercise(1)
def generalization(function):
    def share(agent, part="condition", weights=None):
        counts = [getattr(rule, part).count("#") for rule in agent.population]
        return np.average(counts, weights=weights) / 8

    mistakes = {
        "That is the specificity: the share of symbols that are not #.": lambda a: 1 - share(a),
        "Give a share from 0 to 1, and not a percentage.": lambda a: 100 * share(a),
        "That is the number of # per rule. Divide by the number of symbols.": lambda a: (
            8 * share(a)
        ),
        "That is the number of #. Divide by the number of symbols.": (
            lambda a: 8 * share(a) * len(a.population)
        ),
        "Count in the conditions, and not in the effects.": partial(share, part="effect"),
        "Count each rule once, whatever its numerosity.": (
            lambda a: share(a, weights=[rule.num for rule in a.population])
        ),
        'No symbol matched. The wildcard is the text "#", inside each condition.': lambda a: 0,
    }
    cases = [_trained(5)[:1], _trained(40, do_ga=True, theta_ga=5)[:1]]
    otherwise = "Count the # in all conditions of the given agent, and divide by all their symbols."
    compare(function, cases, alcs.kpi.generalization, mistakes, otherwise=otherwise)


def _matches(condition, before, after):
    return all(wanted in ("#", seen) for wanted, seen in zip(condition, before))


def _is_the_change(effect, before, after):
    return effect == tuple("#" if old == new else new for old, new in zip(before, after))


def _gets_right(rule, before, action, after, matches=_matches, foresees=_is_the_change):
    return (
        matches(rule.condition, before, after)
        and rule.action == action
        and foresees(rule.effect, before, after)
    )


@exercise(2)
def gets_right(function):
    # Rules and moves that differ in every way at the first position, and in a few at the last.
    template = _trained(1)[0].population[0]._replace(action=2, q=0.95)
    patterns = [(first, *"######", last) for first, last in product(("#", 0, 1), ("#", 1))]
    views = [(first, 1, 1, 0, 0, 0, 0, last) for first, last in product((0, 1), repeat=2)]
    cases = [
        (template._replace(condition=condition, effect=effect), before, action, after)
        for condition, effect, before, action, after in product(
            patterns, patterns, views, (2, 3), views
        )
    ]
    mistakes = {
        "The rule's action must be `action`.": (
            lambda rule, before, action, after: _gets_right(rule, before, rule.action, after)
        ),
        "The condition must match `before`.": partial(_gets_right, matches=lambda *_: True),
        "The condition describes `before`, and not `after`.": (
            partial(_gets_right, matches=lambda wanted, old, new: _matches(wanted, new, old))
        ),
        "The effect must be right too.": partial(_gets_right, foresees=lambda *_: True),
        'In an effect, # means "this stays as it is", and not "anything".': (
            partial(_gets_right, foresees=lambda effect, old, new: _matches(effect, new, old))
        ),
        "Where nothing changes the effect must be #, even if its symbol comes true.": partial(
            _gets_right,
            foresees=lambda effect, old, new: (
                new == tuple(seen if symbol == "#" else symbol for symbol, seen in zip(effect, old))
            ),
        ),
        "It accepts no rule. In a condition, # matches any symbol; in an effect, it stands where "
        "nothing changes. Both are tuples, and a tuple never equals a list.": lambda *_: False,
    }
    otherwise = "Test the condition, the action and the effect, each at every position."
    compare(function, cases, _gets_right, mistakes, read=truth, otherwise=otherwise)


@exercise(3)
def policy_steps(function):
    cases = [_trained(2), _trained(500)]
    before = [list(agent.population) for agent, _ in cases]
    right = np.array(
        [a.evaluate(env, 50, every=50, progress=False)[-1]["steps"] for a, env in cases]
    )
    values = results(function, cases, copies=False)
    if before != [list(agent.population) for agent, _ in cases]:
        raise Wrong("The agent has learned from your trials. Only `evaluate` leaves it unchanged.")
    wanted = 'one number, the field "steps" of the logbook\'s last row'
    given = np.array([number(value, wanted) for value in values])
    if close(given / right, [1, 1], 0.3):  # other trials than ours start in other places
        return f"A novice takes {given[0]:.1f} steps, and a trained agent {given[1]:.1f}."
    if given[0] == given[1]:
        raise Wrong("A novice and a trained agent get the same value. Measure the given `agent`.")
    if close(given / right, [50, 50], 15):
        raise Wrong("That is the sum over the trials. Return the mean.")
    raise Wrong(f'A trained agent gets {given[1]:.3g}, and not {right[1]:.3g}. Return "steps".')


@exercise(4)
def settings(answer, last_row):
    if not isinstance(answer, dict):
        raise Wrong('Give a dict of arguments for `alcs.ACS2`, such as {"beta": 0.1}.')
    row = attempt(lambda: last_row(**answer), what="ACS2")
    if row["knowledge"] < 1:
        raise Wrong(
            f"Knowledge is only {row['knowledge']:.2f}. These settings hinder the learning."
        )
    if row["population"] < 150 and row["generalization"] > 0.5:
        return None
    if answer.get("do_ga"):
        raise Wrong("The genetic algorithm is the right tool. Try it with its default settings.")
    raise Wrong(
        "Knowledge is full, but the rules are too many or too specific. Learning from surprises "
        "only specialises. Which switch in `help(alcs.ACS2)` generalises?"
    )
