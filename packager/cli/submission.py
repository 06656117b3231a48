"""The commands that take a run into a repository."""

from pathlib import Path
from typing import Annotated

from typer import Option

from packager.cli import options as o
from packager.cli.terminal import execute


def init(
    run: o.OptionalRun = None,
    directory: o.Directory = Path(),
    gin: Annotated[list[Path] | None, Option(metavar="FILE", help="A gin file of the run. Repeatable.")] = None,
    gin_binding: Annotated[list[str] | None, Option(metavar="TEXT", help="A gin binding. Repeatable.")] = None,
    python: Annotated[str | None, Option(metavar="PATH", help="The training interpreter, to pin its versions.")] = None,
    dopamine: Annotated[str | None, Option(metavar="VERSION", help="Use this generation's pins.")] = None,
    create_agent: Annotated[str | None, Option(metavar="MODULE:FUNCTION", help="Builds your own agent.")] = None,
    entry: Annotated[Path | None, Option(metavar="FILE", help="Your own script, copied as run.py.")] = None,
    preset: Annotated[Path | None, Option(metavar="FILE", help="The RL Coach preset.")] = None,
    environment: Annotated[str | None, Option(metavar="NAME", help="The Gym environment for a SavedModel.")] = None,
    challenge: Annotated[str | None, Option(metavar="ID", help="The challenge_id for aicrowd.json.")] = None,
    gpu: Annotated[bool, Option("--gpu", help="Pin GPU packages.")] = False,
    profile: o.Profile = None,
    ci: Annotated[str | None, Option(metavar="github|gitlab", help="Write a CI job that runs check.")] = None,
    ci_source: Annotated[str | None, Option(metavar="URL", help="What that job installs rlsubmit from.")] = None,
    hook: Annotated[bool, Option("--hook", help="Check submission tags before each push.")] = False,
    output: o.Format = "text",
) -> None:
    """Make a submission repository, or adopt one."""
    from packager.commands import init as command
    from packager.scaffold.request import EntryOptions

    files = EntryOptions(
        gin_files=gin or (),
        gin_bindings=gin_binding or (),
        python=python,
        pins=dopamine and f"dopamine-{dopamine}",
        create_agent=create_agent,
        script=entry,
        preset=preset,
        environment=environment,
        challenge=challenge,
        gpu=gpu,
    )
    options = command.InitOptions(files, {"profile": profile}, ci, ci_source, hook)
    execute("init", directory, output, lambda outcome: command.init(outcome, run, directory, options))


def pack(
    run: o.Run,
    directory: o.Directory = Path(),
    iteration: o.Iteration = None,
    no_slim: o.NoSlim = False,
    drop: o.Drop = None,
    into: Annotated[str | None, Option(metavar="FOLDER", help="Which of an ensemble's checkpoints to fill.")] = None,
    tag: Annotated[str | None, Option(metavar="NAME", help="Default: the next free submission-vN.")] = None,
    everything: Annotated[bool, Option("--all", help="Commit untracked files too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Test, but neither commit nor tag.")] = False,
    push: Annotated[bool, Option("--push", help="Push the tag after a pass.")] = False,
    remote: o.Remote = None,
    profile: o.Profile = None,
    strict: o.Strict = False,
    engine: o.Engine = None,
    memory: o.Memory = None,
    timeout: o.Timeout = None,
    episodes: o.Episodes = None,
    min_return: o.MinReturn = None,
    cpus: o.Cpus = None,
    gpus: o.Gpus = None,
    platform: o.Platform = None,
    build_network: o.BuildNetwork = None,
    report: o.Report = None,
    output: o.Format = "text",
) -> None:
    """Strip, commit, check, build and smoke-test; tag only on a pass."""
    from packager.commands import pack as command
    from packager.settings import Flags
    from packager.submission.stripping import StripOptions
    from packager.targets.model import Destination

    flags = Flags(
        profile=profile,
        engine=engine,
        memory=memory,
        timeout=timeout,
        episodes=episodes,
        min_return=min_return,
        cpus=cpus,
        gpus=gpus,
        platform=platform,
        build_network=build_network,
    )
    strip = StripOptions(iteration, not no_slim, drop or ())
    destination = Destination(tag, push, remote)
    options = command.PackOptions(strip, flags, destination, into, everything, dry_run, clip=bool(report))
    execute(
        "pack",
        directory,
        output,
        lambda outcome: command.pack(outcome, run, directory, options),
        strict=strict,
        page=report,
    )
