"""`--evaluate`: scripts as entrants write them, each beside a sound entry, and the slips that only they show."""

import sys

import numpy as np
import pytest

from tests.support.commands import cli, fingerprint, passing, rows, text, write
from tests.support.project import GREEDY, KERNEL, make_numpy_project, pack, policy_with

pytestmark = pytest.mark.container

START = """import argparse, os, time
import gymnasium, numpy as np
from game import Game

parser = argparse.ArgumentParser()
parser.add_argument("--model", default="run/model.npz")
parser.add_argument("--eval", action="store_true")
options = parser.parse_args()
kernel = np.load(options.model)["kernel"]

def episode(env, choose=lambda observation: int(np.argmax(observation @ kernel))):
    observation, done = env.reset()[0], False
    while not done:
        observation, _, terminated, truncated, _ = env.step(choose(observation))
        done = terminated or truncated
"""
PLAIN = "for _ in range(40):\n    episode(Game())\n"
VECTOR = """
if __name__ == "__main__":
    env = gymnasium.vector.{}VectorEnv([Game] * 3)
    observations = env.reset(seed=5)[0]
    for _ in range(1000):
        observations = env.step(np.argmax(observations @ kernel, 1))[0]
"""
SAMPLING = "lambda observation: int(np.argmax({} * observation @ kernel + np.random.gumbel(size=2)))"
COMMAND = "python eval.py --model {checkpoint}"
SCRIPTS = {
    "a plain loop": PLAIN,
    "one short episode": "episode(Game())\n",
    "a vector": VECTOR.format("Sync"),
    "a vector in children": VECTOR.format("Async"),
    "one that renders, pauses and never ends": """
class Shown(Game):
    def render(self):
        raise RuntimeError("no display")
env = Shown()
while True:
    episode(env, lambda observation: env.render() or time.sleep(1) or int(np.argmax(observation @ kernel)))
    input("Again?")
""",
    "a training script with a flag": """
if not options.eval:
    np.savez(options.model, kernel=0 * kernel)
os.makedirs("videos"), open("eval.py", "w").close(), np.savez(options.model, kernel=kernel + 0)
"""
    + PLAIN,
    "one that explores a little": """
for _ in range(40):
    episode(Game(), lambda o: np.random.randint(2) if np.random.rand() < 0.05 else int(np.argmax(o @ kernel)))
""",
}


def project(folder, script, body=GREEDY, command=COMMAND, **options):
    files = {"eval.py": START + script, **options.pop("files", {})}
    return make_numpy_project(folder, body, "--python", sys.executable, "--evaluate", command, files=files, **options)


def choices_row(result):
    return next(step["figure"] for step in result.json["steps"] if step["name"] == "choices")


@pytest.mark.parametrize("script", rows(SCRIPTS, "a training script with a flag"))
def test_a_script_is_the_reference(script, tmp_path):
    project(tmp_path, script, command=COMMAND + " --eval")
    before = fingerprint(tmp_path, skip=["entry"])
    result = pack(tmp_path, "--strict")
    assert result.code == 0 and "as in training" in choices_row(result), result
    assert result.json["reference"]["source"] == "evaluation" and result.json["reference"]["steps"] >= 300
    assert fingerprint(tmp_path, skip=["entry"]) == before


SLIPS = {
    "observations are clipped": "return lambda observation: int(np.argmax(observation.clip(-0.8, 0.8) @ kernel))",
    "a bias": "return lambda observation: int(np.argmax(observation @ kernel + [0.15, 0]))",
    "it samples": f"return {SAMPLING.format(12)}",
}


@pytest.mark.parametrize("body", rows(SLIPS, "a bias"))
def test_a_slip_in_load_that_costs_little(body, tmp_path):
    project(tmp_path, PLAIN, body)
    result = pack(tmp_path)
    assert result.errors == {"behaviour-differs"} and np.mean(result.json["smoke"]["returns"]) > 25, result


@pytest.mark.matrix
def test_her_wrapper_may_be_in_the_entrys_act(tmp_path):
    script = "for _ in range(40):\n    episode(gymnasium.wrappers.TransformObservation(Game(), np.sin, None))\n"
    project(tmp_path, script, GREEDY.replace("observation @", "np.sin(observation) @"))
    assert pack(tmp_path, "--strict").code == 0
    write(tmp_path, {"mine.py": policy_with(GREEDY)})
    assert pack(tmp_path).errors == {"behaviour-differs"}


@pytest.mark.matrix
def test_a_script_that_samples(tmp_path):
    project(
        tmp_path, f"for _ in range(40):\n    episode(Game(), {SAMPLING.format(2)})\n", f"return {SAMPLING.format(2)}"
    )
    assert pack(tmp_path, "--strict").code == 0
    write(tmp_path, {"mine.py": policy_with(GREEDY)})
    result = pack(tmp_path)
    assert result.code == 0 and "takes the likeliest" in result.finding("behaviour-differs")["message"]
    write(tmp_path, {"mine.py": policy_with(GREEDY.replace("@ kernel", "@ kernel + [1.5, 0]"))})
    assert pack(tmp_path).errors == {"behaviour-differs"}


@pytest.mark.parametrize(
    ("script", "command", "words"),
    [
        (PLAIN, "python eval.py --model best.npz", "opened best.npz, and not the chosen weights"),
        ("import unity_binary", COMMAND, "unity_binary"),
        ("", COMMAND, "took no step"),
        ("import mine\nepisode(Game(), mine.load('run'))", COMMAND, "calls mine:load"),
    ],
)
@pytest.mark.matrix
def test_a_script_that_shows_nothing_stops_pack(script, command, words, tmp_path):
    np.savez(tmp_path / "best.npz", kernel=2 * KERNEL)
    entry = project(tmp_path, PLAIN, command=COMMAND)
    write(tmp_path, {"eval.py": START + script})
    cli("init", "run", "-C", entry, "--evaluate", command)
    result = pack(tmp_path)
    assert result.code == 2 and words in result.json["error"]["message"], result


def test_without_it_nothing_is_said_to_be_as_in_training(tmp_path):
    entry = make_numpy_project(tmp_path, GREEDY, "--python", sys.executable, files={"eval.py": START + PLAIN})
    result = pack(tmp_path)
    assert result.code == 0 and "as in training" not in result.out and "loaded and fed rightly" in result.unchecked
    assert "--evaluate 'python eval.py --eval --model {checkpoint}'" in text("init", "run", "-C", entry).out


@pytest.mark.matrix
def test_a_recorded_file_holds_it(tmp_path):
    entry = project(tmp_path, PLAIN, SLIPS["a bias"])
    passing("record", "run", "ref", "--python", sys.executable, "--evaluate", COMMAND, "-C", entry)
    assert pack(tmp_path, "--reference", "ref").errors == {"behaviour-differs"}


@pytest.mark.parametrize("command", ["cd src && python eval.py", "python eval.py {model}", 'python "eval.py'])
def test_a_command_that_cannot_be_read(command, run):
    result = cli("init", run, "-C", "entry", "--evaluate", command, "--python", sys.executable)
    assert result.code == 2 and "--evaluate" in result.json["error"]["message"]
