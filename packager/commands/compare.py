"""`compare`: plays versions on the same seeds, or against each other. It changes no branch, tag or file."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.archives.reading import list_archive
from packager.contest.comparing import MatchOptions, compare_in_matches
from packager.contest.versions import as_run, commit_of, is_a_bot
from packager.repo.git import Repository, find_repository
from packager.results.errors import SubmissionError, UsageError
from packager.results.figures import ComparisonRow
from packager.results.outcome import Exhibits, Outcome
from packager.rules.opening import CheckOptions, open_submission
from packager.settings import SETTINGS_FILE, Flags, Settings, load_settings, read_value
from packager.stats.means import interval, paired_difference
from packager.system.paths import read_if_present
from packager.targets import PROFILE_OF_GAMES, is_a_platforms_game, target_of
from packager.targets.playing import measure
from packager.text.phrases import count, listing
from packager.trainers.runs.locate import locate

EPISODES = 20


@dataclass(frozen=True)
class CompareOptions:
    flags: Flags
    iterations: Sequence[str] = ()
    game: str | None = None
    packages: Sequence[str] = ()
    games: int | None = None
    jobs: int | None = None


def compare(outcome: Outcome, path: Path, names: Sequence[str], options: CompareOptions) -> None:
    names = list(dict.fromkeys(one for name in names for one in _iterations_of(name, options.iterations)))
    if len(names) < 2:
        fix = "Give refs, runs or iterations, such as: rlsubmit compare submission-v1 RUN RUN@3"
        raise UsageError("compare needs at least two different things to play.", fix)
    repository = _repository_for(path, names)
    settings = _settings(repository, names, options)
    for name in names:
        _require_known(repository, name, has_game=bool(settings.archive.game))
    if not settings.archive.game:
        assert repository
        game = _compare_returns(outcome, repository, names, options)
        if game is None:
            return
        settings = settings.having({"archive.game": game})
    episodes = settings.evaluation.episodes if options.flags.get("episodes") else None
    compare_in_matches(
        outcome, repository, names, settings, options.flags, MatchOptions(options.games, episodes, options.jobs)
    )


def _iterations_of(name: str, iterations: Sequence[str]) -> list[str]:
    is_run = as_run(name) and not is_a_bot(name)
    return [f"{name}@{number}" for number in iterations] if iterations and is_run else [name]


def _repository_for(path: Path, names: Sequence[str]) -> Repository | None:
    """Only refs and runs need one."""
    try:
        return find_repository(path)
    except UsageError:
        if path != Path() or not any(map(is_a_bot, names)) or any(as_run(one) and not is_a_bot(one) for one in names):
            raise
        return None


def _settings(repository: Repository | None, names: Sequence[str], options: CompareOptions) -> Settings:
    """The entry's, with the game that is named, or else the entry's, or else that of an archive which `pack` made."""
    stored = read_if_present(repository.root / SETTINGS_FILE) if repository else None
    settings = load_settings(stored, options.flags)
    game = options.game or settings.archive.game or _game_of_archives(names)
    if game and is_a_platforms_game(game) and not target_of(settings).games:
        settings = load_settings(None, {**options.flags, "profile": PROFILE_OF_GAMES})
    packages = read_value("archive.packages", list(options.packages), "--package") if options.packages else ()
    return settings.having({"archive.game": game, "archive.packages": (*settings.archive.packages, *packages)})


def _game_of_archives(names: Sequence[str]) -> str | None:
    games = set()
    for name in filter(is_a_bot, names):
        with contextlib.suppress(SubmissionError):  # It is named when it is opened.
            path = Path(name)
            stored = (
                read_if_present(path / SETTINGS_FILE)
                if path.is_dir()
                else list_archive(path).notices.get(SETTINGS_FILE)
            )
            games |= {load_settings(stored).archive.game} - {None}
    return games.pop() if len(games) == 1 else None


def _require_known(repository: Repository | None, name: str, *, has_game: bool) -> None:
    """Before any is played, which takes minutes."""
    run, is_ref = as_run(name), bool(repository and repository.has_commit(name))
    if run and is_ref:
        raise UsageError(f"{name} is both a path and a ref.", f"Write ./{name} for the path, or {name}~0 for the ref.")
    if is_a_bot(name) and (has_game or not (repository and Path(name).is_dir())):
        if not has_game:
            raise UsageError(
                f"rlsubmit does not know which game {name} plays.", "Name it, as in: --environment connectx"
            )
    elif run:
        locate(run[0], any_file=True)
    elif not is_ref and not (has_game and re.fullmatch(r"\w+", name)):  # Which may be a built-in agent.
        fix = (
            repository.printed_rlsubmit("history") if repository else "Check the path, or give its repository with -C."
        )
        raise UsageError(f"{name} is neither a file, a run nor a ref.", fix)


def _compare_returns(
    outcome: Outcome, repository: Repository, names: Sequence[str], options: CompareOptions
) -> str | None:
    """If the entry's game turns out to have several agents, it stops and returns that game's name."""
    asked = load_settings(f"evaluation.episodes = {EPISODES}\nevaluation.seed = 0".encode(), options.flags)
    if asked.evaluation.episodes < 2:
        raise UsageError("One episode gives no interval.", "Give --episodes 2 or more.")
    flags: Flags = {
        **options.flags,
        "episodes": str(options.games or asked.evaluation.episodes),
        "seed": str(asked.evaluation.seed),
    }
    returns = {}
    for name in names:
        own = Outcome(outcome.command, name, progress=_with_name(outcome, name), save_replay=outcome.save_replay)
        try:
            with commit_of(own, repository, name, flags) as commit:
                played = measure(own, open_submission(own, repository, CheckOptions(commit, flags=flags)))
        except SubmissionError as error:
            own.fail(error)
        if own.game_of_agents:
            return own.game_of_agents
        errors = [finding for finding in own.findings if finding.severity == "error"]
        outcome.add(*(replace(one, message=f"{name}: {one.message}") for one in errors), *own.not_checked)
        if not errors:
            returns[name] = played
    _show(outcome, returns, asked.evaluation.seed or 0)
    return None


def _with_name(outcome: Outcome, name: str) -> Callable[[str], None]:
    return lambda text: outcome.progress(f"{name}: {text}")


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
    outcome.figures.comparison, outcome.figures.best = rows, best
    played_on = f"{count(shared, 'episode')} each, from seed {seed}"
    outcome.headline = f"{best} is the best, over {played_on}."
    outcome.exhibits = Exhibits(tables={"Returns": outcome.table})
    if close := [row.name for row in rows if row.name != best and not row.is_worse]:
        outcome.figures.best = None
        outcome.headline = f"Cannot tell {best} from {listing(close)} over {played_on}. More --episodes may."
