"""Real gigabytes: needs 12 GB of free memory and 20 GB of disk."""

import os
import shutil

from benchmarks.evaluation import HOLD, smoke, tiny_entry
from benchmarks.process import RLSUBMIT, compare, ratio
from packager.text.sizes import format_size
from tests.support.commands import commit, passing
from tests.support.training import learned_cartpole


def write_noise(path, size):
    block = os.urandom(10**7)
    with path.open("wb") as file:
        file.writelines([block] * (size // len(block)))


def flat(figure, large, small):
    measured = f"{large} ({ratio(large.peak, small.peak)} the memory)"
    return figure, measured, f"without it: {small}", "flat memory", large.peak <= 1.25 * small.peak


def measure(scratch):
    entry = tiny_entry(scratch)
    for gigabytes, errors in ((9, set()), (11, {"out-of-memory"})):
        result = smoke(entry, HOLD.format(gigabytes * 10**9))
        peak = format_size(result.json["smoke"]["peak_memory_bytes"])
        measured = f"exit {result.code}, {', '.join(result.rules)}, peak {peak}"
        yield (
            f"An agent that holds {gigabytes} GB",
            measured,
            "the 10 GB cap",
            "fails" if errors else "passes",
            result.errors == errors,
        )

    trained = learned_cartpole("tf")
    runs = [shutil.copytree(trained.run, scratch / name) for name in ("small", "large")]
    write_noise(max((runs[1] / "checkpoints").glob("$store$_observation_*")), 4_600_000_000)
    for run in runs:
        passing("init", run, "--gin", trained.gin, "-C", run)
    small, large = compare(*([RLSUBMIT, "pack", run, "-C", run, "--engine", "docker", "--all"] for run in runs), runs=2)
    yield flat("`pack` inside a run with a 4.6 GB replay store", large, small)
    shutil.rmtree(runs[1])

    other = shutil.copytree(entry, scratch / "other")
    write_noise(other / "checkpoints" / "large.bin", 4_400_000_000)
    commit(other)
    assert passing("check", "-C", other).rules == {"over-4gib"}
    small, large = compare([RLSUBMIT, "check", "-C", entry], [RLSUBMIT, "check", "-C", other], runs=2)
    yield flat("`check` with an LFS object of 4.4 GB", large, small)
