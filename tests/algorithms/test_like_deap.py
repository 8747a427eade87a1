"""Our selections, archives, loops and strategies beside DEAP's, on generated fitness classes."""

import copy
import functools
import operator
import random
from fractions import Fraction

import numpy as np
import pytest
from deap import algorithms, base, creator, tools
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import deap_fs
from deap_fs import indicators
from deap_fs._individuals import clone as clone_quickly
from deap_fs.algorithms import update_archive
from deap_fs.operators import selDistinctNSGA2


def debs_rule(self, other, obj=slice(None)):
    if self.violation or other.violation:
        return self.violation < other.violation
    return base.Fitness.dominates(self, other, obj)


def copied_with_violation(self, memo):
    duplicate = base.Fitness.__deepcopy__(self, memo)
    duplicate.violation = self.violation
    return duplicate


def compared_by(key):
    def comparison(name):
        return lambda self, other: getattr(operator, name)(key(self), key(other))

    rules = {f"__{name}__": comparison(name) for name in ("lt", "le", "eq")}
    return rules | {"__hash__": lambda self: hash(key(self))}


def set_rounded(self, values):
    base.Fitness.setValues(self, [value // 2 for value in values])


DOMINANCE = {
    "stock": {},
    "feasible first": {"dominates": debs_rule},
    "lexicographic": {"dominates": lambda self, other: self.wvalues > other.wvalues},
    "weak": {"dominates": lambda self, other: all(map(operator.ge, self.wvalues, other.wvalues))},
}
COMPARISONS = {
    "stock": {},
    "feasible first": compared_by(lambda fitness: (-fitness.violation, fitness.wvalues)),
    "reversed": compared_by(lambda fitness: fitness.wvalues[::-1]),
}
ACCESS = {
    "stock": {},
    "squared": {
        "values": base.Fitness.values.getter(lambda self: tuple(v * v for v in self.wvalues))
    },
    "rounded": {"values": base.Fitness.values.setter(set_rounded)},
    "never valid": {"valid": False},
}
NUMBERS = {
    "float": lambda n: n / 10,
    "int": int,
    "huge": lambda n: 10**18 + n,
    "third": lambda n: Fraction(n, 3),
    "tiny step": lambda n: 1 + Fraction(n, 10**30),
    "float32": lambda n: np.float32(n / 7),
    "int64": np.int64,
}


@st.composite
def individual_classes(draw, fewest_objectives=1):
    """Draw a class of individuals, whose ``scored`` turns small integers into its fitness."""
    weights = [
        draw(st.sampled_from([1, -1, 2, -1.0]))
        for _ in range(draw(st.integers(fewest_objectives, 3)))
    ]
    members = {"weights": tuple(weights), "violation": 0, "__deepcopy__": copied_with_violation}
    for options in DOMINANCE, COMPARISONS, ACCESS:
        members |= options[draw(st.sampled_from(["stock", *options]))]
    number = NUMBERS[draw(st.sampled_from(list(NUMBERS)))]

    def scored(self):
        self.fitness.violation = max(self[-1] - 2, 0)
        return tuple(map(number, self[: len(weights)]))

    fitness = type("Fitness", (base.Fitness,), members)
    return creator.MetaCreator("Individual", list, {"fitness": fitness, "scored": scored})


def population(kind, seed, size=16):
    rng = random.Random(seed)
    individuals = [kind(rng.choices(range(5), k=4)) for _ in range(size)]
    for each in individuals:
        each.fitness.values = each.scored()
    return individuals


def described(individuals):
    return [(list(each), repr(each.fitness.wvalues)) for each in individuals]


def fronts_of(individuals):
    fronts = tools.sortNondominated(individuals, len(individuals))
    return {id(each): number for number, front in enumerate(fronts) for each in front}


SEEDS = st.integers(0, 10**6)


@settings(max_examples=400)
@given(individual_classes(), SEEDS, st.integers(1, 17))
def test_survivors(kind, seed, k):
    def outcome(select):
        individuals = population(kind, seed)
        chosen, ranks = select(individuals, k), fronts_of(individuals)
        distances = [getattr(each.fitness, "crowding_dist", None) for each in individuals]
        return distances, sorted((ranks[id(each)], each.fitness.crowding_dist) for each in chosen)

    assert outcome(deap_fs.selNSGA2) == outcome(tools.selNSGA2)


@given(individual_classes(fewest_objectives=2), SEEDS)
def test_the_log_sort_reads_the_values_alone(kind, seed):
    individuals = population(kind, seed)
    try:
        first = tools.sortLogNondominated(individuals, 16)[0]
    except RecursionError:  # DEAP splits at a median in floats, which may not part exact numbers.
        reject()
    assert set(map(id, deap_fs.selNSGA2(individuals, len(first), "log"))) == set(map(id, first))


@given(individual_classes(), SEEDS)
def test_a_dominated_individual_never_wins_a_tournament(kind, seed):
    individuals = population(kind, seed)
    for pair in zip(individuals[::2], individuals[1::2]):
        for winner in deap_fs.selBinaryTournament(pair, 4, rng=random.Random(seed)):
            loser = pair[winner is pair[0]].fitness
            assert winner.fitness.dominates(loser) or not loser.dominates(winner.fitness)


@given(individual_classes(), SEEDS)
def test_distinct_selection_drops_only_true_copies(kind, seed):
    individuals = population(kind, seed)
    kept = [each.fitness for each in selDistinctNSGA2(individuals, 16)]
    for fitness in (each.fitness for each in individuals):
        assert any(fitness == k and fitness.dominates(k) == k.dominates(fitness) for k in kept)


class Bounded(tools.ParetoFront):
    def insert(self, item):
        super().insert(item)
        if len(self) > 2:
            self.remove(-1)


class Counting(tools.HallOfFame):
    offered = 0

    def update(self, population):
        self.offered += len(population) + 1
        super().update(population)


ARCHIVES = st.sampled_from(
    [
        tools.ParetoFront,
        lambda: tools.ParetoFront(similar=lambda a, b: a[0] == b[0]),
        lambda: tools.HallOfFame(3),
        Bounded,
        lambda: Counting(3),
    ]
)


@settings(max_examples=300)
@given(individual_classes(), ARCHIVES, SEEDS, st.integers(0, 3))
def test_archives(kind, make_archive, seed, n_inserted):
    ours, theirs = make_archive(), make_archive()
    for each in population(kind, seed, n_inserted):
        ours.insert(each)
        theirs.insert(each)
    for size in 5, 0, 8, 3:
        update_archive(ours, population(kind, seed + size + 1, size))
        theirs.update(population(kind, seed + size + 1, size))
        assert described(ours) == described(theirs)
    assert getattr(ours, "offered", None) == getattr(theirs, "offered", None)


def stock_toolbox(evaluate, select):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutUniformInt, low=0, up=4, indpb=0.3)
    toolbox.register("select", select)
    return toolbox


@given(individual_classes(), ARCHIVES, SEEDS, st.sampled_from([tools.selNSGA2, tools.selBest]))
def test_a_run_with_every_alias_decorated(kind, make_archive, seed, select):
    def outcome(loop):
        toolbox, archive, calls = stock_toolbox(kind.scored, select), make_archive(), []

        def logged(alias, function):
            @functools.wraps(function)
            def wrapper(*args, **options):
                calls.append((alias, repr([each for each in args if not callable(each)])))
                return function(*args, **options)

            return wrapper

        for alias in "evaluate", "mate", "mutate", "select", "clone", "map":
            toolbox.decorate(alias, functools.partial(logged, alias))
        random.seed(seed)
        last, log = loop(population(kind, seed, 6), toolbox, 6, 6, 0.5, 0.4, 3, None, archive, 0)
        return described(last), described(archive), log, calls

    assert outcome(deap_fs.eaMuPlusLambda) == outcome(algorithms.eaMuPlusLambda)


@given(individual_classes(), SEEDS)
def test_a_strategy_learns_from_the_individuals_that_deap_selects(kind, seed):
    individuals = population(kind, seed)
    if len(individuals[0].fitness.weights) == 1:
        best = tools.selBest(individuals, 5)
    else:  # A cut between two fronts leaves no ties to break.
        best = [each for front in tools.sortNondominated(individuals, 5) for each in front]
    strategy = deap_fs.EMNA([0] * 4, 1, len(best), 16)
    strategy.update(individuals)
    np.testing.assert_allclose(strategy.centroid, np.mean(best, axis=0))


@given(individual_classes(), SEEDS)
def test_indicators_read_the_values_and_obey_dominance(kind, seed):
    individuals = population(kind, seed)
    maximise = [weight > 0 for weight in individuals[0].fitness.weights]
    rows = np.array([each.fitness.values for each in individuals], dtype=float)
    assert indicators.gd(individuals, rows, maximise=maximise) <= 1e-6 * np.abs(rows).max()
    if "dominates" in vars(type(individuals[0].fitness)):
        (first,) = tools.sortNondominated(individuals, 16, first_front_only=True)
        expected = np.unique(np.array([each.fitness.values for each in first], float), axis=0)
        found = indicators.non_dominated(iter(individuals[:9]), individuals[9:])
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def fitness_type(weights, parent=base.Fitness, **members):
    return type("Fitness", (parent,), {"weights": weights, **members})


def individuals_with(*fitnesses):
    individuals = [deap_fs.Mask.from_indices([i], len(fitnesses)) for i in range(len(fitnesses))]
    for individual, fitness in zip(individuals, fitnesses):
        individual.fitness = fitness
    return individuals


@pytest.mark.parametrize(
    ("weight", "objective"),
    [
        (1, lambda bits: (10**18 + sum(bits),)),
        (1, lambda bits: [Fraction(sum(bits), 10**30) + 1]),
        (1.0, lambda bits: (np.array([sum(bits)]),)),
        (1.0, lambda bits: np.array([[sum(bits)]])),
    ],
)
@pytest.mark.parametrize("select", [tools.selBest, deap_fs.selNSGA2, selDistinctNSGA2])
def test_unusual_numbers_reach_the_optimum(make_class, weight, objective, select):
    kind, best = make_class(list, (weight,)), tools.HallOfFame(1)
    toolbox = stock_toolbox(objective, select)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)
    random.seed(0)
    start = [kind([0] * 10) for _ in range(8)]
    _, log = deap_fs.eaMuPlusLambda(start, toolbox, 8, 8, 0.3, 0.7, 200, None, best, 0, patience=25)
    assert (sum(best[0]), log.stop_reason) == (10, "stagnation")
    assert best[0].fitness.wvalues == tuple(objective(best[0]))


def test_integers_beyond_any_float_are_ranked_and_are_no_failure():
    kind, strategy = fitness_type((-1,)), deap_fs.UMDA(2, 1, 2, margin=0)
    strategy.update(individuals_with(kind((10**400 + 1,)), kind((10**400,))))
    assert (strategy.probabilities.tolist(), strategy.stop_reason) == ([0, 1], "converged")


def test_a_vectorized_objective_keeps_its_integers():
    objective = deap_fs.vectorized(lambda rows: 10**18 + rows.sum(axis=1))
    assert objective([1, 0]) == (10**18 + 1,)


@pytest.mark.parametrize("objective", [lambda x: (np.array([x @ x]),), lambda x: (x @ x,)])
def test_a_checkpoint_of_numpy_values_resumes(objective, tmp_path):
    def run(ngen, **options):
        strategy, toolbox = deap_fs.AMaLGaM([3.0] * 2, 1.0, seed=0), base.Toolbox()
        toolbox.register("generate", strategy.generate, deap_fs.Vector)
        toolbox.register("update", strategy.update)
        toolbox.register("evaluate", objective)
        return described(deap_fs.eaGenerateUpdate(toolbox, ngen, verbose=False, **options)[0])

    run(2, checkpoint=tmp_path / "run")
    assert run(5, checkpoint=tmp_path / "run") == run(5)


def test_a_checkpoint_keeps_fractions_exact(make_class, tmp_path):
    kind = make_class(list, (1,))

    def run(ngen, **options):
        random.seed(0)
        toolbox = stock_toolbox(lambda genes: (1 + Fraction(sum(genes), 10**30),), tools.selBest)
        start = [kind([0] * 9) for _ in range(6)]
        last, _ = deap_fs.eaMuPlusLambda(start, toolbox, 6, 6, 0.5, 0.5, ngen, verbose=0, **options)
        return described(last)

    run(2, checkpoint=tmp_path / "run")
    assert run(5, checkpoint=tmp_path / "run") == run(5)


def test_a_rule_that_is_assigned_after_first_use_is_obeyed():
    kind = fitness_type((-1.0, -1.0), violation=0)
    tempting, feasible = individuals_with(kind((0, 0)), kind((5, 5)))
    tempting.fitness.violation = 1
    assert deap_fs.selNSGA2([tempting, feasible], 1) == [tempting]
    kind.dominates = debs_rule
    assert deap_fs.selNSGA2([tempting, feasible], 1) == [feasible]
    assert indicators.coverage([feasible], [tempting, feasible]) == 1
    assert indicators.coverage([tempting], [tempting, feasible]) == 0.5
    assert indicators.non_dominated([tempting, feasible], [[4, 9], [6, 6]]).tolist() == [
        [4, 9],
        [5, 5],
    ]
    assert indicators.compare({"a": [[tempting]], "b": [[feasible]]}).best("igd") == "b"


def test_a_cycle_of_dominance_and_nan_rank_last():
    def dominates(self, other):
        return self.values[0] == 9 or (self.values[0] - other.values[0]) % 3 == 1

    kind = fitness_type((1.0,), dominates=dominates)
    individuals = individuals_with(*(kind((value,)) for value in (np.nan, 0, 3.5, 1, 2)))
    chosen = deap_fs.selNSGA2(individuals, 5)
    assert (chosen[0], chosen[-1]) == (individuals[2], individuals[0])


def test_constrained_fitness_everywhere():
    kind = fitness_type((-1.0,), base.ConstrainedFitness)
    individuals = individuals_with(
        kind(constraint_violation=np.array([False, True])), kind((2,)), kind((1,))
    )
    assert deap_fs.selNSGA2(individuals, 3) == individuals[::-1]
    assert selDistinctNSGA2(individuals, 2) == individuals[:0:-1]
    assert individuals[0] not in deap_fs.selBinaryTournament(individuals, 20)
    strategy = deap_fs.UMDA(3, 2, 3, margin=0)
    strategy.update(individuals)
    assert strategy.probabilities.tolist() == [0, 0.5, 0.5]
    assert indicators.statistics([[0]]).compile(individuals)["gd"] == 1.5


def test_several_numbers_for_one_objective_are_explained():
    individuals = individuals_with(fitness_type((1.0,))((np.ones(2),)))
    with pytest.raises(ValueError, match="one number for each"):
        deap_fs.selNSGA2(individuals, 1)


def test_an_array_with_its_own_equality_keeps_it_in_an_archive(make_class):
    kind, front = make_class(np.ndarray, (1.0,)), tools.ParetoFront()
    kind.__eq__ = lambda self, other: sorted(self.tolist()) == sorted(other.tolist())
    individuals = [kind([0, 1]), kind([1, 0])]
    for each in individuals:
        each.fitness.values = (1,)
    update_archive(front, individuals)
    assert len(front) == 1


def test_a_mask_is_cloned_as_its_classes_ask():
    class Noted(type(deap_fs.Mask().fitness)):
        def __init__(self):
            self.notes = []

    class Aged(deap_fs.Mask):
        __slots__ = ("age",)

        def __deepcopy__(self, memo):
            duplicate = super().__deepcopy__(memo)
            duplicate.age += 1
            return duplicate

    mask = Aged([1, 0])
    mask.age, mask.founder, mask.fitness = 0, mask, Noted()
    for clone in copy.deepcopy, clone_quickly:
        twin = clone(mask)
        assert (twin, twin.age, twin.fitness.notes) == (mask, 1, [])
        assert twin.founder is twin


@pytest.mark.parametrize("container", [list, np.ndarray])
def test_a_strategy_makes_individuals_as_their_constructor_does(container):
    fitness = creator.MetaCreator("Fitness", base.Fitness, {"weights": (1.0,)})
    parent = creator.class_replacers.get(container, container)
    kind = creator.MetaCreator("Individual", parent, {"fitness": fitness})
    (made,) = deap_fs.UMDA(3, 1, 1, start=1, margin=0).generate(kind)
    assert (type(made), list(made), type(made.fitness)) == (kind, [1, 1, 1], fitness)
    kind.__init__ = lambda self, genes: setattr(self, "born", len(genes))
    assert deap_fs.UMDA(3, 1, 1).generate(kind)[0].born == 3


def test_a_subclass_that_overrides_the_call_is_called():
    class Penalised(deap_fs.vectorized):
        def __call__(self, individual):
            return (super().__call__(individual)[0] + 100,)

    assert list(deap_fs.batch_map(Penalised(lambda rows: rows.sum(axis=1)), [[1, 2]])) == [(103,)]


def test_a_valid_fitness_without_values_ranks_last():
    kind = fitness_type((1.0, 1.0), valid=True)
    rejected, scored = individuals_with(kind(), kind((0, 0)))
    assert deap_fs.selNSGA2([rejected, scored], 1) == [scored]
