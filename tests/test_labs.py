"""The labs run, and their checks tell blank, right and wrong answers apart, as students give them.

Each answer goes through the very line of the lab that checks it.
"""

import io
import math
import re
import runpy
from contextlib import chdir, redirect_stdout
from functools import cache
from pathlib import Path

import jupytext
import numpy as np
import pandas as pd
import pytest
from deap import cma, creator
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, SelectKBest, SelectPercentile
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import deap_fs

FOLDER = Path(deap_fs.__file__).parent / "labs" / "course"
LABS = sorted(FOLDER.glob("*.py"))
# The lab and the line that check each answer, by the answer's name.
CHECKS = {
    match[1]: (lab, match[0])
    for lab in LABS
    for match in re.finditer(r"^check\.(\w+)\(.*", lab.read_text(encoding="utf-8"), re.MULTILINE)
}


def printed_by(function, *arguments):
    """Return a call's result, and what it prints on a Windows console."""
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    with redirect_stdout(console):
        return function(*arguments), console.buffer.getvalue().decode("cp1252")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Run a script once, and return its variables and its output."""

    @cache
    def run(script):
        with chdir(tmp_path_factory.mktemp("lab")):
            return printed_by(runpy.run_path, str(script), None, "__main__")

    before = set(vars(creator))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FOLDER)
        yield run
    for name in set(vars(creator)) - before:
        delattr(creator, name)


@pytest.fixture
def verdict(run):
    def verdict(name, answer):
        lab, line = CHECKS[name]
        variables = run(lab)[0]
        if isinstance(answer, Typed):
            answer = eval(f"({answer})", globals() | variables)
        text = printed_by(exec, line, variables | {name: answer})[1]
        return re.search(r"Exercise \d: (.*)", text, re.DOTALL)[1]

    return verdict


class Typed(str):
    """An answer that uses the lab's variables, as the student types it."""


@pytest.mark.parametrize("lab", LABS, ids=lambda path: path.name)
def test_a_lab_and_its_solution_open_as_notebooks_with_a_kernel(lab):
    notebook, solution = jupytext.read(lab), jupytext.read(FOLDER / "solutions" / lab.name)
    assert notebook.metadata.kernelspec.name == solution.metadata.kernelspec.name == "python3"
    assert notebook.cells[0].cell_type == "markdown"
    assert "Aim" in notebook.cells[0].source


@pytest.mark.parametrize("lab", LABS, ids=lambda path: path.name)
def test_an_untouched_lab_runs_and_no_exercise_is_answered(run, lab):
    verdicts = re.findall(r"Exercise (\d): ([\w ]+)", run(lab)[1])
    assert len(verdicts) >= 4
    assert verdicts == [(str(i + 1), "not answered yet") for i in range(len(verdicts))]


@pytest.mark.parametrize(
    "name",  # The solution of lab 4 runs a whole assessment, and its last check another.
    [
        pytest.param(name, marks=[pytest.mark.slow] * (lab == LABS[3]))
        for name, (lab, _) in CHECKS.items()
    ],
)
def test_the_solution_is_right(run, verdict, name):
    script = FOLDER / "solutions" / CHECKS[name][0].name
    to_type = re.search(f"^# {name} = (.*)", script.read_text(encoding="utf-8"), re.MULTILINE)
    answer = Typed(to_type[1]) if to_type else run(script)[0][name]
    assert verdict(name, answer).startswith("right")


@pytest.mark.parametrize("name", CHECKS)
def test_no_answer_crashes_a_check_or_passes_by_accident(run, verdict, name):
    def unwritten(*arguments):
        raise NotImplementedError

    values = ["text", {"a": 1}, [], [[1], [2, 3]], math.nan, -math.inf, np.ones((2, 3, 4)), object]
    if callable(run(CHECKS[name][0])[0][name]):
        for blank in lambda *_: None, lambda *_: ..., lambda *_: (None, None), unwritten:
            assert verdict(name, blank).startswith("not answered yet")
        assert "raised ZeroDivisionError" in verdict(name, lambda *_: 1 / 0)
        assert "raised TypeError" in verdict(name, lambda: 0)
        values = [0.5, *(lambda *_, value=value: value for value in values)]
    assert verdict(name, ...).startswith("not answered yet")
    for value in values:
        assert verdict(name, value).startswith("wrong")


def test_a_crash_shows_the_call_and_the_line(verdict):
    def crowding(front, i):
        return front[i + 1] - front[i - 1]

    hint = verdict("crowding", crowding)
    assert "crowding([(0, 8), (1, 3), (2, 2), (4, 0)], 0) raised TypeError" in hint
    assert "at: return front[i + 1] - front[i - 1]" in hint


def test_the_finished_nsga2_beats_each_step_before_it(run):
    volumes = [np.mean(runs) for runs in run(LABS[0])[0]["volumes"].values()]
    assert len(volumes) == 4
    assert min(np.divide(volumes[1:], volumes[:-1])) > 1.15


def test_the_interval_of_lab_6_holds_the_score_on_new_patients(run):
    variables = run(LABS[5])[0]
    low, high = variables["report"].interval
    assert 0.6 < low < variables["later_score"] < high


def test_traps_deceive_single_bits_and_yield_to_whole_blocks(run):
    scores = re.findall(r"likeliest string scores (\d+)", run(LABS[6])[1])
    assert scores[:2] == ["40", "40"]
    assert max(map(int, scores[2:])) < 36
    solution = run(FOLDER / "solutions" / LABS[6].name)[1]
    assert re.findall(r"Blocks of (\d) reach 40", solution) == ["5"]


def crossed(a, b, cut):
    return a[:cut] + b[cut:], b[:cut] + a[cut:]


def cross_in_place(a, b, cut):
    a[cut:], b[cut:] = b[cut:], a[cut:]
    return a, b


def cross_views(a, b, cut):
    a, b = np.array(a), np.array(b)
    a[cut:], b[cut:] = b[cut:], a[cut:]
    return a, b


def beats(a, b):
    return np.all(np.less_equal(a, b)) and np.any(np.less(a, b))


def front_of(points, beats=beats):
    return [point for point in points if not any(beats(other, point) for other in points)]


def sweep(points):
    front = []
    for point in sorted(points):
        if not front or point == front[-1] or point[1] < front[-1][1]:
            front.append(point)
    return front


def gaps(front, i):
    return np.abs(np.subtract(front[i + 1], front[i - 1]))


def with_ends(inner, end=math.inf):
    return lambda front, i: inner(front, i) if 0 < i < len(front) - 1 else end


def shares(front, i):
    return gaps(front, i) / np.ptp(front, axis=0)


def igd_plus_by_loops(front, reference):
    lengths = [[math.hypot(*np.maximum(a - z, 0)) for a in front] for z in reference]
    return sum(map(min, lengths)) / len(lengths)


def tail_of(keep):
    draws = np.sort(np.random.default_rng(1).normal(size=100_000))
    return lambda share: np.array([keep(draws, share).mean(), keep(draws, share).std()])


def largest(draws, share):
    return draws[draws > np.quantile(draws, 1 - share)]


def exact_tail(share):
    cut = norm.ppf(1 - share)
    step = norm.pdf(cut) / share
    return [step, math.sqrt(1 + cut * step - step**2)]


def tosses(n, rng=np.random.default_rng(0)):  # noqa: B008
    return rng.integers(2, size=(n, 60)).sum(axis=1)


def symbols(agent, part="condition"):
    return np.array([getattr(rule, part) for rule in agent.population], dtype=str)


def rule_test(condition=None, effect=None, action=True):
    """Return a `gets_right` written as a loop, with any of its tests replaced."""
    condition = condition or (lambda symbol, old, new: symbol in ("#", old))
    effect = effect or (lambda symbol, old, new: symbol == ("#" if old == new else new))

    def gets_right(rule, before, taken, after):
        for wanted, foreseen, *change in zip(rule.condition, rule.effect, before, after):
            if not (condition(wanted, *change) and effect(foreseen, *change)):
                return False
        return rule.action == taken or not action

    return gets_right


def blocks_from(rows):
    """Return a `sample_blocks` that draws its array of rows, by string and block, in this way."""

    def sample_blocks(best, k, n, rng):
        shape = n, best.shape[1] // k
        chosen = np.broadcast_to(rows(rng, len(best), *shape), shape).repeat(k, axis=1)
        return np.take_along_axis(best, chosen, axis=0)

    return sample_blocks


def trap_of(bits, k, top=1):
    counts = [sum(bits[at : at + k]) for at in range(0, len(bits), k)]
    return sum(k if ones == k else k - top - ones for ones in counts)


any_rows = blocks_from(lambda rng, mu, n, m: rng.integers(mu, size=(n, m)))
CHOSEN_BEFOREHAND = make_column_transformer(("passthrough", list(range(20))))

RIGHT = [
    ("cross", lambda *case: list(crossed(*case))),
    ("cross", lambda *case: np.array(crossed(*case))),
    ("cross", lambda *case: [np.array(child, bool) for child in crossed(*case)]),
    ("cross", lambda *case: map(tuple, crossed(*case)[::-1])),
    ("cross", lambda *case: [deap_fs.Mask(child) for child in crossed(*case)]),
    ("cross", lambda a, b, cut: cross_in_place(a[:], b[:], cut)),
    ("dominates", beats),
    ("dominates", lambda a, b: int(beats(a, b))),
    ("dominates", lambda a, b: True if beats(a, b) else None),
    ("first_front", sweep),
    ("first_front", lambda points: np.array(front_of(points))),
    ("first_front", lambda points: (list(point) for point in front_of(points))),
    ("first_front", lambda points: pd.DataFrame(front_of(points))),
    ("crowding", with_ends(lambda *case: round(sum(shares(*case)) / 2, 3))),
    ("crowding", with_ends(lambda *case: shares(*case).mean(keepdims=True))),
    ("lazy", (1, 0)),
    ("lazy", [(0, 1), (0.01, 0.99)]),
    ("lazy", Typed("reference[-3:]")),
    ("my_igd_plus", igd_plus_by_loops),
    ("my_igd_plus", deap_fs.indicators.igd_plus),
    ("better", [0, 0]),
    ("better", Typed("(fronts['huddled'] / 2).tolist()")),
    ("my_point", np.array([[10, 10]])),
    ("my_point", [1.2, 0.3]),
    ("fit", lambda best: [best.mean(axis=0).tolist(), math.sqrt(best.var(axis=0).mean())]),
    ("fit", lambda best: (best.mean(axis=0, keepdims=True), np.std(best - best.mean(axis=0)))),
    ("tail", tail_of(largest)),
    ("tail", exact_tail),
    ("reach", lambda step, shrink: sum(step * shrink**i for i in range(10))),
    ("growth", lambda step, shrink: (step**2 + shrink**2) ** 0.5),
    ("solver", lambda *start: deap_fs.AMaLGaM(*start, covariance="full", seed=3)),
    ("solver", lambda *start: cma.Strategy(*start, lambda_=60)),
    ("new_error", Typed("np.mean(model.fit(X[:, best], y).predict(X_new[:, best]) != y_new)")),
    ("new_error", Typed("round(1 - model.fit(X[:, best], y).score(X_new[:, best], y_new), 2)")),
    ("luckiest", lambda n: min(tosses(n) / 60)),
    ("luckiest", lambda n: tosses(n, np.random.default_rng(0)).min() / 60),
    ("honest", Typed("make_pipeline(SelectKBest(k=20), model)")),
    ("honest", make_pipeline(make_pipeline(SelectPercentile(percentile=2), RidgeClassifier()))),
    ("honest", RFE(RidgeClassifier(), n_features_to_select=20, step=0.5)),
    ("honest", GridSearchCV(make_pipeline(SelectKBest(k=20), RidgeClassifier()), {}, cv=2)),
    ("generalization", lambda agent: (symbols(agent) == "#").mean()),
    ("gets_right", rule_test()),
    ("policy_steps", lambda agent, env: agent.evaluate(env, 50, every=50).select("steps")),
    ("policy_steps", lambda agent, env: np.mean(agent.evaluate(env, 50, every=1).select("steps"))),
    ("settings", {"do_ga": True, "epsilon": 1, "seed": 1}),
    ("leak", ["days_in_hospital"]),
    ("leak", Typed("raw.columns[[-2]]")),
    ("stand_in", Typed("alternatives['crp'].replacements")),
    ("risk", Typed("final.predict_proba(patient)[:, 1].round(2)")),
    ("claim", Typed("report.score, report.interval")),
    ("claim", Typed("np.round([1 - report.error, *report.interval], 2)")),
    ("frequencies", lambda x, y, mu: pd.DataFrame(x)[y >= sorted(y)[-mu]].mean()),
    ("nudge", lambda old, new, rate: [a + rate * (b - a) for a, b in zip(old, new)]),
    ("trap", trap_of),
    ("mean_score", lambda bit, k: (k - 1) / 2 - bit + bit * (k + 1) / 2 ** (k - 1)),
    ("sample_blocks", lambda *case: any_rows(*case).astype(bool).tolist()),
]

WRONG = [
    ("cross", lambda a, b, cut: crossed(a, b, cut + 1), "one place late"),
    ("cross", lambda a, b, cut: crossed(a, b, cut - 1), "one place early"),
    ("cross", lambda a, b, cut: crossed(a, b, cut)[0], "both children"),
    ("cross", lambda a, b, cut: (a, b), "Those are the parents"),
    ("cross", lambda a, b, cut: (a[:cut] + b[cut:], a[cut:] + b[:cut]), "tail in front"),
    ("cross", lambda a, b, cut: (a[:cut] + b[:cut], b[cut:] + a[cut:]), "as long as a parent"),
    ("cross", cross_in_place, "parents have changed"),
    ("cross", cross_views, "overwritten"),
    ("dominates", lambda a, b: all(np.less_equal(a, b)), "its equal"),
    ("dominates", lambda a, b: all(np.less(a, b)), "A tie"),
    ("dominates", lambda a, b: any(np.less(a, b)), "not enough"),
    ("dominates", lambda a, b: a <= b and a != b, "compares tuples"),
    ("dominates", lambda a, b: beats(b, a), "wrong way round"),
    ("dominates", np.less, "one True or False"),
    ("dominates", lambda a, b: False, "no worse than `b` in both"),
    ("first_front", lambda points: set(sweep(points)), "keep every copy"),
    ("first_front", lambda points: [points.index(p) for p in sweep(points)], "their positions"),
    ("first_front", lambda p: front_of(p, lambda a, b: all(np.less(a, b))), "ties in one"),
    ("first_front", lambda p: front_of(p, lambda a, b: a[0] <= b[0] and a[1] < b[1]), "the second"),
    ("first_front", lambda p: front_of(p, lambda a, b: a[0] < b[0] and a[1] <= b[1]), "the first"),
    ("first_front", lambda p: front_of(p, lambda a, b: all(np.less_equal(a, b))), "itself"),
    ("first_front", lambda points: [p for p in points if p not in sweep(points)], "the others"),
    ("crowding", with_ends(lambda *case: shares(*case).sum()), "the sum"),
    ("crowding", with_ends(lambda *case: gaps(*case).mean()), "Divide each gap"),
    ("crowding", with_ends(lambda *case: shares(*case) @ [0.5, -0.5]), "absolute value"),
    ("crowding", with_ends(lambda *case: shares(*case).mean(), end=0), "always survive"),
    ("crowding", with_ends(lambda *case: shares(*case).mean(), end=None), "Every branch"),
    ("lazy", [[0.5, 0.5]], "IGD is only 0.36"),
    ("lazy", [[0, 0]], "lies on the reference front"),
    ("lazy", [[0.005, 0.995]], "101 points"),
    ("my_igd_plus", lambda a, z: cdist(a, z).min(axis=0).mean(), "That is IGD."),
    ("my_igd_plus", deap_fs.indicators.gd_plus, "That is GD+"),
    ("my_igd_plus", lambda a, z: igd_plus_by_loops(-a, -z), "where the front is better"),
    ("my_igd_plus", lambda a, z: igd_plus_by_loops(a, z) * len(z), "the sum"),
    ("better", Typed("fronts['huddled'] + 0.1"), "as low in both"),
    ("better", Typed("fronts['huddled']"), "Improve some"),
    ("better", Typed("reference"), "good side"),
    ("my_point", (1.2, 1.2), "moves away"),
    ("my_point", (0, 0), "hypervolume of 0"),
    ("my_point", 3, "two finite numbers"),
    ("fit", lambda best: (best.mean(axis=0), best.var(axis=0).mean()), "the variance"),
    ("fit", lambda best: (best.mean(axis=0), best.var(axis=0).sum() ** 0.5), "dimensions too"),
    ("fit", lambda best: (best.mean(axis=0), best.std()), "mean point"),
    ("fit", lambda best: (best.mean(axis=0), best.std(axis=0)), "one sigma for all"),
    ("fit", lambda best: (best.mean(axis=1), best.std()), "axis=0"),
    ("tail", tail_of(lambda draws, share: -largest(-draws, share)), "lower tail"),
    ("tail", tail_of(lambda draws, share: largest(draws, 1 - share)), "1 - share"),
    ("tail", tail_of(lambda draws, share: draws[draws > share]), "value at which to cut"),
    ("tail", lambda share: np.power(exact_tail(share), [1, 2]), "not the variance"),
    ("tail", lambda share: (1.271, 0.492), "Use the argument"),
    ("reach", lambda step, shrink: sum(step * shrink**i for i in range(1, 99)), "first move"),
    ("reach", lambda step, shrink: 2.5, "geometric series"),
    ("growth", lambda step, shrink: step + shrink, "Squares add"),
    ("growth", lambda step, shrink: step**2 + shrink**2, "Take its root"),
    ("solver", lambda *start: deap_fs.EMNA(*start, seed=0), "Which covariance"),
    ("solver", lambda *start: deap_fs.EMNA(*start, covariance="full", seed=0), "another cure"),
    ("solver", lambda centroid, sigma: deap_fs.EMNA([1] * 5, 1e-9), "given `centroid`"),
    ("solver", lambda *start: deap_fs.AMaLGaM, "the strategy itself"),
    ("new_error", Typed("model.fit(X[:, best], y).score(X_new[:, best], y_new)"), "the accuracy"),
    ("new_error", Typed("1 - model.fit(X[:, best], y).score(X[:, best], y)"), "training rows"),
    ("new_error", Typed("1 - model.fit(X, y).score(X_new, y_new)"), "all columns"),
    ("luckiest", lambda n: tosses(n).min(), "Divide by the 60"),
    ("luckiest", lambda n: tosses(n).max() / 60, "highest error"),
    ("luckiest", lambda n: tosses(n).mean() / 60, "not the mean"),
    ("luckiest", lambda n: 0.5, "take the lowest"),
    ("honest", Typed("model"), "all 1,000 columns"),
    ("honest", Typed("leaked"), "the estimator itself"),
    ("honest", SelectKBest(k=20), "cannot predict"),
    ("honest", Typed("make_pipeline(SelectKBest(), model)"), "gets 10 columns"),
    ("honest", make_pipeline(PCA(20), RidgeClassifier()), "mixes all the columns"),
    ("honest", make_pipeline(CHOSEN_BEFOREHAND, RidgeClassifier()), "leak is still there"),
    ("shift", 3, "at most 2"),
    ("generalization", lambda agent: (symbols(agent) != "#").mean(), "specificity"),
    ("generalization", lambda agent: (symbols(agent) == "#").sum(axis=1).mean(), "per rule"),
    ("generalization", lambda agent: (symbols(agent, "effect") == "#").mean(), "effects"),
    ("gets_right", rule_test(action=False), "action must be"),
    ("gets_right", rule_test(condition=lambda *_: True), "must match `before`"),
    ("gets_right", rule_test(condition=lambda at, old, new: at in ("#", new)), "not `after`"),
    ("gets_right", rule_test(condition=lambda at, old, new: at == old), "# matches any"),
    ("gets_right", rule_test(effect=lambda at, old, new: at in ("#", new)), "stays as it is"),
    ("gets_right", rule_test(effect=lambda at, a, b: b == (a if at == "#" else at)), "must be #"),
    ("policy_steps", lambda agent, env: agent.exploit(env, 50)[-1]["steps"], "has learned"),
    ("policy_steps", lambda agent, env: agent.evaluate(env, 50, every=50), "last row"),
    ("policy_steps", lambda _, env: env.unwrapped.optimal_steps, "the given `agent`"),
    ("settings", {"beta": 0.1}, "Which switch"),
    ("settings", {"beta": 0.0001}, "Knowledge is only"),
    ("settings", {"ga": True}, "raised TypeError"),
    ("leak", "infection", "the target itself"),
    ("leak", ["days_in_hospital", "crp"], "'crp' is known before"),
    ("leak", 10, "name of a column"),
    ("stand_in", "age", "in the pick already"),
    ("stand_in", "pulse", "does not win back"),
    ("risk", Typed("final.predict_proba(patient)[0, 0]"), 'probability of "no"'),
    ("risk", Typed("final.predict_proba(patient)"), "one probability"),
    ("risk", Typed("final.predict(patient)"), "`predict_proba`"),
    ("risk", Typed("final.decision_function(patient)"), "log-odds"),
    ("claim", Typed("report.score"), "three numbers"),
    ("claim", Typed("report.error, *report.error_interval"), "1 - error"),
    ("claim", Typed("report.score + report.spread * np.array([0, -1, 1])"), "spread of the folds"),
    ("claim", Typed("roc_auc_score(y, final.decision_function(X)), 0.7, 0.9"), "training rows"),
    ("frequencies", lambda x, y, mu: x[np.argsort(y)[:mu]].mean(axis=0), "worst rows"),
    ("frequencies", lambda x, y, mu: x[np.argsort(y)[-mu:]].sum(axis=0), "counts"),
    ("frequencies", lambda x, y, mu: x[np.argsort(y)[-mu:]].mean(axis=1), "axis=0"),
    ("nudge", lambda old, new, rate: rate * old + (1 - rate) * new, "weight of the new"),
    ("nudge", lambda old, new, rate: old + rate * new, "only rise"),
    ("trap", lambda bits, k: trap_of(bits, k, top=0), "second best"),
    ("trap", lambda bits, k: trap_of(bits, len(bits)), "one long trap"),
    ("mean_score", lambda bit, k: (k - 1) / 2 - bit, "all ones score k"),
    ("sample_blocks", lambda best, k, n, rng: any_rows(best, 1, n, rng), "bits together"),
    ("sample_blocks", blocks_from(lambda rng, mu, n, m: rng.integers(mu, size=m)), "each new"),
    ("sample_blocks", blocks_from(lambda rng, mu, n, m: rng.integers(mu, size=(n, 1))), "whole"),
    ("sample_blocks", blocks_from(lambda rng, mu, n, m: rng.integers(2, size=(n, m))), "chance"),
]


@pytest.mark.parametrize(("name", "answer"), RIGHT, ids=[case[0] for case in RIGHT])
def test_any_right_answer_is_accepted(verdict, name, answer):
    np.random.seed(0)  # DEAP's CMA-ES draws from it
    assert verdict(name, answer).startswith("right")


@pytest.mark.parametrize(("name", "answer", "hint"), WRONG, ids=[case[0] for case in WRONG])
def test_a_usual_mistake_gets_its_hint(verdict, name, answer, hint):
    text = verdict(name, answer)
    assert text.startswith("wrong")
    assert hint in text


@pytest.mark.slow
def test_a_shift_that_is_too_small_gets_its_hint(verdict):
    assert re.match("wrong.*no better than chance", verdict("shift", 0))
