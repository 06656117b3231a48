"""`compare`: plays refs, runs or iterations on the same seeds. It changes no branch, tag or file."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packager.engines import choose_engine
from packager.entry.reference.step import ReferenceOptions
from packager.entry.stripping import StripOptions
from packager.repo.candidate import require_committable
from packager.repo.git import Repository, find_repository, find_work_tree
from packager.repo.lock import exclusive
from packager.results.errors import SubmissionError, UsageError
from packager.results.figures import ComparisonRow
from packager.results.outcome import Outcome
from packager.rules.opening import CheckOptions, open_submission
from packager.settings import Flags, load_settings
from packager.stats.means import interval, paired_difference
from packager.targets.playing import measure
from packager.targets.preparing import CandidateOptions, gather_parts, prepare, settings_on_disk
from packager.text.phrases import count, listing
from packager.trainers.runs.locate import locate

EPISODES = 20


def compare(outcome: Outcome, path: Path, names: Sequence[str], iterations: Sequence[str], flags: Flags) -> None:
    repository = find_repository(path)
    names = [f"{name}@{number}" for name in names for number in iterations] or list(names)
    if len(set(names)) < 2:
        fix = "Give refs, runs or iterations, such as: rlsubmit compare submission-v1 RUN RUN@3"
        raise UsageError("compare needs at least two different things to play.", fix)
    for name in names:
        _require_known(repository, name)
    asked = load_settings(f"evaluation.episodes = {EPISODES}\nevaluation.seed = 0".encode(), flags)
    if asked.evaluation.episodes < 2:
        raise UsageError("One episode gives no interval.", "Give --episodes 2 or more.")
    flags = {**flags, "episodes": str(asked.evaluation.episodes), "seed": str(asked.evaluation.seed)}

    returns = {}
    for number, name in enumerate(dict.fromkeys(names), 1):
        if played := _play(outcome, repository, name, number, flags):
            returns[name] = played
    _show(outcome, returns, asked.evaluation.seed or 0)


def _as_run(name: str) -> tuple[Path, str | None] | None:
    """The run and the iteration, if that is what the name stands for."""
    if Path(name).exists() or Path(f"{name}.index").exists():
        return Path(name), None
    path, _, iteration = name.rpartition("@")
    return (Path(path), iteration) if path and Path(path).exists() else None


def _require_known(repository: Repository, name: str) -> None:
    """Before any is played, which takes minutes."""
    if run := _as_run(name):
        if repository.has_commit(name):
            raise UsageError(
                f"{name} is both a path and a ref.", f"Write ./{name} for the run, or {name}~0 for the ref."
            )
        locate(run[0], any_file=True)
    elif not repository.has_commit(name):
        raise UsageError(f"{name} is neither a run nor a ref.", repository.printed_rlsubmit("history"))


def _play(outcome: Outcome, repository: Repository, name: str, number: int, flags: Flags) -> list[float]:
    own = Outcome(outcome.command, name, progress=lambda text: outcome.progress(f"{name}: {text}"))
    if save := outcome.save_replay:
        own.save_replay = lambda file, content: save(
            f"{number}-{re.sub(r'[^A-Za-z0-9_.@-]+', '-', name).strip('.-')}-{file}", content
        )
    returns: list[float] = []
    try:
        with _commit_of(own, repository, name, flags) as commit:
            submission = open_submission(own, repository, CheckOptions(commit, flags=flags))
            returns = measure(own, submission)
    except SubmissionError as error:
        own.fail(error)
    if own.figures.replays:
        outcome.figures.replays = [*(outcome.figures.replays or ()), *own.figures.replays]
    errors = [finding for finding in own.findings if finding.severity == "error"]
    outcome.add(*(replace(finding, message=f"{name}: {finding.message}") for finding in errors), *own.not_checked)
    return [] if errors else returns


@contextlib.contextmanager
def _commit_of(outcome: Outcome, repository: Repository, name: str, flags: Flags) -> Iterator[str]:
    """A run is played with the entry's files as they are now, as `pack` would commit them."""
    run = _as_run(name)
    if run is None:
        yield name
        return
    repository = find_work_tree(repository.root)
    require_committable(repository)
    settings = settings_on_disk(repository, flags, run[0])
    options = CandidateOptions(StripOptions(run[1]), ReferenceOptions(go_without=True))
    with exclusive(repository) as scratch:
        parts = gather_parts(
            outcome, locate(run[0], any_file=bool(settings.submission.policy)), repository, settings, options, scratch
        )
        yield prepare(outcome, parts, choose_engine(settings, outcome.notes.append)).commit


def _show(outcome: Outcome, returns: dict[str, list[float]], seed: int) -> None:
    if not returns:
        outcome.figures.comparison = []
        return
    shared = min(map(len, returns.values()))
    returns = {name: played[:shared] for name, played in returns.items()}
    best = max(returns, key=lambda name: interval(returns[name]).mean)
    rows = []
    outcome.table.append(("name", "mean", "95% interval", f"against {best}"))
    for name, played in returns.items():
        own, gap = interval(played, len(returns)), paired_difference(played, returns[best], len(returns))
        rows.append(ComparisonRow(name, own.mean, own.low, own.high, played, is_worse=gap.high < 0))
        verdict = "" if name == best else f"{gap.mean:+.1f} ({gap.low:+.1f} to {gap.high:+.1f})"
        outcome.table.append((name, f"{own.mean:.1f}", f"{own.low:.1f} to {own.high:.1f}", verdict))
    outcome.figures.comparison = rows
    played_on = f"{count(shared, 'episode')} each, from seed {seed}"
    outcome.headline = f"{best} is the best, over {played_on}."
    if close := [row.name for row in rows if row.name != best and not row.is_worse]:
        outcome.headline = f"Cannot tell {best} from {listing(close)} over {played_on}. More --episodes may."
