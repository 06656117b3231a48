"""The commands on a training run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
    force: o.Force = False,
    output: o.Format = "text",
) -> None:
    """Write the evaluation checkpoint and its manifest into OUT."""
    from packager.commands import strip as command
    from packager.entry.stripping import StripOptions

    options = StripOptions(iteration, not no_slim, drop or ())
    execute("strip", run, output, lambda outcome: command.strip(outcome, run, out, options, o.guard_for(force)))


def record(
    run: o.Run,
    out: Annotated[Path, Argument(metavar="OUT", help="The file to write.", show_default=False)],
    python: o.Python = None,
    gin: o.Gin = None,
    gin_binding: o.GinBinding = None,
    create_agent: o.CreateAgent = None,
    policy: o.Policy = None,
    environment: o.Environment = None,
    evaluate: o.Evaluate = None,
    imports: o.Imports = None,
    directory: Annotated[Path | None, Option("-C", metavar="DIR", help="Take what init remembered there.")] = None,
    iteration: o.Iteration = None,
    seed: o.Seed = None,
    timeout: o.Timeout = None,
    force: o.Force = False,
    output: o.Format = "text",
) -> None:
    """Write how the agent plays in training, to pack it elsewhere."""
    from packager.commands import record as command
    from packager.entry.scaffold.request import EntryOptions
    from packager.settings import Flags

    options = EntryOptions(
        configuration_files=gin or (),
        bindings=gin_binding or (),
        python=python,
        create_agent=create_agent,
        policy=policy,
        environment=environment,
        imports=imports or (),
        evaluate=evaluate,
    )
    flags = Flags(seed=seed, timeout=timeout)
    execute(
        "record",
        run,
        output,
        lambda outcome: command.record(outcome, run, out, directory, options, iteration, flags, o.guard_for(force)),
    )
