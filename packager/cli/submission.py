"""The commands that take a run into a repository."""

from pathlib import Path
from typing import Annotated

from typer import Option

from packager.cli import options as o
from packager.cli.terminal import execute


def init(
    run: o.OptionalRun = None,
    directory: o.Directory = Path(),
    gin: o.Gin = None,
    gin_binding: o.GinBinding = None,
    python: o.Python = None,
    dopamine: Annotated[str | None, Option(metavar="VERSION", help="Use this generation's pins.")] = None,
    create_agent: o.CreateAgent = None,
    entry: Annotated[Path | None, Option(metavar="FILE", help="Your own script, copied as run.py.")] = None,
    preset: Annotated[Path | None, Option(metavar="FILE", help="The RL Coach preset.")] = None,
    policy: o.Policy = None,
    environment: o.Environment = None,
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
        policy=policy,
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
    python: o.Python = None,
    reference: Annotated[Path | None, Option(metavar="FILE", help="Compare with what `rlsubmit record` wrote.")] = None,
    no_reference: Annotated[bool, Option("--no-reference", help="Do not compare with the training side.")] = False,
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
    """Strip, commit, check, build and smoke-test; tag only on a pass."""
    from packager.commands import pack as command
    from packager.settings import Flags
    from packager.submission.reference import ReferenceOptions
    from packager.submission.stripping import StripOptions
    from packager.targets.model import Destination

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
    strip = StripOptions(iteration, not no_slim, drop or ())
    destination = Destination(tag, push, remote)
    compared = ReferenceOptions(python, reference, no_reference)
    options = command.PackOptions(strip, flags, destination, compared, into, everything, dry_run, clip=bool(report))
    execute(
        "pack",
        directory,
        output,
        lambda outcome: command.pack(outcome, run, directory, options),
        strict=strict,
        page=report,
    )
