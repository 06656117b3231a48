import os
import shutil
import sys

from benchmarks.process import RLSUBMIT, compare, ratio
from packager.text.sizes import format_size
from tests.support import TRAINERS
from tests.support.commands import passing, write
from tests.support.gin_files import gin_file
from tests.support.training import Interpreter, briefly_trained, cached

TENFOLD = """
import sys, tensorflow as tf
reader = tf.train.load_checkpoint(sys.argv[1])
names = list(reader.get_variable_to_shape_map())
tensors = [tf.stack([reader.get_tensor(name)] * 10) for name in names]
tf.raw_ops.SaveV2(prefix=sys.argv[1], tensor_names=names, shape_and_slices=[""] * len(names), tensors=tensors)
"""


def pong(agent):
    return briefly_trained("4.1.2", agent, "pong", Interpreter())


def measure(scratch):
    def strip(run):
        return [RLSUBMIT, "strip", run, scratch / "out"]

    importing = [sys.executable, "-c", "import dopamine.discrete_domains.run_experiment"]
    tf_run, jax_run = pong("dqn").run, pong("jax_dqn").run
    baseline, tf_cost, jax_cost = compare(importing, strip(tf_run), strip(jax_run), runs=5)
    for name, run, cost, files, target in (
        ("TensorFlow", tf_run, tf_cost, "tf_ckpt-1.[di]*", 0.21),
        ("JAX", jax_run, jax_cost, "ckpt.1", 0.26),
    ):
        yield (
            f"`strip`, Atari DQN, {name}",
            f"{cost} ({ratio(cost.seconds, baseline.seconds)})",
            f"importing Dopamine's runner: {baseline.seconds:.2f} s",
            "0.2x, 250 MB",
            cost.seconds <= 0.2 * baseline.seconds and cost.peak < 250e6,
        )
        passing("strip", run, scratch / "out")
        kept = sum(path.stat().st_size for path in (scratch / "out").iterdir())
        weights = sum(path.stat().st_size for path in (run / "checkpoints").glob(files))
        measured = f"{format_size(kept)} ({ratio(kept, weights)})"
        yield (
            "Size of that checkpoint",
            measured,
            f"its weights files: {format_size(weights)}",
            f"{target}x",
            kept <= target * weights,
        )

    runs = [shutil.copytree(tf_run, scratch / name) for name in ("5MB", "5GB", "tenfold")]
    for run, size in zip(runs, (5 * 10**6, 5 * 10**9), strict=False):
        with (run / "checkpoints" / "$store$_observation_ckpt.1.gz").open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, size)
    Interpreter()("-c", TENFOLD, runs[2] / "checkpoints" / "tf_ckpt-1", cwd=scratch)
    small, large, tenfold = compare(*map(strip, runs))
    measured = f"{large.seconds:.2f} s ({ratio(large.seconds, small.seconds)})"
    yield (
        "`strip` with 5 GB of replay",
        measured,
        f"with 5 MB: {small.seconds:.2f} s",
        "within 10%",
        large.seconds <= 1.1 * small.seconds,
    )
    measured = f"{format_size(tenfold.peak)} ({ratio(tenfold.peak, small.peak)})"
    yield (
        "`strip`'s memory, ten times the TensorFlow weights",
        measured,
        format_size(small.peak),
        "within 10%",
        tenfold.peak <= 1.1 * small.peak,
    )
    yield _restore(scratch)


def _restore(scratch):
    gin = (
        gin_file("4.1.2", "dqn", "pong").replace("capacity = 1000", "capacity = 1000000")
        + "Runner.num_iterations = 1\n"
    )

    def train(folder):
        write(folder, {"agent.gin": gin})
        Interpreter()("-m", "dopamine.discrete_domains.train", "--base_dir=run", "--gin_files=agent.gin", cwd=folder)

    folder, entry = cached("pong-million", gin, train), scratch / "entry"
    passing("init", folder / "run", "--gin", folder / "agent.gin", "-C", entry)
    passing("strip", folder / "run", entry / "checkpoints")
    play = [sys.executable, TRAINERS / "actions.py"]
    commands = (
        [*play, "stock", folder / "run", "dqn", "config/agent.gin"],
        [*play, "runtime", entry, "dqn", "config/agent.gin"],
    )
    intact, packed = compare(*commands, runs=1, cwd=entry)
    return (
        "Peak of the packed Atari agent, replay capacity 1M",
        f"{format_size(packed.peak)} ({ratio(packed.peak, intact.peak)})",
        f"the intact restore: {format_size(intact.peak)}",
        "0.15x",
        packed.peak <= 0.15 * intact.peak,
    )
