import pickle

import numpy as np
import pytest
from deap import algorithms, base, tools

from deap_fs import indicators as ind


def test_deap_loop_logs_the_population_and_the_archive(individuals):
    generations = iter([[[3, 4]], [[6, 8]], [[0, 1]]])
    toolbox = base.Toolbox()
    toolbox.register("generate", lambda: individuals(next(generations)))
    toolbox.register("evaluate", lambda member: member.fitness.values)
    toolbox.register("update", lambda population: None)
    front = tools.ParetoFront()
    by_hand = tools.Statistics()
    by_hand.register("igd", ind.igd, reference=[[0, 0]])
    stats = tools.MultiStatistics(
        by_hand=by_hand,
        population=ind.statistics([[0, 0]]),
        archive=ind.statistics([[0, 0]], (10, 10), archive=front),
    )
    _, logbook = algorithms.eaGenerateUpdate(toolbox, 3, front, stats, verbose=False)
    assert logbook.chapters["by_hand"].select("igd") == [5, 10, 1]
    assert logbook.chapters["population"].select("igd") == [5, 10, 1]
    assert logbook.chapters["archive"].select("igd", "hypervolume") == ([5, 5, 1], [42, 42, 90])


def test_directions_and_scale_survive_pickling(individuals):
    best = individuals([[10, 0]], (1, -1))
    stats = ind.statistics(best, (0, 10), ideal=(10, 0), nadir=(0, 10))
    record = pickle.loads(pickle.dumps(stats)).compile(individuals([[7, 4]], (1, -1)))
    assert (record["gd_plus"], record["hypervolume"]) == pytest.approx((0.5, 0.42))


@pytest.mark.parametrize("failure", [np.inf, -np.inf, np.nan])
def test_failed_evaluations_are_left_out(individuals, failure):
    stats = ind.statistics([[0, 0]], (5, 5))
    failed = individuals([[failure, 0]])
    assert stats.compile(failed + individuals([[3, 4]]))["gd"] == 5
    for each in (stats, ind.statistics([[0, 0]], (5, 5), archive=tools.ParetoFront())):
        record = each.compile(failed)
        assert np.isnan(record["gd"])
        assert record["hypervolume"] == 0


def test_a_huge_penalty_does_not_end_the_run(individuals):
    record = ind.statistics([[0, 0]], (5, 5)).compile(individuals([[1e300, 1e300], [3, 4]]))
    assert (record["gd"], record["igd"], record["hypervolume"]) == (np.inf, 5, 2)


def test_bad_arguments(individuals):
    with pytest.raises(ValueError, match="Give reference"):
        ind.statistics()
    with pytest.raises(ValueError, match="reference is empty"):
        ind.statistics([])
    with pytest.raises(ValueError, match="the loop's halloffame"):
        ind.statistics(ref_point=(5, 5), archive=tools.ParetoFront()).compile(individuals([[1, 1]]))
