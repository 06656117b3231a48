"""`score`: an organiser's whole field."""

from __future__ import annotations

import contextlib
import importlib.util
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from packager.contest.contest import Contest, read_contest
from packager.contest.leaderboard import measure_of, ranked
from packager.contest.machines import Machines, ThisMachine
from packager.contest.result import ADMITTED
from packager.contest.run import Run
from packager.contest.store import Store
from packager.contest.tournament import Tournament
from packager.repo.fetching import is_url
from packager.results.errors import MachineError, UsageError
from packager.results.figures import LeaderboardRow
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.settings import Flags
from packager.text.phrases import listing
from packager.text.secrets import without_passwords

_ROWS_SHOWN = 30


@dataclass(frozen=True)
class ScoreOptions:
    settings: Path
    out: Path
    ref: str | None
    jobs: int | None
    cluster: str | None
    flags: Flags
    force: bool = False


def score(outcome: Outcome, names: Sequence[str], options: ScoreOptions) -> None:
    contest = read_contest(options.settings, options.flags)
    if absent := [name for name in names if not (is_url(name) or Path(name).exists())]:
        raise UsageError(f"There is no {listing(absent)}.", "Give folders, git URLs or archives.")
    with contextlib.ExitStack() as stack, outcome.step("score") as step:
        machines = stack.enter_context(contextlib.closing(_machines(contest, options)))
        store = Store(options.out, contest, force=options.force)
        try:
            stack.enter_context(FileLock(store.folder.parent / "lock", timeout=0))
        except Timeout:
            raise UsageError(
                f"Another score is writing to {options.out}.", "Wait for it, or give another --out."
            ) from None
        title = contest.settings.contest.challenge_id or options.settings.stem
        store.claim_leaderboard(title)
        run = Run(contest, machines, store, options.ref)
        rows = run.rows(list(dict.fromkeys(names)), outcome.progress)
        if any(row.status == ADMITTED for row in rows):
            contest = replace(contest, seats=machines.play({}, (), lambda: None).seats)
            machines.close()
            machines = stack.enter_context(contextlib.closing(_machines(contest, options)))
            board = _by_tournament(outcome, contest, machines, run, rows)
        elif (contest.settings.contest.seats or 1) > 1 and any(row.mean is not None for row in rows):
            raise UsageError(f"{contest.settings.contest.environment} has one seat.", "Remove contest.seats.")
        else:
            board = ranked(rows)
        store.write_leaderboard(board, title)
        step.figure = f"{len(board):,} in all, {len(run.played):,} played now; {machines.summary}"
    outcome.figures.leaderboard, outcome.figures.played = board, len(run.played)
    outcome.add(*machines.gaps)
    if contest.settings.evaluation.engine == "local":
        outcome.add(NotChecked("that the entries kept to the game", "they ran unconfined, and could read the seeds"))
    if untagged := [row.entry for row in board if row.ref == "HEAD" and not options.ref]:
        outcome.notes.append(f"For want of a submission tag, HEAD was taken of {listing(untagged)}.")
    _show(outcome, board, options.out)
    if run.for_the_organiser:
        entry, cause = min(run.for_the_organiser.items())
        message = f"The leaderboard lacks {listing(sorted(run.for_the_organiser))}, which may not be at fault.\n"
        raise MachineError(f"{message}{entry}: {cause}", "Mend that, and run the command again. It does only those.")


def _by_tournament(
    outcome: Outcome, contest: Contest, machines: Machines, run: Run, rows: list[LeaderboardRow]
) -> list[LeaderboardRow]:
    admitted = {str(row.commit): run.names[str(row.commit)] for row in rows if row.status == ADMITTED}
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as scratch:
        tournament = Tournament(contest, run.store, admitted, run.ref, Path(scratch))
        tournament.play(machines, outcome.progress)
    run.played |= tournament.played
    for pair, cause in tournament.failed.items():
        run.for_the_organiser[" against ".join(without_passwords(admitted[one]) for one in pair)] = cause
    return tournament.board(rows)


def _machines(contest: Contest, options: ScoreOptions) -> Machines:
    if not options.cluster:
        return ThisMachine(contest, options.jobs)
    if not importlib.util.find_spec("distributed"):
        raise MachineError("--cluster needs Dask.", "Install rlsubmit with its extra: pip install '.[cluster]'")
    from packager.contest.cluster import Cluster

    return Cluster(contest, options.cluster, options.jobs)


def _show(outcome: Outcome, board: list[LeaderboardRow], out: Path) -> None:
    outcome.table.append(("rank", "entry", measure_of(board), "95% interval", "status"))
    for row in board[:_ROWS_SHOWN]:
        figures = (
            (f"{getattr(row, measure_of(board)):.1f}", f"{row.low:.1f} to {row.high:.1f}") if row.rank else ("", "")
        )
        cause = f": {row.message.splitlines()[0][:120]}" if row.message else ""
        outcome.table.append((str(row.rank or ""), row.entry, *figures, row.status + cause))
    if len(board) > _ROWS_SHOWN:
        outcome.table.append(("", f"and {len(board) - _ROWS_SHOWN:,} more", "", "", ""))
    scored = sum(row.rank is not None for row in board)
    outcome.headline = f"Scored {scored:,} of {len(board):,}. The leaderboard: {out / 'leaderboard.html'}"
