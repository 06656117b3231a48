"""The commands on this machine."""

from pathlib import Path
from typing import Annotated

from typer import Option

from packager.cli import options as o
from packager.cli.terminal import confirmation, execute
from packager.results.outcome import Outcome


def doctor(
    directory: o.Directory = Path(),
    allow_unprotected: Annotated[
        bool, Option("--allow-unprotected", help="From now on, run your code even where it could change your files.")
    ] = False,
    output: o.Format = "text",
) -> None:
    """Say what this machine has and lacks, and how to get it."""
    from packager.commands.doctor import doctor as examine

    execute("doctor", directory, output, lambda outcome: examine(outcome, directory, accept_risk=allow_unprotected))


def clean(
    everything: Annotated[bool, Option("--all", help="The newest ones and the logs too.")] = False,
    yes: o.Yes = False,
    output: o.Format = "text",
) -> None:
    """List rlsubmit's own images and caches, and remove the old ones."""
    from packager.commands import clean as command

    def work(outcome: Outcome) -> None:
        command.clean(outcome, everything=everything, confirm=confirmation(outcome, yes=yes))

    execute("clean", "", output, work)
