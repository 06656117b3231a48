import sys

from benchmarks.process import RLSUBMIT, compare, ratio


def measure(scratch):
    commands = [sys.executable, "-c", "import typer, rich"], [RLSUBMIT, "--version"], [RLSUBMIT, "--help"]
    baseline, *costs = compare(*commands, runs=21)
    for flag, cost in zip(("--version", "--help"), costs, strict=True):
        yield (
            f"`rlsubmit {flag}`",
            f"{cost.seconds * 1000:.0f} ms ({ratio(cost.seconds, baseline.seconds)})",
            f"importing typer and rich: {baseline.seconds * 1000:.0f} ms",
            "2x",
            cost.seconds <= 2 * baseline.seconds,
        )
