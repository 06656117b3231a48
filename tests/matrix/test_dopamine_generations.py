"""Each agent of each generation is trained, packed in a container, and must act as the intact one does."""

import sys

import pytest

from tests.support.commands import passing
from tests.support.training import briefly_trained, stack_image

pytestmark = [pytest.mark.matrix, pytest.mark.container]

TF = ("dqn", "rainbow", "implicit_quantile")
JAX = ("jax_dqn", "jax_rainbow", "jax_quantile", "jax_implicit_quantile", "full_rainbow")
MATRIX = [
    *((version, agent, "pong") for version in ("1.0.5", "2.0.5", "3.0.1") for agent in TF),
    ("2.0.5", "dqn", "cartpole"),
    ("3.0.1", "dqn", "cartpole"),
    # The ALE builds that 4.0.9's Gym can use come without games.
    *(("4.0.9", agent, "catch") for agent in TF + JAX),
    ("4.0.9", "dqn", "cartpole"),
    ("4.0.9", "sac", "pendulum"),
    *(("4.1.2", agent, "pong") for agent in TF + JAX),
    ("4.1.2", "sac", "pendulum"),
    ("4.1.2", "ppo", "pendulum"),
    ("4.1.2", "own", "catch"),
]


@pytest.mark.parametrize(("version", "agent", "task"), MATRIX)
@pytest.mark.usefixtures("barely_trained")
def test_packed_agent_acts_as_the_intact_one(version, agent, task, tmp_path):
    trained = briefly_trained(version, agent, task, stack_image(f"dopamine-{version}", continuous=task == "pendulum"))
    entry, own = tmp_path / "entry", ["--create-agent", "own:create_agent"] * (agent == "own")

    assumed = passing("init", trained.run, "--gin", trained.gin, "-C", entry, "--challenge", "matrix", *own).json[
        "notes"
    ]
    assert f"Assumed dopamine-rl {version} " in assumed[0]
    reference = ["--python", sys.executable] * (version == "4.1.2")  # The tests' own interpreter has that generation.
    packed = passing("pack", trained.run, "-C", entry, "--engine", "docker", "--episodes", 2, *reference)
    assert ("behaviour-differs" in packed.unchecked) != bool(reference)
    assert packed.json["smoke"]["restored"] and len(packed.json["smoke"]["returns"]) >= 2
    assert packed.rules <= {"low-return", "better-iteration"}

    # Without an environment in hand, the policy must find its number of actions for itself.
    script = "import rlsubmit_eval as r; act = r.load_policy(); print(r.play(act, r.make_environment(), 5))"
    assert trained.python("-c", script, cwd=entry).endswith("]")

    intact = trained.actions("stock", trained.run / "checkpoints", tmp_path)
    assert intact["resumed"] == 2
    assert trained.actions("runtime", entry / "checkpoints", tmp_path, entry) == intact
    if (agent, task) in (("dqn", "pong"), ("jax_dqn", "pong")):
        sizes = {path.name: path.stat().st_size for path in (trained.run / "checkpoints").iterdir()}
        weights = (
            sizes["ckpt.1"]
            if agent == "jax_dqn"
            else sum(n for name, n in sizes.items() if "tf_ckpt-1." in name and "meta" not in name)
        )
        assert packed.json["checkpoint"]["kept_bytes"] <= (0.26 if agent == "jax_dqn" else 0.21) * weights
