"""TF-Agents, Reverb, RL Coach and plain TensorFlow, each on a real run of the real library.

One test of each trainer runs in CI, and the rest in `make test-matrix`.
"""

import json
import shutil

import pytest

from packager.trainers.stacks import known_stack
from tests.support import TRAINERS
from tests.support.commands import cli, commit, git, passing, write
from tests.support.training import Image, build, cached, stack_image

# Groups start before single tests. These take minutes, and at the end of a run would leave the other workers idle.
pytestmark = [pytest.mark.container, pytest.mark.usefixtures("barely_trained"), pytest.mark.xdist_group("others")]
matrix = pytest.mark.matrix


def trained(name, python, *command):
    sources = {path.name: path.read_bytes() for path in sorted(TRAINERS.glob(f"{name}*.py")) if "play" not in path.name}

    def make(folder):
        write(folder, sources)
        python(*command, cwd=folder)

    return cached(name, (sources, command), make)


def values(python, kind, *folders):
    output = python("q_values.py", kind, *folders, cwd=TRAINERS)
    return [line for line in output.splitlines() if line.startswith("values ")]


def packed(run, entry, *init_flags, pack_flags=("--min-return", 0)):
    passing("init", run, "-C", entry, "--challenge", "matrix", *init_flags)
    result = passing("pack", run, "-C", entry, "--engine", "docker", *pack_flags)
    assert result.json["smoke"]["restored"] and len(result.json["smoke"]["returns"]) == 3 and not result.rules
    assert result.json["smoke"]["random_return"] < 50
    return result


@pytest.fixture(scope="module")
def tf_agents(engine):
    python = stack_image("tf-agents")
    dockerfile = (
        f"FROM {python.name}\nUSER root\nRUN pip install dm-reverb==0.14.0\nENV LD_LIBRARY_PATH=/usr/local/lib\n"
    )
    with_reverb = Image(build("rlsubmit-tests/reverb", {"Dockerfile": dockerfile}))
    return python, trained("tf_agents", with_reverb, "tf_agents_train.py", ".")


@pytest.fixture(scope="module")
def tf_agents_entry(tf_agents, tmp_path_factory):
    entry = tmp_path_factory.mktemp("tf-agents") / "entry"
    return entry, packed(tf_agents[1] / "uniform", entry, "--entry", TRAINERS / "tf_agents_play.py")


def test_tf_agents_packs_to_two_percent(tf_agents, tf_agents_entry):
    entry, result = tf_agents_entry
    assert result.json["checkpoint"]["format"] == "tf-agents" and "policy-not-used" not in result.unchecked
    source = sum(path.stat().st_size for path in (tf_agents[1] / "uniform").glob("ckpt-20.*"))
    assert sum(path.stat().st_size for path in (entry / "checkpoints").iterdir()) <= 0.02 * source
    assert "unbundle" not in (entry / "rlsubmit_eval.py").read_text()


@matrix
@pytest.mark.parametrize("name", ["uniform", "v1", "reverb"])
def test_stock_tf_agents_reads_the_same_q_values(tf_agents, name, tmp_path):
    python, folder = tf_agents
    passing("strip", folder / name, tmp_path / "out")
    found = values(python, "tf-agents", folder / name, tmp_path / "out")
    assert len(found) == 4 and len(set(found)) == 1


@matrix
@pytest.mark.parametrize(
    ("settings", "rule", "words"),
    [
        ({"folder": "/tmp/empty"}, "agent-not-restored", ["found nothing"]),
        ({"keyword": "model"}, "agent-not-restored", ["None of the policy's"]),
        ({"layers": [32, 8]}, "weights-mismatch", ["Missing", "(32, 8)"]),
        ({"environment": "Acrobot-v1"}, "spec-mismatch", ["(4,)", "(6,)"]),
        ({"batched": True}, "spec-mismatch", ["(4,)", "(2, 4)"]),
    ],
)
def test_tf_agents_mistakes_are_caught(tf_agents_entry, settings, rule, words, tmp_path):
    entry = shutil.copytree(tf_agents_entry[0], tmp_path / "entry")
    commit(entry, {"rlsubmit.toml": f"[evaluation.variables]\nSETTINGS = '{json.dumps(settings)}'\n"})
    result = cli("smoke", "-C", entry, "--engine", "docker")
    assert result.errors == {rule}
    assert all(word in result.finding(rule)["message"] for word in words), result


@matrix
def test_reverb_is_dropped_and_not_needed(tf_agents, tmp_path):
    run, entry = tf_agents[1] / "reverb", tmp_path / "entry"
    packed(run, entry, "--entry", TRAINERS / "tf_agents_play.py")
    assert "reverb" not in (entry / "requirements.txt").read_text() and "tfrecord" not in git(entry, "ls-files")
    shutil.copytree(run / "replay", entry / "replay")
    commit(entry)
    findings = cli("check", "-C", entry).json["findings"]
    assert [finding["rule"] for finding in findings] == ["replay-committed"] * 4


@matrix
def test_replay_inside_a_committed_bundle_is_found(tf_agents, entry):
    shutil.rmtree(entry / "checkpoints")
    commit(
        entry, {f"checkpoints/{path.name}": path.read_bytes() for path in (tf_agents[1] / "uniform").glob("ckpt-20.*")}
    )
    assert "inside the bundle" in cli("check", "-C", entry).finding("replay-committed")["message"]


@matrix
def test_saved_model(tf_agents, tmp_path):
    python, folder = tf_agents
    result = packed(folder / "policy", tmp_path / "entry", "--environment", "CartPole-v0")
    assert result.json["checkpoint"]["format"] == "saved-model"
    before, after = values(python, "saved-model", folder / "policy", tmp_path / "entry" / "checkpoints")
    assert before == after
    commit(
        tmp_path / "entry", {"run.py": (tmp_path / "entry" / "run.py").read_text().replace("CartPole-v0", "Acrobot-v1")}
    )
    assert cli("smoke", "-C", tmp_path / "entry").errors == {"spec-mismatch"}

    damaged = shutil.copytree(folder / "policy", tmp_path / "damaged")
    data = damaged / "variables" / "variables.data-00000-of-00001"
    data.write_bytes(bytes([data.read_bytes()[0] ^ 1]) + data.read_bytes()[1:])
    assert cli("strip", damaged, tmp_path / "out").errors == {"checkpoint-corrupt"}
    data.unlink()
    assert cli("strip", damaged, tmp_path / "out").errors == {"checkpoint-incomplete"}


@pytest.mark.matrix
def test_a_triggers_folder_is_one_run(tf_agents, tmp_path):
    python, folder = tf_agents
    assert [row["iteration"] for row in passing("inspect", folder / "policies").json["iterations"]] == [10, 20]
    earlier = folder / "policies" / "checkpoints" / "policy_checkpoint_0000000010"
    assert passing("inspect", earlier).json["checkpoint"]["iteration"] == 10

    entry = tmp_path / "entry"
    assert packed(folder / "policies", entry, "--environment", "CartPole-v0").json["checkpoint"]["iteration"] == 20
    assert passing("check", "-C", entry).json["checkpoint"]["iteration"] == 20
    script = "import sys, tensorflow as tf, tf_agents; print(int(tf.saved_model.load(sys.argv[1]).get_train_step()))"
    assert python("-c", script, entry / "checkpoints", cwd=tmp_path).endswith("20")
    assert cli("pack", folder / "policies" / "greedy_policy", "-C", entry).errors == {"weights-unchanged"}


def test_coach(tmp_path):
    python, entry = stack_image("rl-coach"), tmp_path / "entry"
    run = trained("coach", python, "coach_train.py", ".") / "checkpoint"
    result = packed(run, entry, "--preset", TRAINERS / "coach_preset.py")
    assert result.json["checkpoint"]["format"] == "rl-coach"
    names = {path.name for path in (entry / "checkpoints").iterdir()}
    prefix = (entry / "checkpoints" / ".coach_checkpoint").read_text()
    assert names == {".coach_checkpoint", "rlsubmit-manifest.json", f"{prefix}.index", f"{prefix}.data-00000-of-00001"}
    assert values(python, "rl-coach", run) == values(python, "rl-coach", entry / "checkpoints") != []

    patch = "import tensorflow as tf\ntf.Variable(0, name='main_level/agent/main/patched/global_step')\n"
    commit(entry, {"preset.py": (entry / "preset.py").read_text() + patch})
    mismatch = cli("smoke", "-C", entry)
    assert mismatch.errors == {"weights-mismatch"}
    assert (
        "Missing from the checkpoint: main_level/agent/main/patched/global_step"
        in mismatch.finding("weights-mismatch")["message"]
    )


PLAIN = "import gymnasium, numpy as np, tensorflow as tf\nimport plain_tf, rlsubmit_eval\nrlsubmit_eval.install()\n"
SCRIPTS = {
    "saver": """
observations, logits = plain_tf.graph()
session = tf.compat.v1.Session()
tf.compat.v1.train.Saver().restore(session, tf.train.latest_checkpoint("checkpoints"))
act = lambda observation: int(np.argmax(session.run(logits, {observations: [observation]})))
""",
    "object": """
model = plain_tf.Model()
tf.train.Checkpoint(model=model).restore(tf.train.latest_checkpoint("checkpoints")).expect_partial()
rlsubmit_eval.verify(model)
act = lambda observation: int(np.argmax(observation[None] @ model.kernel))
""",
}
MISTAKES = {
    "saver": ("act =", "session.run(tf.compat.v1.global_variables_initializer())\nact =", "weights-mismatch"),
    "object": ("model=model", "net=model", "agent-not-restored"),
}


@pytest.mark.parametrize("kind", [pytest.param("saver", marks=matrix), "object"])
def test_plain_tensorflow(kind, tmp_path):
    python, entry = stack_image("tensorflow"), tmp_path / "entry"
    run = trained("plain_tf", python, "plain_tf.py", kind, "run") / "run"
    script = PLAIN + SCRIPTS[kind] + 'rlsubmit_eval.play(act, gymnasium.make("CartPole-v1"))\n'
    write(tmp_path, {"play.py": script, "plain_tf.py": (TRAINERS / "plain_tf.py").read_text()})
    drop = "Adam" if kind == "saver" else "OPTIMIZER_SLOT"
    result = packed(run, entry, "--entry", tmp_path / "play.py", pack_flags=("--drop", drop, "--min-return", 100))
    assert result.json["checkpoint"]["format"] == "tensorflow" and result.json["checkpoint"]["iteration"] == 200
    assert len(json.loads((entry / "checkpoints" / "rlsubmit-manifest.json").read_text())["dropped"]) == 2

    wrong, instead, rule = MISTAKES[kind]
    commit(entry, {"run.py": script.replace(wrong, instead)})
    assert cli("smoke", "-C", entry).errors == {rule}


@matrix
def test_a_saved_models_own_version_and_specs(tf_agents, tmp_path):
    entry, model = tmp_path / "entry", shutil.copytree(tf_agents[1] / "policy", tmp_path / "policy")
    graph, version = model / "saved_model.pb", known_stack("tf-agents").version("tensorflow")
    graph.write_bytes(graph.read_bytes().replace(version.encode(), b"2.4.10"))
    (model / "fingerprint.pb").unlink()
    passing("init", model, "-C", entry, "--challenge", "matrix", "--environment", "CartPole-v0")
    assert "2.4.10 in training" in passing("pack", model, "-C", entry).finding("version-drift")["message"]

    script = (
        "import gym, rlsubmit_eval as r\nenv = gym.make('CartPole-v0')\nenv.action_space = gym.spaces.Discrete(9)\n"
    )
    commit(entry, {"run.py": script + "r.play(r.load_policy(), env)\n"})
    assert "9 actions" in cli("smoke", "-C", entry).finding("spec-mismatch")["message"]
