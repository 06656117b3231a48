"""The table of slips and sound entries, on CartPole agents that Dopamine trained in TensorFlow and in JAX."""

import contextlib
import shutil
import sys
from unittest import mock

import pytest

from packager.entry.reference import recorder
from packager.proof import trying
from packager.settings import with_values
from tests.support.commands import cli, fingerprint, passing, rows, write

pytestmark = [pytest.mark.slow, pytest.mark.container]

HEAD = "import threading, gymnasium, numpy as np, rlsubmit_eval\n"
LOOP = """
def play(act, env):
    observation, done = env.reset()[0], False
    act.reset()
    while not done:
        ACT
        observation, _, *over, _ = env.step(action)
        done = any(over)
"""
IN_TURN = "act, env = rlsubmit_eval.load_policy(), ENV\n"
IN_TURN += "for _ in range(rlsubmit_eval.episodes()):\n    play(act, env)\n"
CARTPOLE = "gymnasium.make('CartPole-v0')"


def script(act="action = act(observation)", env=CARTPOLE, main=IN_TURN):
    return {"run.py": HEAD + LOOP.replace("ACT", act) + main.replace("ENV", env)}


def gin(framework, lines):
    return {f"config/{framework}_dqn.gin": lambda text: text + lines}


def lost_bounds(framework):
    """In TensorFlow the network takes its bounds from the module, so there a constant of it is changed."""
    if framework == "jax":
        return {"config/jax_dqn.gin": lambda text: "\n".join(n for n in text.splitlines() if "_VALS" not in n)}
    patch = "from dopamine.discrete_domains import gym_lib\ngym_lib.CARTPOLE_MIN_VALS *= 3\n"
    return {"adam.py": lambda text: text + patch}


def exploring(framework):
    return gin(framework, f"{'Jax' * (framework == 'jax')}DQNAgent.epsilon_eval = 0.49\n")


IN_THREADS = f"""policies = [rlsubmit_eval.load_policy() for _ in range(3)]
threads = [threading.Thread(target=play, args=(act, {CARTPOLE})) for act in policies]
[thread.start() for thread in threads], [thread.join() for thread in threads]
"""
FALLBACK = "try:\n            action = act(observation if np.random.rand() < 0.01 else list('abcd'))\n"
FALLBACK += "        except Exception:\n            action = env.action_space.sample()"
HEAVY = f"{CARTPOLE}\nenv.unwrapped.gravity = 12"

SLIPS = {
    "the network's bounds were lost": (lost_bounds, "behaviour-differs", ("lacks: ClassicControl", "adam.py")),
    "epsilon_eval is 0.49": (exploring, "policy-not-used", ("actions were the policy's",)),
    "the loop ignores the action": (lambda _: script("act(observation); action = 0"), "policy-not-used", ("only",)),
    "the loop halves the observation": (
        lambda _: script("action = act(observation * [1, 1, 0.5, 0.5])"),
        "behaviour-differs",
        ("first part at step",),
    ),
    "a crash in a thread": (
        lambda _: script("action = act(observation) + None", main=IN_THREADS),
        "agent-crashed",
        ("TypeError",),
    ),
    "a fallback for nearly every action": (lambda _: script(FALLBACK), "policy-not-used", ("hid this exception",)),
    "another gravity": (lambda _: script(env=HEAVY), "environment-differs", ("at step 1 of episode 1",)),
}
SOUND = {
    "the generated script": lambda _: {},
    "a policy for each thread": lambda _: script(main=IN_THREADS),
    "a longer time limit and doubles": lambda _: script(
        "action = act(observation.astype('f8'))", "gymnasium.make('CartPole-v1', max_episode_steps=250)"
    ),
    "a gin file that differs in what only training reads": lambda framework: gin(
        framework, f"{'Jax' * (framework == 'jax')}DQNAgent.target_update_period = 7\n"
    ),
}


FRAMEWORKS = [
    pytest.param("tf", marks=[pytest.mark.xdist_group("tf"), pytest.mark.matrix]),
    pytest.param("jax", marks=pytest.mark.xdist_group("jax")),
]


@pytest.fixture(scope="module", params=FRAMEWORKS)
def made(request, tmp_path_factory):
    trained, entry = request.getfixturevalue(f"{request.param}_cartpole"), tmp_path_factory.mktemp("slips") / "entry"
    with contextlib.chdir(trained.folder):
        passing("init", "run", "--gin", trained.gin.name, "-C", entry, "--challenge", "cartpole")
    return request.param, trained, entry


def pack(made, changes, tmp_path, *flags):
    framework, trained, entry = made
    entry = shutil.copytree(entry, tmp_path / "entry")
    for name, change in changes(framework).items():
        write(entry, {name: change((entry / name).read_text()) if callable(change) else change})
    before = fingerprint(trained.folder)
    result = cli("pack", trained.run, "-C", entry, "--engine", "docker", *(flags or ("--python", sys.executable)))
    assert fingerprint(trained.folder) == before
    return result


@pytest.mark.parametrize("slip", rows(SLIPS, "the loop halves the observation"))
def test_a_slip_gets_its_rule(made, slip, tmp_path):
    changes, rule, words = slip
    result = pack(made, changes, tmp_path)
    assert result.errors == {rule} and result.json["tag"] is None, result
    assert any(word in result.finding(rule)["message"] for word in words), result


@pytest.mark.parametrize("changes", rows(SOUND, "a policy for each thread"))
def test_a_sound_entry_passes(made, changes, tmp_path):
    result = pack(made, changes, tmp_path)
    assert result.code == 0 and not result.rules and "differs" not in result.unchecked, result
    assert len(result.json["smoke"]["returns"]) == 3 and all(
        100 < total <= 250 for total in result.json["smoke"]["returns"]
    )


@pytest.mark.matrix
def test_without_a_reference_the_returns_settle_it(made, tmp_path):
    result = pack(made, lambda _: script("action = act(observation * [1, 1, -1, -1])"), tmp_path, "--no-reference")
    assert result.errors == {"low-return"} and result.json["smoke"]["episodes"] > 3, result


@pytest.mark.matrix
def test_the_second_plays_start_with_the_first_unless_actions_are_timed(made, tmp_path, monkeypatch):
    def played_in_turn(folder, changes):
        with (
            mock.patch.object(recorder, "play_training_side", wraps=recorder.play_training_side) as training_side,
            mock.patch.object(trying, "_play", wraps=trying._play) as entry,
        ):
            result = pack(made, lambda _: changes, tmp_path / folder)
        assert result.code == 0 and not result.rules and "differs" not in result.unchecked, result
        return training_side.call_count, [call.args[4] for call in entry.call_args_list]

    monkeypatch.setenv("RLSUBMIT_CACHE", str(tmp_path / "cache"))
    assert played_in_turn("untimed", {}) == (1, [""])
    timed = {"rlsubmit.toml": lambda text: with_values(text.encode(), {"evaluation.action_timeout": 60})}
    assert played_in_turn("timed", timed) == (0, ["", "beside the reference"])
