"""The commands that build and run a commit."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from packager.cli import options as o
from packager.cli.terminal import execute
from packager.results.errors import UsageError
from packager.results.outcome import Outcome


def build(
    context: Context,
    ref: o.Ref = "HEAD",
    directory: o.Directory = Path(),
    platform: o.Platform = None,
    build_network: o.BuildNetwork = None,
    wheels: o.Wheels = None,
    output: o.Format = "text",
) -> None:
    """Build the evaluation image."""
    from packager.commands import build as command

    flags = o.flags_in(context)
    execute("build", directory, output, lambda outcome: command.build(outcome, directory, ref, flags))


def smoke(
    context: Context,
    ref: o.Ref = "HEAD",
    directory: o.Directory = Path(),
    profile: o.Profile = None,
    environment: Annotated[str | None, Option(metavar="GAME", help="For an archive: Kaggle's game.")] = None,
    opponent: o.Opponent = None,
    seats: o.Seats = None,
    max_steps: o.MaxSteps = None,
    configuration: o.Configuration = None,
    episode: Annotated[
        Path | None, Option(metavar="REPLAY.json", help="For Kaggle: answer a recorded episode, in place of playing.")
    ] = None,
    replays: o.Replays = None,
    function: o.Function = None,
    ingestion: Annotated[
        str | None, Option("--command", metavar="TEXT", help="For a zip: the ingestion program.")
    ] = None,
    package: Annotated[
        list[str] | None, Option(metavar="NAME", help="For an archive: one that the platform has. Repeatable.")
    ] = None,
    image: Annotated[
        str | None, Option(metavar="NAME", help="For an archive: the image that the platform has.")
    ] = None,
    settings: o.SettingsFile = None,
    strict: o.Strict = False,
    engine: o.Engine = None,
    memory: o.Memory = None,
    timeout: o.Timeout = None,
    episodes: o.Episodes = None,
    seed: o.Seed = None,
    min_return: o.MinReturn = None,
    cpus: o.Cpus = None,
    gpus: o.Gpus = None,
    platform: o.Platform = None,
    build_network: o.BuildNetwork = None,
    wheels: o.Wheels = None,
    report: o.Report = None,
    force: o.Force = False,
    output: o.Format = "text",
) -> None:
    """Prove that the trained agent plays: of a commit, or an archive."""
    from packager.commands import archive
    from packager.commands import smoke as command

    flags = o.flags_in(context)

    is_file = o.names_a_file(ref, directory)

    def work(outcome: Outcome) -> None:
        options = archive.FileOptions(flags, settings, environment, function, ingestion, package, image)
        if is_file:
            archive.smoke(outcome, Path(ref), options, episode)
        elif options != archive.FileOptions(flags):
            message = "--environment, --function, --command, --package, --image and --settings are for an archive."
            raise UsageError(message, "A commit has them in its rlsubmit.toml.")
        else:
            command.smoke(outcome, directory, ref, flags, clip=bool(report), episode=episode)

    execute(
        "smoke",
        ref if is_file else directory,
        output,
        work,
        strict=strict,
        page=report,
        replays=replays,
        guard=o.guard_for(force),
    )


def run(
    context: Context,
    ref: o.Ref = "HEAD",
    directory: o.Directory = Path(),
    shell: Annotated[bool, Option("--shell", help="Open a shell in the container instead.")] = False,
    profile: o.Profile = None,
    episodes: o.Episodes = None,
    opponent: o.Opponent = None,
    seats: o.Seats = None,
    max_steps: o.MaxSteps = None,
    configuration: o.Configuration = None,
    replays: o.Replays = None,
    engine: o.Engine = None,
    memory: o.Memory = None,
    timeout: o.Timeout = None,
    seed: o.Seed = None,
    min_return: o.MinReturn = None,
    cpus: o.Cpus = None,
    gpus: o.Gpus = None,
    platform: o.Platform = None,
    build_network: o.BuildNetwork = None,
    wheels: o.Wheels = None,
    report: o.Report = None,
    force: o.Force = False,
    output: o.Format = "text",
) -> None:
    """Play episodes in the container, with live returns and memory."""
    from packager.commands import run as command

    flags = o.flags_in(context)

    def work(outcome: Outcome) -> None:
        if shell:
            command.shell(outcome, directory, ref, flags)
        else:
            command.run(outcome, directory, ref, flags, clip=bool(report))

    execute("run", directory, output, work, page=report, replays=replays, guard=o.guard_for(force))


_PLAYERS = "Refs, runs, or iterations as RUN@N. For matches, also archives, main.py files, folders and built-in agents."


def compare(
    context: Context,
    names: Annotated[list[str], Argument(metavar="A B...", help=_PLAYERS)],
    directory: o.Directory = Path(),
    environment: Annotated[
        str | None, Option(metavar="GAME", help="Play matches in this game of Kaggle's or PettingZoo's.")
    ] = None,
    games: Annotated[int | None, Option(metavar="N", min=2, help="The most games. Default: until it knows.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", min=1, help="Games at once. Default: one for two cores.")] = None,
    package: Annotated[list[str] | None, Option(metavar="NAME", help="Install this too. Repeatable.")] = None,
    iteration: Annotated[list[str] | None, Option(metavar="N|latest|best", help="Of each run. Repeatable.")] = None,
    episodes: Annotated[str | None, Option(metavar="N", help="Episodes for each. Default: 20.")] = None,
    seed: o.Seed = None,
    seats: o.Seats = None,
    max_steps: o.MaxSteps = None,
    configuration: o.Configuration = None,
    replays: o.Replays = None,
    profile: o.Profile = None,
    engine: o.Engine = None,
    memory: o.Memory = None,
    timeout: o.Timeout = None,
    cpus: o.Cpus = None,
    gpus: o.Gpus = None,
    platform: o.Platform = None,
    build_network: o.BuildNetwork = None,
    wheels: o.Wheels = None,
    report: o.Report = None,
    force: o.Force = False,
    output: o.Format = "text",
) -> None:
    """Find the best of some versions, by their returns or in matches."""
    from packager.commands import compare as command

    options = command.CompareOptions(o.flags_in(context), iteration or (), environment, package or (), games, jobs)
    execute(
        "compare",
        directory,
        output,
        lambda outcome: command.compare(outcome, directory, names, options),
        page=report,
        replays=replays,
        guard=o.guard_for(force),
    )
