"""`check --repos`: many entries at once."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from packager.archives.reading import list_archive, unpack
from packager.contest.field import is_plain_folder, judge_folder, open_entry
from packager.repo.fetching import fetch_lfs_content, find_submitted, is_url
from packager.results.outcome import Outcome
from packager.rules.opening import CheckOptions, check_step, open_submission, settings_in
from packager.settings import Settings, load_settings
from packager.targets.archive.checking import judge_listing, judge_size, settings_for_file
from packager.targets.archive.models import against_manifests, findings_of, models_in
from packager.text.secrets import without_passwords


def check_each(
    template: Outcome, names: Sequence[str], options: CheckOptions, ref: str | None, challenge: str | None
) -> list[Outcome]:
    """Without a `ref`, each one's newest submission tag is judged."""
    shared = settings_in(options.settings, options.flags) if options.settings else load_settings(None, options.flags)
    shared = shared.having({"contest.challenge_id": challenge or shared.contest.challenge_id})

    def check_one(name: str) -> Outcome:
        outcome = Outcome(
            template.command, without_passwords(name), template.strict, one_of_many=True, grades=shared.rules
        )
        try:
            with tempfile.TemporaryDirectory(prefix="rlsubmit-") as scratch:
                if Path(name).is_file():
                    _check_archive(outcome, Path(name), options, shared, Path(scratch))
                elif shared.contest.environment and is_plain_folder(Path(name)):
                    open_entry(name, None, shared, Path(scratch))
                    _check_models(outcome, Path(name), shared)
                else:
                    _check_repository(outcome, name, ref, options, shared, Path(scratch))
        except Exception as error:
            outcome.fail(error)
        template.progress(f"check: {outcome.subject}")
        return outcome

    with ThreadPoolExecutor(min(16, 2 * (os.cpu_count() or 1))) as pool:
        return list(pool.map(check_one, names))


def _check_repository(
    outcome: Outcome, name: str, ref: str | None, options: CheckOptions, shared: Settings, scratch: Path
) -> None:
    found = find_submitted(name, ref, shared.submission.tag_prefix, scratch, with_history=True)
    submission = open_submission(outcome, found.repository, replace(options, ref=found.ref, staged=False))
    submission.settings = submission.settings.having({"contest.challenge_id": shared.contest.challenge_id})
    snapshot = submission.snapshot
    if is_url(name) or shared.contest.environment:
        fetch_lfs_content(snapshot, scratch)
        submission.is_fetched = True
    check_step(outcome, submission, found.commit[:12])
    outcome.figures.commit, outcome.figures.ref = found.commit, found.ref
    paths = [path for one in submission.needed if one.is_sure for path in one.paths_of(one.chosen)]
    pointers = [snapshot.pointers[path] for path in paths if path in snapshot.pointers]
    are_here = all(snapshot.object_state(one) == "present" for one in pointers) and not {*paths} & {*snapshot.unknown}
    outcome.figures.weights_read = bool(paths) and are_here


def _check_archive(outcome: Outcome, path: Path, options: CheckOptions, shared: Settings, scratch: Path) -> None:
    listing = list_archive(path)
    unpack(listing, scratch)
    if shared.contest.environment:
        found = [*judge_size(listing, shared), *judge_folder(scratch, shared)]
        outcome.add(*found)
    else:
        outcome.add(*judge_listing(listing, settings_for_file(path, options.settings, options.flags)))
    _check_models(outcome, scratch, shared)


def _check_models(outcome: Outcome, tree: Path, shared: Settings) -> None:
    outcome.add(*against_manifests(tree))
    models = list(models_in(tree))
    outcome.add(*findings_of(models))
    outcome.figures.weights_read = bool(models)
