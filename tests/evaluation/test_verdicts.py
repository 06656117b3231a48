"""Each verdict, from a real engine."""

import os
import pickle

import pytest

from packager.repo.pointer import Pointer
from tests.support import tiny
from tests.support.commands import write
from tests.support.tiny import PLAY, RESTORE

container = pytest.mark.container
INSTALL = "rlsubmit_eval.install()\n"
UNBUNDLE = "import pickle\nagent.unbundle('checkpoints', 2, pickle.load(open('checkpoints/ckpt.2', 'rb')))\n"
SWALLOW = {"run.sh": "#!/bin/sh\npython run.py\nexit 0\n"}


def test_a_pass_has_evidence(smoke, engine_name):
    result = smoke(RESTORE + PLAY, "--episodes", 2)
    assert result.code == 0 and not result.rules
    figures = result.json["smoke"]
    assert (figures["engine"], figures["restored"], figures["returns"]) == (engine_name, True, [30, 30])
    assert ("the image" in result.unchecked) == (engine_name == "local")


def test_exit_code_0_is_no_evidence(smoke, engine_name):
    result = smoke("episode(Agent())\n")
    assert result.errors == {"agent-not-restored"} and result.json["smoke"]["restored"] is False


def agent_with(body):
    return f"{INSTALL}class Mine(Agent):\n    {body}\nagent = Mine()\nrlsubmit_eval.restore(agent)\n{PLAY}"


@container
@pytest.mark.parametrize(
    ("script", "rule", "words"),
    [
        (INSTALL + "agent = Agent()\n" + PLAY, "agent-not-restored", ["no checkpoint was restored"]),
        ("agent = Agent()\n" + INSTALL + PLAY, "agent-not-restored", []),
        (
            RESTORE + "episode(agent)\ntry:\n    episode(Agent())\nexcept Exception:\n    pass\n",
            "agent-not-restored",
            [],
        ),
        (agent_with("def unbundle(self, *arguments): return True"), "agent-not-restored", ["restored nothing"]),
        (RESTORE, "no-episodes", []),
        (RESTORE + "for _ in range(3):\n    rlsubmit_eval.record_episode(30)\n", "policy-not-used", ["never"]),
        (RESTORE + "agent.online_params = Agent().online_params\n" + PLAY, "weights-mismatch", ["dense/kernel"]),
        (
            RESTORE + "agent.begin_episode(np.ones(4))\nagent.online_params['dense']['bias'] += 1\n" + PLAY,
            "weights-mismatch",
            ["dense/bias"],
        ),
        (
            INSTALL
            + "agent = Agent()\nagent.online_params['dense'] = {'kernel': np.ones((9, 9)), 'scale': np.ones(1)}\n"
            + UNBUNDLE,
            "weights-mismatch",
            [
                "Missing from the checkpoint: online_params/dense/scale",
                "Extra in the checkpoint: online_params/dense/bias",
                "(4, 2) -> (9, 9)",
            ],
        ),
        (RESTORE.replace("Agent()", "Agent(num_actions=5)"), "spec-mismatch", ["2 actions", "5 actions"]),
        (RESTORE.replace("Agent()", "Agent(inputs=6)"), "spec-mismatch", ["(4,)", "(6,)"]),
        (RESTORE + "episode(agent, shape=(8, 4))\n", "spec-mismatch", ["(4,)", "(8, 4)"]),
        (agent_with("def choose(self, o): return np.random.randint(2)"), "policy-not-used", ["only 0 of 90"]),
        (agent_with("def choose(self, o): return super().choose(o) * 0"), "policy-not-used", []),
        (agent_with("def choose(self, o): return len(self.target_network_params)"), "weights-mismatch", ["--no-slim"]),
        (RESTORE + PLAY + "os.kill(os.getpid(), 9)\n", "agent-crashed", ["not for lack of memory"]),
        ("import yaml\n", "agent-crashed", ["The module yaml is not in the image"]),
        ("import ctypes\nctypes.CDLL('libGL.so.1')\n", "agent-crashed", ["system library libGL.so.1"]),
        ("import socket\nsocket.getaddrinfo('weights.invalid', 80)\n", "agent-crashed", ["reach the network"]),
        ("np.empty((1000000, 84, 84, 10**6))\n", "agent-crashed", ["reserve the whole replay"]),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_failures(smoke, script, rule, words):
    result = smoke(script)
    assert result.errors == {rule} and result.code == 1
    assert all(word in result.finding(rule)["message"] for word in words), result


@container
@pytest.mark.parametrize(
    "script",
    [
        INSTALL + "agent = Agent()\n" + UNBUNDLE + PLAY,
        "agent = Agent()\n" + INSTALL + UNBUNDLE + PLAY,
        INSTALL
        + "import pickle\nagent = Agent()\n"
        + "agent.online_params = pickle.load(open('checkpoints/ckpt.2', 'rb'))['online_params']\n"
        + PLAY,
        RESTORE + "for _ in range(3):\n    episode(agent)\n    rlsubmit_eval.record_episode(30)\n",
        RESTORE
        + "for _ in range(3):\n    agent.begin_episode(np.ones(4))\n"
        + "    agent.step(10, np.ones(4))\n    rlsubmit_eval.record_episode(30)\n",
    ],
    ids=["unbundle", "late install", "own loading", "own returns", "no end_episode"],
)
def test_other_ways_to_write_the_loop(smoke, script):
    result = smoke(script)
    assert result.code == 0 and result.json["smoke"]["returns"] == [30, 30, 30]


@container
def test_an_agent_may_translate_its_actions(smoke):
    result = smoke(agent_with("def choose(self, o): return [[0, 1], [1, 0]][super().choose(o)][0] + 7"))
    assert result.rules == {"low-return"}  # The tiny game does not know these actions.
    assert smoke(RESTORE + PLAY, "--min-return", 31).errors == {"low-return"}


@container
def test_restoring_another_checkpoint_is_no_proof(smoke):
    script = (
        INSTALL
        + "agent = Agent()\n"
        + "agent.unbundle('.', 0, dict.fromkeys(['online_params', 'target_params'], Agent().online_params))\n"
    )
    assert "not those committed" in smoke(script + PLAY).finding("agent-not-restored")["message"]


@container
def test_a_crash_is_seen_behind_exit_code_0(smoke):
    result = smoke(RESTORE + "episode(agent)\nraise TypeError('update() got an argument')\n", files=SWALLOW)
    assert "TypeError: update() got an argument" in result.finding("agent-crashed")["message"]


@container
@pytest.mark.parametrize(
    "script", [PLAY + "1 / 0\n", "episode(agent)\nos.kill(os.getpid(), 11)\n"], ids=["exception", "signal"]
)
def test_a_crash_is_seen_though_its_output_is_hidden_too(smoke, script):
    result = smoke(RESTORE + script, files={"run.sh": "#!/bin/sh\npython run.py >/dev/null 2>&1\nexit 0\n"})
    assert result.errors == {"agent-crashed"}


@container
def test_an_entry_may_play_fewer_episodes(smoke):
    result = smoke(RESTORE + "episode(agent)\n")
    assert result.code == 0 and result.json["smoke"]["returns"] == [30]


@container
def test_a_crash_comes_with_the_drift(smoke):
    result = smoke(
        "rlsubmit_eval.install()\nraise TypeError('apply')\n",
        files={"rlsubmit.toml": '[training.versions]\nnumpy = "1.18.5"'},
    )
    assert result.errors == {"agent-crashed"}
    assert f"numpy 1.18.5 in training and {tiny.np.__version__} here" in result.finding("version-drift")["message"]


@container
@pytest.mark.matrix
def test_a_numpy_that_cannot_read_the_pickle(smoke):
    result = smoke(files={"requirements.txt": "numpy==1.24.4\n"})
    assert "pickled under NumPy 2" in result.finding("agent-crashed")["message"]
    assert "numpy 2 in training and 1.24.4 here" in result.finding("version-drift")["message"]


def test_a_file_that_was_not_committed(smoke, entry, engine_name):
    write(entry, {"save/ckpt.2": pickle.dumps(1)})
    result = smoke("open('./save/ckpt.2')\n", files={".gitignore": "save/\n"})
    assert result.finding("agent-crashed")["path"] == "save/ckpt.2" and "not committed" in result.out
    result = smoke("if os.path.exists('./save/'):\n    pass\n")
    assert result.finding("agent-not-restored")["path"] == "save"


@container
def test_a_pointer_read_as_weights(smoke):
    result = smoke(
        "import pickle\npickle.load(open('x.pkl', 'rb'))\n", files={"x.pkl": Pointer("0" * 64, 0).serialize()}
    )
    assert "LFS pointer" in result.finding("agent-crashed")["message"]


def test_a_time_out_says_how_far_it_got(smoke, engine_name):
    result = smoke(RESTORE + "episode(agent)\ntime.sleep(600)\n", "--timeout", 4)
    assert "restored the weights and played 1 episode" in result.finding("timed-out")["message"]


@container
def test_hanging_after_the_last_episode_is_a_time_out(smoke):
    assert smoke(RESTORE + PLAY + "time.sleep(600)\n", "--timeout", 7).errors == {"timed-out"}


def test_playing_and_printing_forever(smoke, engine_name):
    result = smoke(RESTORE + "while True:\n    episode(agent)\n    print('x' * 100_000)\n")
    figures = result.json["smoke"]
    assert result.code == 0 and figures["stopped"] and len(figures["returns"]) == 3
    assert 2 * 2**20 < os.path.getsize(figures["log"]) < 3 * 2**20


@container
def test_a_crash_just_after_the_wanted_episodes(smoke):
    assert smoke(RESTORE + PLAY + PLAY + "sys.exit(4)\n").errors == {"agent-crashed"}
