"""The commands on a training run."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from packager.cli import options as o
from packager.cli.terminal import execute


def inspect(run: o.Run, output: o.Format = "text") -> None:
    """Show a run's format, iterations, returns and sizes."""
    from packager.commands import inspect as command

    execute("inspect", run, output, lambda outcome: command.inspect(outcome, run))


def strip(
    run: o.Run,
    out: Annotated[Path, Argument(metavar="OUT", help="A new folder, or one that strip wrote.", show_default=False)],
    iteration: o.Iteration = None,
    no_slim: o.NoSlim = False,
    drop: o.Drop = None,
    output: o.Format = "text",
) -> None:
    """Write the evaluation checkpoint and its manifest into OUT."""
    from packager.commands import strip as command
    from packager.submission.stripping import StripOptions

    options = StripOptions(iteration, not no_slim, drop or ())
    execute("strip", run, output, lambda outcome: command.strip(outcome, run, out, options))
