"""The `rlsubmit` command. Each command imports its work only when it runs, so that `--help` starts fast."""

import atexit
import gc
from typing import Annotated

import typer

from packager import __version__
from packager.cli import checkpoints, evaluation, machine, organiser, panels, repository, submission

app = typer.Typer(
    cls=panels.Commands,
    help="Package a trained reinforcement-learning agent as a tested git tag or archive.",
    epilog="Start with: rlsubmit init RUN --gin FILE -C entry && rlsubmit pack RUN -C entry",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    checkpoints.inspect,
    checkpoints.strip,
    submission.init,
    submission.pack,
    checkpoints.record,
    submission.export,
    repository.check,
    repository.fix,
    evaluation.build,
    evaluation.smoke,
    evaluation.run,
    evaluation.compare,
    repository.push,
    repository.history,
    organiser.score,
    machine.doctor,
    machine.clean,
):
    app.command(cls=panels.Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"rlsubmit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # A large repository is that many live tuples, which collecting would walk again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Python would also collect several times as it exits.
    app(prog_name="rlsubmit")
