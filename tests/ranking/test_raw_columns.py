"""Categories and missing values are ranked by what they tell, not by how they are written."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deap_fs import f_statistic, mutual_information, relieff

SCORES = pytest.mark.parametrize("scores", [f_statistic, relieff, mutual_information])
TASKS = pytest.mark.parametrize("n_classes", [0, 2, 4])


def labels(codes):
    return [f"c{code}" for code in codes]


def target(signal, n_classes):
    edges = np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1])
    return np.digitize(signal, edges) if n_classes else signal


@SCORES
@TASKS
def test_telling_columns_beat_noise_with_any_number_of_labels(scores, n_classes):
    rng, n = np.random.default_rng(0), 800
    few, many, absent = rng.integers(5, size=n), rng.integers(40, size=n), rng.random(n) < 0.3
    signal = few % 2 + 0.6 * rng.normal(size=40)[many] + 1.2 * absent + 0.4 * rng.normal(size=n)
    X = pd.DataFrame(
        {
            "few": labels(few),
            "many": labels(many),
            "absent": np.where(absent, np.nan, rng.normal(size=n)),
        }
        | {f"noise{count}": labels(rng.integers(count, size=n)) for count in (2, 7, 50, 400, 10**6)}
        | {"holes": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n))}
    )
    y = target(signal, n_classes)
    found = scores(X, y)
    assert found[:3].min() > found[3:].max()
    respelled = X.assign(few=labels(few * 3 % 5), many=pd.Categorical(many * 7 % 40))
    np.testing.assert_allclose(scores(respelled, y), found, atol=1e-9)


@TASKS
def test_two_labels_score_as_zero_and_one_do(n_classes):
    rng = np.random.default_rng(1)
    codes = rng.integers(2, size=100)
    found = f_statistic(
        pd.DataFrame({"a": codes, "b": labels(codes)}),
        target(codes + rng.normal(size=100), n_classes),
    )
    assert found[1] == pytest.approx(found[0])


@pytest.mark.parametrize("count", [3, 10, 60])
def test_categories_get_the_f_with_the_p_value_of_their_anova(count):
    rng = np.random.default_rng(count)
    codes = rng.permutation(600) % count
    y = 0.04 * count**0.5 * (-1) ** codes + 0.1 * (codes % 2) + rng.normal(size=600)
    expected = stats.f_oneway(*(y[codes == code] for code in range(count))).pvalue
    (found,) = f_statistic(pd.DataFrame({"c": labels(codes)}), y)
    assert np.log(stats.f.sf(found, 1, 598)) == pytest.approx(np.log(expected), rel=0.2)


@pytest.mark.parametrize("count", [3, 30, 150])
def test_noise_scores_about_one_with_any_number_of_labels(count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(count, size=(300, 200))).astype("category")
    assert 0.7 < f_statistic(X, rng.normal(size=300)).mean() < 1.4


def test_relieff_sees_two_categories_that_matter_only_jointly():
    grid = np.random.default_rng(0).permutation(
        np.indices((3, 3, 3, 3)).reshape(4, -1).T.repeat(4, 0)
    )
    found = relieff(pd.DataFrame(grid).astype("category"), grid[:, 1] == grid[:, 3])
    assert set(np.argsort(found)[2:]) == {1, 3}
