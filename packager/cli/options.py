"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from packager.settings import Flags
    from packager.system.guard import Guard

_RUN = "The folder that training wrote to, such as Dopamine's base_dir, or one checkpoint file."
Run = Annotated[Path, Argument(metavar="RUN", help=_RUN, show_default=False)]
OptionalRun = Annotated[Path | None, Argument(metavar="RUN", help=_RUN, show_default=False)]
Ref = Annotated[str, Argument(metavar="REF", help="A commit, branch or tag. For smoke, also an archive.")]
Directory = Annotated[Path, Option("-C", metavar="DIR", help="The submission repository.")]
Format = Annotated[str, Option("--format", metavar="text|json", help="JSON is alone on standard output.")]
Profile = Annotated[
    str | None,
    Option(metavar="NAME", help="aicrowd (default), kaggle, codabench, obstacle-tower, github, gitlab or huggingface."),
]
Strict = Annotated[bool, Option("--strict", help="Fail on warnings too.")]
Force = Annotated[bool, Option("--force", help="Replace a file that rlsubmit did not write, unless it is in the run.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
Remote = Annotated[str | None, Option(metavar="NAME", help="The remote. Default: aicrowd, origin, or the only one.")]

Iteration = Annotated[str | None, Option(metavar="N|latest|best", help="Default: latest, the newest complete one.")]
NoSlim = Annotated[bool, Option("--no-slim", help="Keep optimizer slots and the target network.")]
Drop = Annotated[list[str] | None, Option(metavar="PATTERN", help="Remove tensors whose name holds this. Repeatable.")]

Engine = Annotated[str | None, Option(metavar="auto|docker|local", help="auto takes Docker when it answers.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="The memory cap. Default: 10GB.")]
Timeout = Annotated[str | None, Option(metavar="S", help="The time limit in seconds. Default: 600.")]
Episodes = Annotated[str | None, Option(metavar="N", help="Episodes to play. Default: 3.")]
MinReturn = Annotated[str | None, Option(metavar="R", help="Fail if the mean return is lower.")]
Cpus = Annotated[str | None, Option(metavar="N", help="CPUs for the agent.")]
Gpus = Annotated[str | None, Option(metavar="N|all", help="GPUs for the agent.")]
Platform = Annotated[str | None, Option(metavar="OS/ARCH", help="Default: linux/amd64.")]
BuildNetwork = Annotated[str | None, Option(metavar="NAME", help="The build's network. The run itself has none.")]
Wheels = Annotated[str | None, Option(metavar="DIR", help="Install from the wheels in this folder, where it has one.")]
Imports = Annotated[
    list[str] | None, Option("--import", metavar="MODULE", help="Import this before gin is parsed. Repeatable.")
]
Lean = Annotated[bool | None, Option("--lean/--no-lean", help="Ship the policy as ONNX, without its framework.")]
Shrink = Annotated[str | None, Option(metavar="float16|int8|int4|fit|none", help="Store the weights in fewer bits.")]
Function = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="What a Codabench organiser's program imports.")
]
Opponent = Annotated[str | None, Option(metavar="FILE|NAME", help="For Kaggle: another archive, or a built-in agent.")]
Seats = Annotated[str | None, Option(metavar="N", help="For Kaggle: play only with this many seats.")]
MaxSteps = Annotated[str | None, Option(metavar="N", help="For Kaggle: end each game after this many steps.")]
Configuration = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="For Kaggle: an option of the game. Repeatable.")
]
Replays = Annotated[Path | None, Option(metavar="DIR", help="For Kaggle: keep each game as JSON and as a page.")]
SettingsFile = Annotated[
    Path | None, Option("--settings", metavar="FILE", help="Settings to use, in place of any own.")
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a self-contained page.")]
Seed = Annotated[str | None, Option(metavar="N", help="The first episode's seed, which makes the returns repeatable.")]

Python = Annotated[str | None, Option(metavar="PATH", help="The interpreter that you trained with.")]
Evaluate = Annotated[
    str | None, Option(metavar="COMMAND", help='Your own evaluation, such as "python eval.py --model {checkpoint}".')
]
Gin = Annotated[list[Path] | None, Option(metavar="FILE", help="A gin file of the run. Repeatable.")]
GinBinding = Annotated[list[str] | None, Option(metavar="TEXT", help="A gin binding. Repeatable.")]
CreateAgent = Annotated[str | None, Option(metavar="MODULE:FUNCTION", help="Builds your own Dopamine agent.")]
Policy = Annotated[str | None, Option(metavar="MODULE:FUNCTION", help="Your own load(folder), which returns act.")]
Environment = Annotated[
    str | None,
    Option(metavar="NAME|MODULE:FUNCTION", help="A Gymnasium id, a function that makes it, or a Kaggle game."),
]


def flags_in(context: Context) -> "Flags":
    """The command's flags that are also settings. It declares them, and they are read here by name."""
    from packager.settings import Flags

    return cast(Flags, {name: value for name, value in context.params.items() if name in Flags.__annotations__})


def guard_for(force: bool, run: Path | None = None) -> "Guard":
    from packager.system.guard import Guard

    guard = Guard(force)
    if run:
        guard.protect(run)
    return guard


def names_a_file(ref: str, directory: Path) -> bool:
    """Whether REF is an archive. A branch may have such a name too."""
    if not ref.lower().endswith((".tar.gz", ".tgz", ".tar", ".zip", ".py")):
        return False
    from packager.repo.git import at

    return Path(ref).is_file() or not (directory.is_dir() and at(directory).has_commit(ref))
