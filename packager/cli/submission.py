"""The commands that take a run into a repository."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from packager.cli import options as o
from packager.cli.terminal import execute


def init(
    run: o.OptionalRun = None,
    directory: o.Directory = Path(),
    gin: o.Gin = None,
    gin_binding: o.GinBinding = None,
    python: o.Python = None,
    dopamine: Annotated[
        str | None, Option(metavar="VERSION", help="Pin the packages of this Dopamine version.")
    ] = None,
    create_agent: o.CreateAgent = None,
    entry: Annotated[Path | None, Option(metavar="FILE", help="Your own script, copied as run.py.")] = None,
    preset: Annotated[Path | None, Option(metavar="FILE", help="The RL Coach preset.")] = None,
    policy: o.Policy = None,
    environment: o.Environment = None,
    evaluate: o.Evaluate = None,
    imports: o.Imports = None,
    include: Annotated[list[Path] | None, Option(metavar="PATH", help="A file or folder to carry. Repeatable.")] = None,
    kit_command: Annotated[
        str | None, Option("--command", metavar="TEXT", help="Starts a kit's own evaluation, if it has no run.sh.")
    ] = None,
    stand_in: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A module that only the smoke test imports. Repeatable.")
    ] = None,
    function: o.Function = None,
    vendor: Annotated[
        list[str] | None, Option(metavar="NAME", help="A package for Kaggle's archive. Repeatable.")
    ] = None,
    lean: o.Lean = None,
    shrink: o.Shrink = None,
    network: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="Builds the torch module that --lean exports.")
    ] = None,
    frame_stack: Annotated[int | None, Option(metavar="N", min=1, help="VecFrameStack's n_stack, if any.")] = None,
    wheels: o.Wheels = None,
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
    from packager.entry.scaffold.request import EntryOptions

    files = EntryOptions(
        configuration_files=gin or (),
        bindings=gin_binding or (),
        python=python,
        pins=dopamine and f"dopamine-{dopamine}",
        create_agent=create_agent,
        script=entry,
        preset=preset,
        environment=environment,
        challenge=challenge,
        gpu=gpu,
        policy=policy,
        imports=imports or (),
        includes=include or (),
        stand_ins=stand_in or (),
        command=kit_command,
        frame_stack=frame_stack,
        network=network,
        lean=lean,
        shrink=shrink,
        function=function,
        vendor=vendor or (),
        evaluate=evaluate,
    )
    options = command.InitOptions(files, {"profile": profile, "wheels": wheels}, ci, ci_source, hook)
    execute("init", directory, output, lambda outcome: command.init(outcome, run, directory, options))


def pack(
    context: Context,
    run: o.Run,
    directory: o.Directory = Path(),
    iteration: o.Iteration = None,
    no_slim: o.NoSlim = False,
    drop: o.Drop = None,
    into: Annotated[str | None, Option(metavar="FOLDER", help="Which of an ensemble's checkpoints to fill.")] = None,
    tag: Annotated[str | None, Option(metavar="NAME", help="Default: the next free submission-vN.")] = None,
    everything: Annotated[bool, Option("--all", help="Commit untracked files too.")] = False,
    archive: Annotated[Path | None, Option(metavar="FILE", help="Where the archive goes. Default: the entry.")] = None,
    opponent: o.Opponent = None,
    seats: o.Seats = None,
    max_steps: o.MaxSteps = None,
    configuration: o.Configuration = None,
    lean: o.Lean = None,
    shrink: o.Shrink = None,
    keep_copy: Annotated[
        list[str] | None, Option(metavar="FILE", help="Ship the entry's version of a stale copy. Repeatable.")
    ] = None,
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
    wheels: o.Wheels = None,
    report: o.Report = None,
    force: o.Force = False,
    output: o.Format = "text",
) -> None:
    """Strip, commit, check, build and smoke-test; tag only on a pass."""
    from packager.commands import pack as command
    from packager.entry.reference.step import ReferenceOptions
    from packager.entry.stripping import StripOptions
    from packager.targets.model import Destination
    from packager.targets.preparing import CandidateOptions

    flags = o.flags_in(context)
    strip = StripOptions(iteration, not no_slim, drop or ())
    destination = Destination(tag, push, remote, archive, o.guard_for(force, run))
    compared = ReferenceOptions(python, reference, no_reference)
    candidate = CandidateOptions(strip, compared, into, everything, keep_copy or ())
    options = command.PackOptions(candidate, flags, destination, dry_run, clip=bool(report))
    execute(
        "pack",
        directory,
        output,
        lambda outcome: command.pack(outcome, run, directory, options),
        strict=strict,
        page=report,
        guard=destination.guard,
    )


def export(
    context: Context,
    run: o.Run,
    out: Annotated[Path, Argument(metavar="OUT.onnx", help="The file to write.", show_default=False)],
    directory: o.Directory = Path(),
    iteration: o.Iteration = None,
    engine: o.Engine = None,
    memory: o.Memory = None,
    timeout: o.Timeout = None,
    platform: o.Platform = None,
    build_network: o.BuildNetwork = None,
    wheels: o.Wheels = None,
    force: o.Force = False,
    output: o.Format = "text",
) -> None:
    """Write the policy as one ONNX file, proved equal to the original."""
    from packager.commands import export as command

    flags = o.flags_in(context)
    execute(
        "export",
        directory,
        output,
        lambda outcome: command.export(outcome, run, out, directory, iteration, flags, o.guard_for(force)),
    )
