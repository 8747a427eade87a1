"""A strategy's reason to stop reaches the loop, however its ``update`` is wrapped."""

import functools
from types import SimpleNamespace

import pytest
from deap import base, benchmarks

from deap_fs import EMNA, Vector, eaGenerateUpdate


def new_strategy():
    return EMNA([0.0, 0.0], 1.0, 10, 40, tol=0.01, seed=0)


def run(generate, update, ngen=40, **options):
    toolbox = base.Toolbox()
    toolbox.register("generate", generate, Vector)
    toolbox.register("update", update)
    toolbox.register("evaluate", benchmarks.sphere)
    logbook = eaGenerateUpdate(toolbox, ngen, verbose=False, **options)[1]
    return logbook.stop_reason, len(logbook)


def decorated(function):
    def wrapper(*args, **options):
        return function(*args, **options)

    return wrapper


class Holder:
    def __init__(self, strategy):
        self.history = [[] for _ in range(5000)]
        self.parts = {"strategy": strategy}

    def __call__(self, population):
        self.parts["strategy"].update(population)


WRAPPERS = {
    "decorator": lambda s: decorated(s.update),
    "twice": lambda s: functools.wraps(s.update)(decorated(decorated(s.update))),
    "closure": lambda s: lambda population: s.update(population),
    "default": lambda s: lambda population, strategy=s: strategy.update(population),
    "global": lambda s: eval("lambda population: s.update(population)", {"s": s}),
    "unbound": lambda s: functools.partial(EMNA.update, s),
    "object": Holder,
    "method": lambda s: Holder(s).__call__,
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_the_reason_is_kept(wrap):
    plain, wrapped = new_strategy(), new_strategy()
    expected = run(plain.generate, plain.update)
    assert run(wrapped.generate, wrap(wrapped)) == expected
    assert expected[0] == "converged"


def test_a_finished_checkpoint_stays_finished(tmp_path):
    def outcome():
        strategy = new_strategy()
        return run(strategy.generate, decorated(strategy.update), checkpoint=tmp_path / "run")

    assert outcome() == outcome() != ("ngen", 40)


def test_a_script_that_restarts_by_itself_goes_on():
    strategies, earlier = [new_strategy()], SimpleNamespace(stop_reason="max_evals")

    def update(population):
        strategies[-1].update(population)
        if strategies[-1].stop_reason and earlier:
            strategies.append(new_strategy())

    assert run(lambda kind: strategies[-1].generate(kind), update) == ("ngen", 40)
    assert len(strategies) > 2
