"""The commands that build and run a commit."""

from pathlib import Path
from typing import Annotated

from typer import Option

from packager.cli import options as o
from packager.cli.terminal import execute
from packager.results.outcome import Outcome


def build(
    ref: o.Ref = "HEAD",
    directory: o.Directory = Path(),
    platform: o.Platform = None,
    build_network: o.BuildNetwork = None,
    output: o.Format = "text",
) -> None:
    """Build the evaluation image."""
    from packager.commands import build as command
    from packager.settings import Flags

    flags = Flags(platform=platform, build_network=build_network)
    execute("build", directory, output, lambda outcome: command.build(outcome, directory, ref, flags))


def smoke(
    ref: o.Ref = "HEAD",
    directory: o.Directory = Path(),
    profile: o.Profile = None,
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
    report: o.Report = None,
    output: o.Format = "text",
) -> None:
    """Prove that the trained agent plays, in the image and the cap."""
    from packager.commands import smoke as command
    from packager.settings import Flags

    flags = Flags(
        profile=profile,
        engine=engine,
        memory=memory,
        timeout=timeout,
        episodes=episodes,
        seed=seed,
        min_return=min_return,
        cpus=cpus,
        gpus=gpus,
        platform=platform,
        build_network=build_network,
    )

    def work(outcome: Outcome) -> None:
        command.smoke(outcome, directory, ref, flags, clip=bool(report))

    execute("smoke", directory, output, work, strict=strict, page=report)


def run(
    ref: o.Ref = "HEAD",
    directory: o.Directory = Path(),
    shell: Annotated[bool, Option("--shell", help="Open a shell in the container instead.")] = False,
    profile: o.Profile = None,
    episodes: o.Episodes = None,
    engine: o.Engine = None,
    memory: o.Memory = None,
    timeout: o.Timeout = None,
    seed: o.Seed = None,
    min_return: o.MinReturn = None,
    cpus: o.Cpus = None,
    gpus: o.Gpus = None,
    platform: o.Platform = None,
    build_network: o.BuildNetwork = None,
    report: o.Report = None,
    output: o.Format = "text",
) -> None:
    """Play episodes in the container, with live returns and memory."""
    from packager.commands import run as command
    from packager.settings import Flags

    flags = Flags(
        profile=profile,
        engine=engine,
        memory=memory,
        timeout=timeout,
        episodes=episodes,
        seed=seed,
        min_return=min_return,
        cpus=cpus,
        gpus=gpus,
        platform=platform,
        build_network=build_network,
    )

    def work(outcome: Outcome) -> None:
        if shell:
            command.shell(outcome, directory, ref, flags)
        else:
            command.run(outcome, directory, ref, flags, clip=bool(report))

    execute("run", directory, output, work, page=report)
