"""The file format and the journal."""

import hashlib
import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from deap_fs.storage import Journal, StorageError, same_values
from deap_fs.storage import _files as files
from deap_fs.storage import _journal as journal
from deap_fs.storage._codec import Encoder, decode

KEYS = st.none() | st.booleans() | st.integers() | st.text() | st.binary()
PLAIN = st.recursive(
    KEYS | st.floats() | st.complex_numbers(allow_nan=False),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)


def round_trip(value):
    encoder = Encoder()
    return decode(encoder.encode(value), b"".join(encoder.chunks))


@given(PLAIN)
def test_plain_values_keep_their_types(value):
    assert repr(round_trip(value)) == repr(value)


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))
def test_arrays_keep_their_bits_and_layout(array):
    for each in array, array.T:
        back = round_trip(each)
        assert (back.dtype, back.shape) == (each.dtype, each.shape)
        assert back.tobytes() == each.tobytes()
        assert np.isfortran(back) == np.isfortran(each)
        assert back.flags.writeable


@pytest.mark.parametrize(
    "item",
    [None, -0.0, math.nan, -(2**63), 2**63, True, b"", b"a\0", np.float32(0.1), np.True_, {(1, 2)}],
)
def test_long_lists_of_one_type(item, tmp_path):
    value = {"one": item, (1, b"k"): [item] * 20}
    files.write(tmp_path / "file", "test", value)
    assert repr(files.read(tmp_path / "file", "test").content) == repr(value)


@pytest.mark.parametrize("value", [object(), len, np.array([None])])
def test_other_values_are_refused(value):
    with pytest.raises(TypeError, match="plain data"):
        round_trip([value])


@pytest.fixture
def path(tmp_path):
    Journal(tmp_path / "run", "test", {"a": {"b": 1}}).save(lambda: np.arange(3))
    return tmp_path / "run"


def test_every_truncation_and_every_changed_byte_is_noticed(path):
    whole = path.read_bytes()
    cut = [whole[:end] for end in range(len(whole))]
    changed = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(len(whole))]
    for damaged in cut + changed:
        path.write_bytes(damaged)
        with pytest.raises(StorageError, match=r"truncated|newer"):
            Journal(path, "test", {"a": {"b": 1}}).save(list)
        assert path.read_bytes() == damaged


def test_other_files_are_refused_and_left_alone(path):
    whole = path.read_bytes()
    with pytest.raises(StorageError, match=r"a\.b was 1 and is now 2"):
        Journal(path, "test", {"a": {"b": 2}}).load()
    with pytest.raises(StorageError, match="holds a 'test', not a 'other'"):
        Journal(path, "other", {}).save(list)
    assert path.read_bytes() == whole
    path.write_bytes(whole.replace(b"deap-fs 2", b"deap-fs 3"))
    with pytest.raises(StorageError, match="newer format version 3"):
        Journal(path, "test", {}).load()


def test_an_array_of_pointers_is_never_read(path):
    body = path.read_bytes().split(b"\n", 2)[2].replace(b"<i8", b"|O")
    path.write_bytes(b"deap-fs 1\n" + hashlib.sha256(body).hexdigest().encode() + b"\n" + body)
    with pytest.raises(StorageError, match="damaged"):
        files.read(path, "test")


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_write_raises_and_keeps_the_old_file(path, monkeypatch, step):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, step, full_disk)
    book = Journal(path, "test", {"a": {"b": 1}})
    with pytest.raises(OSError, match=r"Can't write .*run \(No space"):
        book.save(list)
    assert book.load().tolist() == [0, 1, 2]
    assert list(path.parent.iterdir()) == [path]


def test_bad_paths_fail_at_once(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder must exist"):
        Journal(tmp_path / "missing" / "run", "test", {})
    with pytest.raises(ValueError, match="regular file"):
        Journal(tmp_path, "test", {})
    with pytest.raises(TypeError, match="checkpoint must be the path"):
        Journal(True, "test", {})


def test_without_a_path_nothing_happens():
    book = Journal(None, "test", {})
    book.save(pytest.fail, force=True)
    assert book.load() is None


def test_writing_keeps_to_its_share_of_a_simulated_clock(tmp_path, monkeypatch):
    now, writes = [0.0], []

    def state():
        writes.append(1 + now[0] / 1000)  # the state grows
        now[0] += writes[-1]

    monkeypatch.setattr(journal, "perf_counter", lambda: now[0])
    book = Journal(tmp_path / "run", "test", {})
    for _ in range(1000):
        now[0] += 1
        book.save(state)
    before = len(writes)
    book.save(state, force=True)
    assert len(writes) == before + 1
    assert 0.02 < sum(writes) / now[0] < 0.05


def test_a_setting_that_the_file_lacks_must_have_its_default(path):
    defaults = {"a": 7, "new": (1, 2), "unused": 0}
    assert Journal(path, "test", {"a": {"b": 1}, "new": [1, 2]}, defaults).load().size == 3
    with pytest.raises(StorageError, match=r"new was \[1, 2\] and is now 3"):
        Journal(path, "test", {"a": {"b": 1}, "new": 3}, defaults).load()
    with pytest.raises(StorageError, match="a was"):
        Journal(path, "test", {"a": 7}, defaults).load()


def test_a_path_serves_one_run_at_a_time(path):
    with Journal(path, "test", {}), ThreadPoolExecutor(1) as pool:
        for _ in range(2):  # a refusal leaves the lock in place
            with pytest.raises(StorageError, match="in use by another run"):
                pool.submit(Journal, path, "test", {}).result()
    with Journal(path, "test", {"a": {"b": 1}}) as book:
        assert book.load().size == 3
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("stored", "recomputed", "expected"),
    [
        ([(0.25, 3)], [(0.25 + 1e-9, 3)], True),
        ([(0.25, 3e9)], [(0.2501, 3e9)], False),
        ([1e-20], [2e-20], False),
        ([0.0, 0.5], [1e-16, 0.5], True),
        ([math.inf, math.nan, 1.0], [0.5, 0.5, 1.0], True),
        ([0.5], [math.nan], False),
        ([(1, 2)], [(1,)], False),
        ([], [], True),
    ],
)
def test_values_may_differ_by_rounding_alone(stored, recomputed, expected):
    assert same_values(stored, recomputed) is expected
