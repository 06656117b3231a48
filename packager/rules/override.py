"""Does any committed code keep the trainer from asking for the replay that was stripped?

Only the smoke test can prove that an override runs in time. Reading can show that none exists.
"""

from __future__ import annotations

from collections.abc import Iterable

from packager.repo.snapshot import Snapshot
from packager.results.findings import Finding, NotChecked
from packager.rules.submission import Committed, Results, Submission
from packager.system.paths import LOADER_FILE
from packager.text.decoding import MAX_TEXT_BYTES
from packager.trainers import CODE_ENDINGS, is_replay, training_file_hints
from packager.trainers.model import ReplayOverride

_LONGEST_LINE = 1000  # A longer one is data, and slow to match.


def replay_override(submission: Submission) -> Results:
    snapshot = submission.snapshot
    for checkpoint in submission.needed:
        override = checkpoint.trainer.replay_override
        if override and not _has_replay(snapshot, checkpoint):
            yield from _search(snapshot, checkpoint, override)
            return


def _has_replay(snapshot: Snapshot, checkpoint: Committed) -> bool:
    paths = snapshot.containing(*training_file_hints())
    return any(path.startswith(checkpoint.folder.path) and is_replay(path) for path in paths)


def _search(snapshot: Snapshot, checkpoint: Committed, override: ReplayOverride) -> Results:
    # It is nearly always beside the entry point, and then a large repository's other code need not be read.
    if _overrides(snapshot, _code(snapshot, (path for path in snapshot.entries if "/" not in path)), override):
        return
    code = _code(snapshot, snapshot.entries)
    if _overrides(snapshot, code, override):
        return
    if not set(code).isdisjoint(snapshot.unknown):
        yield NotChecked("replay-not-overridden", "this partial clone lacks the code")
        return
    message = "The replay is stripped, and no committed code overrides its loading: "
    message += f"{checkpoint.trainer.title} would play untrained."
    fix = "Before the agent is built, add: import rlsubmit_eval; rlsubmit_eval.install()"
    if script := _uncommitted_override(snapshot, override):
        message += f" {script} does, but it is not committed."
        fix = snapshot.repository.printed("add", "--force", "--", script)
    yield Finding("replay-not-overridden", checkpoint.folder.where(""), message, fix)


def _uncommitted_override(snapshot: Snapshot, override: ReplayOverride) -> str | None:
    for path in sorted(snapshot.repository.root.glob("*.py")):
        is_candidate = path.name not in snapshot.entries and path.name != LOADER_FILE and path.is_file()
        if is_candidate and path.stat().st_size <= MAX_TEXT_BYTES and _has_override(path.read_bytes(), override):
            return path.name
    return None


def _has_override(source: bytes, override: ReplayOverride) -> bool:
    if not any(hint in source for hint in override.hints):
        return False
    return any(len(line) < _LONGEST_LINE and override.line.match(line) for line in source.splitlines())


def _code(snapshot: Snapshot, paths: Iterable[str]) -> list[str]:
    code = (path for path in paths if path.endswith(CODE_ENDINGS) and not path.endswith(LOADER_FILE))
    return [path for path in code if snapshot.is_file(path) and snapshot.entries[path].size <= MAX_TEXT_BYTES]


def _overrides(snapshot: Snapshot, code: list[str], override: ReplayOverride) -> bool:
    return any(_has_override(source, override) for _, source in snapshot.contents(code))
