"""The array helpers that several folders share."""

import numpy as np
import pytest

from deap_fs._arrays import as_floats, divided_by_range, safe_range


def test_a_constant_column_keeps_its_values():
    points = np.array([[1.0, 7.0], [5.0, 7.0]])
    assert divided_by_range(points).tolist() == [[0.25, 7.0], [1.25, 7.0]]


def test_a_range_within_the_tolerance_counts_as_one():
    low, high = np.array([0.0, 1.0, -8.0]), np.array([1e-300, 1.0 + 2**-52, -6.0])
    assert safe_range(low, high).tolist() == [1e-300, 2**-52, 2.0]
    assert safe_range(low, high, tolerance=1e-15).tolist() == [1e-300, 1.0, 2.0]


def test_floats_are_a_copy_or_an_error_that_names_the_argument():
    values = np.ones(2)
    assert not np.shares_memory(as_floats("start", values), values)
    with pytest.raises(ValueError, match="start must hold only numbers"):
        as_floats("start", [[1], [1, 2]])
