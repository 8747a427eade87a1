"""A loop that is broken off and resumed ends exactly as one that is not."""

import array
import collections
import itertools
import random
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from deap import algorithms, base, benchmarks, cma, tools
from deap.benchmarks import movingpeaks
from sklearn.datasets import load_wine

import deap_fs
from deap_fs import eaGenerateUpdate, eaMuPlusLambda
from deap_fs.storage import StorageError
from deap_fs.storage import _journal as journal


class Crash(Exception):
    pass


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_SHARE", 1e9)  # every generation is written
    return tmp_path / "run.ckpt"


def crash_at(gen):
    def callback(state):
        if state.gen == gen:
            raise Crash

    return callback


def seed_globals(seed):
    random.seed(seed)
    np.random.seed(seed)


def summary(population, logbook, archive):
    def members(individuals):
        return [(type(i).__name__, list(i), i.fitness.wvalues) for i in individuals]

    log = list(logbook), {k: list(v) for k, v in logbook.chapters.items()}, logbook.stop_reason
    return repr((members(population), log, members(archive)))


def assert_resumes(run, path):
    """``run`` builds all anew, as a restarted script does, and returns a summary."""
    seed_globals(0)
    expected = run()
    seed_globals(0)
    with pytest.raises(Crash):
        run(checkpoint=path, callback=crash_at(4))
    seed_globals(1)
    seen = []
    assert run(checkpoint=path, callback=lambda state: seen.append(state.gen)) == expected
    assert seen[0] == 4
    finished = path.read_bytes()
    assert run(checkpoint=path, callback=pytest.fail) == expected
    assert path.read_bytes() == finished


def halves(bits):
    return sum(bits[:6]), 6 - sum(bits[3:]) + np.random.random()


def stock_toolbox(kind, indpb=0.2):
    toolbox = base.Toolbox()
    toolbox.register("bit", random.randint, 0, 1)
    toolbox.register("evaluate", halves)
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutFlipBit, indpb=indpb)
    toolbox.register("select", tools.selNSGA2)
    return toolbox, [tools.initRepeat(kind, toolbox.bit, 12) for _ in range(10)]


def chapters():
    stats = tools.MultiStatistics(
        fitness=tools.Statistics(lambda each: each.fitness.values), ones=tools.Statistics(sum)
    )
    stats.register("mean", np.mean, axis=0)
    stats.register("max", np.max)
    return stats


def run_stock(toolbox, population, mu=10, ngen=9, **options):
    front = tools.ParetoFront()
    result = eaMuPlusLambda(
        population, toolbox, mu, 14, 0.4, 0.4, ngen, chapters(), front, False, **options
    )
    assert result[0] is population
    return summary(*result, front)


@pytest.fixture
def kind(make_class):
    return make_class(list, (-1, -1))


@pytest.mark.parametrize("max_evals", [None, 85])
def test_stock_toolbox(bit_string, path, max_evals):
    assert_resumes(
        lambda **o: run_stock(*stock_toolbox(bit_string), max_evals=max_evals, **o), path
    )


def test_a_resumed_run_is_deaps_own(kind, path):
    seed_globals(0)
    toolbox, population = stock_toolbox(kind)
    expected = algorithms.eaMuPlusLambda(population, toolbox, 10, 14, 0.4, 0.4, 9, verbose=False)
    draws = random.random(), np.random.random()
    for seed, ngen in enumerate([3, 9]):  # a larger ngen extends the run
        seed_globals(seed)
        toolbox, population = stock_toolbox(kind)
        found = eaMuPlusLambda(population, toolbox, 10, 14, 0.4, 0.4, ngen, checkpoint=path)
    assert found == expected
    assert (random.random(), np.random.random()) == draws


def test_a_checkpoint_of_format_1_still_resumes(kind, path):
    def run(ngen, **options):
        toolbox, population = stock_toolbox(kind)
        toolbox.register("evaluate", benchmarks.zdt1)
        return eaMuPlusLambda(population, toolbox, 10, 14, 0.4, 0.4, ngen, **options)

    random.seed(0)
    expected = run(8)
    shutil.copy(Path(__file__).with_name("format1.ckpt"), path)  # run(3) after random.seed(0)
    assert run(8, checkpoint=path) == expected


def run_strategy(strategy, kind, objective=benchmarks.rastrigin, **options):
    toolbox, best = base.Toolbox(), tools.HallOfFame(3)
    toolbox.register("generate", lambda: strategy.generate(kind))
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", objective)
    return summary(*eaGenerateUpdate(toolbox, 12, best, chapters(), False, **options), best)


def parent(kind):
    individual = kind([1.0, 2.0, 3.0])
    individual.fitness.values = benchmarks.rastrigin(individual)
    return individual


class Hoarder:
    """A user's strategy, with every kind of state."""

    __slots__ = ("__dict__", "step")

    def __init__(self):
        self.step, self.first_only = 0, True
        self.mean = self.start = np.ones(3)
        self.start.flags.writeable = False
        self.inner = SimpleNamespace(rng=np.random.RandomState(0), scale=np.ones(3))
        self.scale = self.inner.scale
        self.recent = collections.deque(maxlen=2)
        self.tally, self.seen = collections.defaultdict(list), set()
        self.table = {(0, 1): array.array("d", [1.0]), b"key": frozenset({1})}
        self.span = collections.namedtuple("Span", "low high")(0, [1])

    def generate(self, kind):
        shift = sum(self.recent) + len(self.tally[0]) + len(self.seen) + self.table[0, 1][0]
        shift += hasattr(self, "first_only") + self.span.high[0]
        points = self.inner.rng.normal(self.mean + self.start, self.scale, (4, 3)) + shift
        return [kind(point) for point in points]

    def update(self, population):
        vars(self).pop("first_only", None)
        self.step += 1
        self.mean = np.mean(population, axis=0) / self.step
        self.inner.scale *= 0.9
        self.recent.append(population[0][0] / 100)
        self.tally[self.step % 2].append(random.Random(self.step))
        self.seen.add(self.step)
        self.table[0, 1][0] *= 0.5
        self.span.high[0] += 1


STRATEGIES = {
    "cma": lambda kind: cma.Strategy([3.0] * 30, 1.0),
    "1+lambda": lambda kind: cma.StrategyOnePlusLambda(parent(kind), 1.0, lambda_=4),
    "EMNA": lambda kind: deap_fs.EMNA([3.0] * 4, 1.0, 5, 20, covariance="full", seed=0),
    "AMaLGaM": lambda kind: deap_fs.AMaLGaM([3.0] * 3, 1.0, tol=0.3),
    "UMDA": lambda kind: deap_fs.UMDA(30, 5, 10),
    "PBIL": lambda kind: deap_fs.PBIL(30, seed=0),
    "own": lambda kind: Hoarder(),
}


@pytest.mark.parametrize("container", [list, np.ndarray, deap_fs.Vector])
@pytest.mark.parametrize("make", STRATEGIES.values(), ids=STRATEGIES)
def test_strategies(make, container, make_class, path):
    kind = make_class(container, (-1,))
    assert_resumes(lambda **options: run_strategy(make(kind), kind, **options), path)


def test_an_objective_with_a_state_and_parts_that_are_not_plain(path):
    class Drifting:
        def __init__(self):
            self.peaks = movingpeaks.MovingPeaks(3, random=random.Random(0), period=30)
            self.lock, self.handles, self.data = threading.Lock(), [], np.zeros(20_000)

        def __call__(self, point):
            self.lock = threading.Lock()
            self.handles.append([[], self.lock])
            with self.lock:
                return self.peaks(point)

    def run(**options):
        return run_strategy(cma.Strategy([50.0] * 3, 9.0), deap_fs.Vector, Drifting(), **options)

    assert_resumes(run, path)


def test_state_in_closures_and_bound_arguments(kind, path):
    def run(**options):
        toolbox, population = stock_toolbox(kind)
        rng, rate, memory = np.random.default_rng(0), 0.9, {"flips": 0}

        def mutate(individual, counts):
            nonlocal rate
            rate *= 0.95
            memory["flips"] += 1
            counts[0] += 2
            individual[(memory["flips"] + counts[0]) % 12] = int(rng.random() < rate)
            return (individual,)

        toolbox.register("mutate", mutate, counts=[0])
        return run_stock(toolbox, population, **options)

    assert_resumes(run, path)


SCRIPT = """
import numpy as np
rng, step = np.random.default_rng(), 1.0

class Walk:
    def generate(self, kind):
        return [kind(self.draw()) for _ in range(4)]

    def draw(self):
        return step * rng.normal(size=3)

    def update(self, population):
        global step
        step *= 0.9
"""


def test_state_in_the_globals_of_a_script(path):
    def start(**options):
        script = {"__name__": "script"}
        exec(SCRIPT, script)
        script["rng"].bit_generator.state = np.random.PCG64(np.random.randint(2**30)).state
        return run_strategy(script["Walk"](), deap_fs.Vector, **options)

    assert_resumes(start, path)


def wine():
    return deap_fs.FeatureSelectionProblem(*load_wine(return_X_y=True))


@pytest.mark.parametrize("seed", [0, None])
def test_register_nsga2(seed, path):
    def run(**options):
        problem, toolbox = wine(), base.Toolbox()
        deap_fs.register_nsga2(toolbox, problem, seed=seed)
        return run_stock(toolbox, toolbox.population(10), **options), problem.n_computed

    assert_resumes(run, path)


@pytest.mark.parametrize(
    "make", [lambda: deap_fs.UMDA(13, 4, 12), lambda: deap_fs.EMNA([0.5] * 13, 0.3, 4, 12, seed=0)]
)
def test_register_eda(make, path):
    def run(**options):
        problem, toolbox, front = wine(), base.Toolbox(), tools.ParetoFront()
        deap_fs.register_eda(toolbox, problem, make())
        result = eaGenerateUpdate(toolbox, 8, front, verbose=False, **options)
        return summary(*result, front), problem.n_computed

    assert_resumes(run, path)


def test_the_same_toolbox_resumes_as_in_a_notebook(path):
    def build():
        np.random.seed(0)
        strategy, toolbox = deap_fs.AMaLGaM([3.0] * 3, 1.0), base.Toolbox()
        toolbox.register("generate", strategy.generate, deap_fs.Vector)
        toolbox.register("update", strategy.update)
        toolbox.register("evaluate", benchmarks.sphere)
        return toolbox

    expected, toolbox = eaGenerateUpdate(build(), 9), build()
    for gen in 3, 6:
        with pytest.raises(Crash):
            eaGenerateUpdate(toolbox, 9, checkpoint=path, callback=crash_at(gen))
    assert eaGenerateUpdate(build(), 9, checkpoint=path) == expected
    assert eaGenerateUpdate(toolbox, 9, checkpoint=path) == expected


@pytest.mark.parametrize("stop", [{"callback": lambda state: state.gen >= 3}, {"max_time": 1e-9}])
def test_a_stop_holds_until_it_is_lifted(kind, path, stop):
    def run(**options):
        seed_globals(0)
        return run_stock(*stock_toolbox(kind), **options)

    assert run(checkpoint=path, **stop) == run(checkpoint=path, **stop) == run(**stop)
    assert run(checkpoint=path, callback=lambda state: False) == run()


def test_other_settings_are_refused(kind, make_class, path):
    run_stock(*stock_toolbox(kind), checkpoint=path)
    before = path.read_bytes()
    toolbox, population = stock_toolbox(kind)
    for message, arguments, options in [
        ("mu was 10 and is now 8", (toolbox, population), {"mu": 8}),
        ("max_evals", (toolbox, population), {"max_evals": 900}),
        ("past this ngen", (toolbox, population), {"ngen": 8}),
        ("length 12", (toolbox, [kind(each * 2) for each in population]), {}),
        (r"toolbox\.mutate\.indpb was 0\.2", stock_toolbox(kind, 0.3), {}),
        (r"Fitness\(-1\.0, -1\.0\)", stock_toolbox(make_class(list, (1, -1))), {}),
    ]:
        with pytest.raises(StorageError, match=message):
            run_stock(*arguments, checkpoint=path, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize("other", [{"sigma": 2.0}, {"seed": 1}, {"centroid": [1.0, 0.0]}])
def test_another_strategy_is_refused(path, other):
    options = {"centroid": [0.0, 0.0], "sigma": 1.0, "mu": 3, "lambda_": 9, "seed": 0}
    run_strategy(deap_fs.EMNA(**options), deap_fs.Vector, checkpoint=path)
    with pytest.raises(StorageError, match="other data or settings"):
        run_strategy(deap_fs.EMNA(**options | other), deap_fs.Vector, checkpoint=path)


def never(individual):
    pytest.fail("evaluated")


@pytest.mark.parametrize(
    "part", [threading.Lock(), itertools.count(), object(), np.array([None]), random.SystemRandom()]
)
def test_what_is_not_plain_is_refused_before_any_evaluation(part, kind, path):
    strategy = Hoarder()
    strategy.extra = part
    with pytest.raises(TypeError, match=r"plain data only, but toolbox\..*\.extra"):
        run_strategy(strategy, kind, never, checkpoint=path)
    toolbox, population = stock_toolbox(kind)
    toolbox.register("evaluate", never)
    population[3][0] = part
    with pytest.raises(TypeError, match="plain data only, but an item of population"):
        run_stock(toolbox, population, checkpoint=path)
    assert not list(path.parent.iterdir())
