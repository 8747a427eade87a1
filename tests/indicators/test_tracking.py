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


def test_infinite_penalties_are_left_out_and_nan_is_refused(individuals):
    stats = ind.statistics([[0, 0]], (5, 5))
    failed = individuals([[np.inf, 0]])
    assert stats.compile(failed + individuals([[3, 4]]))["gd"] == 5
    for each in (stats, ind.statistics([[0, 0]], (5, 5), archive=tools.ParetoFront())):
        record = each.compile(failed)
        assert np.isnan(record["gd"])
        assert record["hypervolume"] == 0
    with pytest.raises(ValueError, match="NaN"):
        stats.compile(individuals([[np.nan, 0]]))


def test_bad_arguments(individuals):
    with pytest.raises(ValueError, match="Give reference"):
        ind.statistics()
    with pytest.raises(ValueError, match="reference is empty"):
        ind.statistics([])
    with pytest.raises(ValueError, match="the loop's halloffame"):
        ind.statistics(ref_point=(5, 5), archive=tools.ParetoFront()).compile(individuals([[1, 1]]))
