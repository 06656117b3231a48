"""What crosses between an entry and the referee."""

import collections
import json
import pickle
import socket
import struct
import sys
import time

import numpy as np
import pytest
from gymnasium import spaces

from templates.probe.contest.wire import Wire
from templates.probe.legal import legal_action, require_unmasked
from tests.support import ROOT
from tests.support.commands import run, write


@pytest.fixture
def ends():
    one, other = socket.socketpair()
    with one, other:
        yield Wire(one, 2**20), Wire(other, 2**20)


def test_an_observation_arrives_as_it_was(ends):
    screen = np.arange(24, dtype="u1").reshape(2, 3, 4).T
    ends[0].send(observation={"screen": screen, 3: (np.float32(0.1), [None, "a", True])})
    found = ends[1].receive()["observation"]
    assert found[3] == (np.float32(0.1), [None, "a", True]) and type(found[3][0]) is np.float32
    assert found["screen"].dtype == "u1" and found["screen"].flags.writeable and (found["screen"] == screen).all()


def framed(fields, arrays=b""):
    text = json.dumps(fields).encode()
    return struct.pack("<II", len(text), len(arrays)) + text + arrays


EIGHT = {"dtype": "u1", "shape": [8], "data": [0, 8]}


@pytest.mark.parametrize(
    "data",
    [
        pickle.dumps(np.int64(1)),
        struct.pack("<II", 2**31, 0),
        framed({"action": {**EIGHT, "dtype": "O", "shape": [1]}}, bytes(8)),
        framed({"action": {**EIGHT, "shape": [2**40]}}, bytes(8)),
        framed({"action": {"list": [EIGHT, EIGHT]}}, bytes(8)),
    ],
    ids=["a pickle", "enormous", "objects", "a false shape", "the same bytes twice"],
)
def test_anything_else_is_refused(ends, data):
    ends[0].connection.sendall(data)
    with pytest.raises((ValueError, TypeError)):
        ends[1].receive()


def test_half_a_message_does_not_stop_the_clock(ends):
    ends[0].connection.sendall(framed({"action": 1})[:-1])
    ends[1].deadline = time.perf_counter() + 0.05
    with pytest.raises(TimeoutError):
        ends[1].receive()


BOX, THREE = spaces.Box(-1, 1, (2,)), spaces.Discrete(3)


@pytest.mark.parametrize(
    ("space", "action", "taken"),
    [
        (THREE, np.array([2]), 2),
        (THREE, 1.0, 1),
        (BOX, [5, -0.5], np.array([1, -0.5], "f4")),
        (spaces.MultiBinary(2), [True, False], np.array([1, 0], "i1")),
        (spaces.Dict(a=spaces.Tuple([THREE, THREE])), {"a": [np.int8(1), 2]}, {"a": (1, 2)}),
        (None, "anything", "anything"),
    ],
)
def test_an_action_is_given_the_form_of_its_space(space, action, taken):
    assert repr(legal_action(action, space)) == repr(taken)


@pytest.mark.parametrize(
    ("space", "action"),
    [
        *((THREE, action) for action in (3, -1, 0.5, "1", None, [0, 1], 2**70)),
        *((BOX, action) for action in ([0], [np.nan, 0], [np.inf, 0])),
        (spaces.MultiBinary(2), [256, 1]),
        (spaces.Tuple([THREE]), [1, 1]),
        (spaces.Dict(a=THREE), {"a": 1, "b": 1}),
    ],
)
def test_an_action_outside_its_space(space, action):
    with pytest.raises((ValueError, KeyError)):
        legal_action(action, space)


def test_a_named_tuple_arrives_whole(ends):
    own = collections.namedtuple("Own", "left right")
    ends[0].send(observation=[spaces.GraphInstance(np.ones((1, 2)), None, None), own(1, 2)])
    graph, other = ends[1].receive()["observation"]
    assert type(graph) is spaces.GraphInstance and graph.nodes.shape == (1, 2) and (other.left, other.right) == (1, 2)


@pytest.mark.parametrize(
    ("space", "masks", "allowed", "forbidden"),
    [
        (THREE, np.array([1, 0, 1], "i1"), 2, 1),
        (spaces.Discrete(2, start=5), [False, True], 6, 5),
        (spaces.MultiDiscrete([2, 3]), [0, 1, 1, 0, 1], [1, 2], [1, 1]),
        (spaces.MultiDiscrete([2, 3]), (np.array([0, 1]), np.array([1, 0, 1])), [1, 0], [0, 0]),
        (spaces.MultiBinary(2), [1, 1, 1, 0], [1, 0], [1, 1]),
        (None, [1, 0], 0, 2),
    ],
)
def test_a_move_that_the_mask_forbids(space, masks, allowed, forbidden):
    require_unmasked(legal_action(allowed, space), space, masks)
    with pytest.raises(ValueError, match="mask"):
        require_unmasked(legal_action(forbidden, space), space, masks)


@pytest.mark.parametrize(
    "script",
    [
        "export PYTHONPATH=src\nexec python run.py",
        'export PYTHONPATH="$PWD/src${PYTHONPATH:+:$PYTHONPATH}"  # ours',
        'HERE="$(dirname "$0")"\nexport A=1 PYTHONPATH=$PYTHONPATH:$HERE/src',
        "A=1 PYTHONPATH=$(pwd)/src exec python3 -u run.py",
        "exec env PYTHONPATH='src' python run.py",
    ],
)
def test_the_pythonpath_of_run_sh_counts(script, tmp_path):
    files = {"rlsubmit_eval.py": "from mine import load_policy", "src/mine.py": "load_policy = 1"}
    write(tmp_path, {**files, "run.sh": f"#!/bin/sh\ntouch started\n{script}\n"})
    code = f"import sys; sys.path.append({str(ROOT)!r}); from templates.probe.contest import contestant"
    code += "; contestant.entered('.')"
    run(sys.executable, "-c", code, cwd=tmp_path)
    assert not (tmp_path / "started").exists()
