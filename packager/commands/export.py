"""`export`: writes a run's policy as one ONNX file, proved equal to the original."""

from __future__ import annotations

from pathlib import Path

from packager.engines import choose_engine
from packager.entry.reference.step import ReferenceOptions
from packager.entry.stripping import StripOptions
from packager.repo.candidate import require_committable
from packager.repo.git import find_work_tree
from packager.repo.lock import exclusive
from packager.results.errors import UsageError
from packager.results.outcome import Outcome
from packager.settings import Flags
from packager.system.guard import Guard
from packager.targets.preparing import CandidateOptions, gather_parts, settings_on_disk
from packager.trainers.runs.locate import locate


def export(
    outcome: Outcome, run_path: Path, out: Path, path: Path, iteration: str | None, flags: Flags, guard: Guard
) -> None:
    repository = find_work_tree(path)
    settings = settings_on_disk(repository, flags, run_path).having({"submission.lean": True})
    run = locate(run_path, any_file=bool(settings.submission.policy))
    if out.suffix != ".onnx" or not out.parent.is_dir():
        raise UsageError(f"export cannot write {out}.", "Give a .onnx file in a folder that exists.")
    run.protect(guard)
    guard.claim(out)
    require_committable(repository)
    engine = choose_engine(settings, outcome.notes.append)
    options = CandidateOptions(StripOptions(iteration), ReferenceOptions(go_without=True))
    with exclusive(repository) as scratch:
        exported = gather_parts(outcome, run, repository, settings, options, scratch).export(
            outcome, engine, for_entry=False
        )
    guard.write(out, exported.content)
    outcome.headline = f"Wrote {out}."
