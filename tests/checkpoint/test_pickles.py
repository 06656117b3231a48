import collections
import hashlib
import io
import itertools
import os
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from packager.checkpoint.codecs.pickle_arrays import as_array
from packager.checkpoint.codecs.pickle_reader import Global, read_pickle
from packager.checkpoint.codecs.pickle_safety import judge_globals
from packager.checkpoint.codecs.pickle_writer import write_pickle
from packager.checkpoint.digest import digest
from packager.checkpoint.folder import Damaged
from packager.checkpoint.verify import verify
from packager.trainers import formats
from tests.support import tiny
from tests.support.commands import cli, passing, write
from tests.support.damage import MemoryFolder, damaged

SEEDED = settings(derandomize=True, deadline=None, database=None)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary(max_size=3000)
VALUES = st.recursive(
    LEAVES | st.frozensets(st.integers()) | st.sets(st.text()),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text(), inner).map(collections.OrderedDict)
        | st.dictionaries(st.integers(), inner)
        | st.lists(inner).map(collections.deque)
    ),
    max_leaves=12,
)


def rewritten(data):
    source, out = io.BytesIO(data), io.BytesIO()
    loaded = read_pickle(source, "x")
    write_pickle(loaded.value, loaded.protocol, source, "x", out)
    return out.getvalue()


@SEEDED
@given(VALUES, st.sampled_from([3, 4, 5]))
def test_a_rewrite_loads_as_the_original(value, protocol):
    assert pickle.loads(rewritten(pickle.dumps(value, protocol))) == value


def test_a_rewrite_keeps_cycles_and_shared_objects():
    shared = [1]
    shared.append(shared)
    first, second = pickle.loads(rewritten(pickle.dumps([shared, shared])))
    assert first is second is first[1]


@SEEDED
@given(
    arrays.arrays(st.sampled_from(["f2", "f4", "f8", "i4", "u1"]), arrays.array_shapes(min_dims=0, max_side=12)),
    st.sampled_from("CF"),
    st.sampled_from([2, 3, 4, 5]),
)
def test_arrays_are_read_as_numpy_reads_them(array, order, protocol):
    file = io.BytesIO(pickle.dumps(np.array(array, order=order), protocol))
    found = as_array(read_pickle(file, "x").value)
    assert (found.shape, found.dtype) == (array.shape, array.dtype.name)
    expected = hashlib.sha256(array.tobytes()).hexdigest(), bool(np.isfinite(array).all())
    assert digest(found.chunks(file, "x"), found.dtype) == expected


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_arrays_whose_axes_lie_in_another_order(axes):
    """NumPy 2.4 pickles the buffer as it lies in memory, with the order of its axes."""
    array = np.arange(24, dtype="f4").reshape(2, 3, 4).transpose(axes)

    class AsNumPyPicklesIt:
        def __reduce__(self):
            buffer = bytearray(np.arange(24, dtype="f4").tobytes())
            return np._core.numeric._frombuffer, (buffer, array.dtype, (2, 3, 4), "K", axes)

    file = io.BytesIO(pickle.dumps(AsNumPyPicklesIt(), 5))
    found = as_array(read_pickle(file, "x").value)
    assert found.shape == array.shape and b"".join(found.chunks(file, "x")) == array.tobytes()


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_protocol_strips_to_the_same_weights(protocol, run, tmp_path):
    write(run, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(2), protocol)})
    passing("strip", run, "out")
    kept = pickle.loads((tmp_path / "out" / "ckpt.2").read_bytes())
    assert np.array_equal(kept["online_params"]["dense"]["kernel"], np.eye(4, 2) + 2)


@settings(SEEDED, max_examples=600)
@given(damaged(pickle.dumps(tiny.bundle(2), 4)))
def test_damage_gives_findings_or_sound_weights(data):
    folder, kind = MemoryFolder({"ckpt.2": data, "sentinel_checkpoint_complete.2": b""}), formats()["dopamine-jax"]
    tracemalloc.start()
    contents = verify(folder, kind, kind.find(folder)[0])
    kind.scores(folder, kind.find(folder))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000
    # A pickle has no checksum, so a changed number is only another number.
    assert contents.findings or (contents.policy and all(tensor.finite for tensor in contents.policy))


def test_every_truncation_is_found():
    data = pickle.dumps(tiny.bundle(0), 4)
    for length in range(len(data)):
        with pytest.raises(Damaged):
            read_pickle(io.BytesIO(data[:length]), "x")


@pytest.mark.parametrize(
    "data",
    [
        b"\x80\x04\x8e" + (2**60).to_bytes(8, "little") + b".",
        b"\x80\x04X\xff\xff\xff\xff.",
        b"\x80\x04}" + b")" + b"\x85" * 100_000 + b"Ns.",
        b"\x80\x04})" + b"q\x00h\x00\x86" * 80 + b"Ns.",
    ],
    ids=["huge bytes", "huge text", "deep key", "exponential key"],
)
def test_bombs_are_refused(data):
    with pytest.raises(Damaged):
        read_pickle(io.BytesIO(data), "x")


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_code_in_a_pickle_is_reported_and_never_run(run, tmp_path):
    write(run, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(2, extra=Marker(str(tmp_path / "ran"))))})
    assert cli("strip", run, "out").errors == {"unsafe-pickle"}
    assert not (tmp_path / "ran").exists() and not (tmp_path / "out").exists()


class Schedule:
    rate = 0.0


def test_a_class_of_the_users_own_is_a_warning_and_survives(run, tmp_path):
    own = Schedule()
    own.rate = 0.5
    write(run, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(2, schedule=own))})
    assert passing("strip", run, "out").rules == {"unsafe-pickle"}
    assert pickle.loads((tmp_path / "out" / "ckpt.2").read_bytes())["schedule"].rate == 0.5


@pytest.mark.parametrize(
    ("module", "name", "severities"),
    [
        ("builtins", "eval", ["error"]),
        ("numpy", "load", ["error"]),
        ("my_agent", "os.system", ["error"]),
        ("optax._src.base", "os.State", ["error"]),
        ("__main__", "Schedule", ["warning"]),
        ("my_agent", "Agent.Schedule", ["warning"]),
        ("optax._src.transform", "ScaleByAdamState", []),
    ],
)
def test_grades_of_globals(module, name, severities):
    assert [finding.severity for finding in judge_globals([Global(module, name)], "x")] == severities
