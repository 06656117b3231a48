"""Runs a command's work, shows its progress, prints its outcome, and turns every failure into an exit code."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from packager import report
from packager.results.errors import RlsubmitError, UsageError
from packager.results.outcome import Outcome
from packager.text.phrases import count, suggestion
from packager.text.quoting import printable
from packager.text.secrets import hide_secrets

if TYPE_CHECKING:
    from rich.status import Status

    from packager.system.guard import Guard

_QUIET_SECONDS = 10


class Interrupted(RlsubmitError):
    exit_code = 130


class Progress:
    """A spinner on a terminal. In a log, a line now and then."""

    def __init__(self) -> None:
        self.status: Status | None = None
        self.shown = time.monotonic() - _QUIET_SECONDS + 2

    def update(self, text: str) -> None:
        text = printable(hide_secrets(text)[:100])
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            self.status = self.status or Console(stderr=True).status("")
            self.status.update(Text(text, no_wrap=True, overflow="ellipsis"))
            self.status.start()
        elif time.monotonic() > self.shown + _QUIET_SECONDS:
            self.shown = time.monotonic()
            print(text, file=sys.stderr, flush=True)

    def stop(self) -> None:
        if self.status:
            self.status.stop()

    def say(self, text: str) -> None:
        self.stop()
        print(printable(hide_secrets(text), keep="\n"), file=sys.stderr, flush=True)


def confirmation(outcome: Outcome, *, yes: bool) -> Callable[[str], bool]:
    """Shows a plan whose last line is a question. Without a terminal to ask on, only --yes agrees."""

    def confirm(plan: str) -> bool:
        if yes or not sys.stdin.isatty():
            return yes
        outcome.say(f"{plan} [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    return confirm


def execute(
    command: str,
    subject: object,
    output: str,
    work: Callable[[Outcome], Sequence[Outcome] | None],
    *,
    strict: bool = False,
    page: Path | None = None,
    replays: Path | None = None,
    guard: Guard | None = None,
    formats: Collection[str] = ("text", "json"),
) -> NoReturn:
    progress = Progress()
    outcome = Outcome(command, str(subject), strict, progress=progress.update, say=progress.say)
    outcomes: Sequence[Outcome] = [outcome]
    claimed_page = None
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if output not in formats:
            wrong, output = output, "text"
            raise UsageError(f"--format {wrong} is not known to {command}.", suggestion(wrong, formats))
        if page and guard:
            claimed_page, beside_it = _claim_page(guard, page), page.with_name(f"{page.stem}-replays")
            outcome.save_loss = _replay_saver(guard, beside_it)
        if replays and guard:
            outcome.save_replay = _replay_saver(guard, replays)
        outcomes = work(outcome) or outcomes
    except KeyboardInterrupt:
        outcome.error = Interrupted("Interrupted.", "Run the command again to finish.")
    except Exception as error:
        if os.environ.get("RLSUBMIT_DEBUG"):
            raise
        outcome.fail(error)
    finally:
        signal.signal(signal.SIGTERM, previous)
        progress.stop()
    if outcome.figures.replays:
        folder = Path(outcome.figures.replays[0].files[0]).parent
        outcome.notes.append(f"Kept {count(len(outcome.figures.replays), 'replay')} in {folder}.")
    for one in outcomes:
        one.hide_secrets()
    if claimed_page and guard:
        _write_page(outcome, guard, claimed_page)
    _print(output, outcomes)
    raise SystemExit(int(not all(one.ok for one in outcomes)) if outcomes[0].one_of_many else outcome.exit_code)


def _claim_page(guard: Guard, path: Path) -> Path:
    if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
        raise UsageError(f"--report cannot write {path}.", "Give a .html file in a folder that exists.")
    guard.claim(path)
    return path


def _replay_saver(guard: Guard, folder: Path) -> Callable[[str, bytes], Path]:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--replays cannot write to {folder}, which is not a folder.", "Give a folder.")

    def save(name: str, content: bytes) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        guard.claim(folder / name, remedy="Give --replays another folder")
        guard.write(folder / name, content)
        return folder / name

    return save


def _write_page(outcome: Outcome, guard: Guard, path: Path) -> None:
    from packager.report import page

    try:
        guard.write(path, page.render(outcome, path.parent).encode(errors="replace"))
        outcome.notes.append(f"Wrote {path}.")
    except (OSError, UsageError) as error:
        outcome.fail(error)


def _print(output: str, outcomes: Sequence[Outcome]) -> None:
    # An error with nothing else to show is a diagnostic, not a result.
    first = outcomes[0]
    stream = sys.stderr if output == "text" and first.error and not (first.one_of_many or first.table) else sys.stdout
    if output == "text" and stream.isatty():
        from rich.console import Console
        from rich.text import Text

        from packager.report.plain import lines

        console = Console(file=stream, soft_wrap=True)
        for line in lines(outcomes):
            console.print(Text.assemble(*line))
        return
    encoding = stream.encoding or "utf-8"
    stream.write(report.render(output, outcomes).encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
