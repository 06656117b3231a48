"""The command for an organiser."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from packager.cli import options as o
from packager.cli.terminal import execute


def score(
    context: Context,
    entries: Annotated[list[str], Argument(metavar="ENTRY...", help="Folders, git URLs or archives.")],
    settings: Annotated[Path, Option(metavar="FILE", help="The contest: its environment, seeds and limits.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the leaderboard, the logs and the stored results.")],
    repos: Annotated[bool, Option("--repos", help="The entries follow, as in --repos entries/*")] = False,
    ref: Annotated[str | None, Option(metavar="REF", help="Default: each one's newest submission tag.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", min=1, help="Entries at once, as far as memory allows.")] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers play.")] = None,
    engine: Annotated[str | None, Option(metavar="docker|local", help="local runs their code unconfined.")] = None,
    profile: o.Profile = None,
    build_network: o.BuildNetwork = None,
    wheels: o.Wheels = None,
    force: o.Force = False,
    output: o.Format = "text",
) -> None:
    """Rank a field of entries in an organiser's own environment."""
    from packager.commands import score as command

    options = command.ScoreOptions(settings, out, ref, jobs, cluster, o.flags_in(context), force)
    execute("score", out, output, lambda outcome: command.score(outcome, entries, options))
