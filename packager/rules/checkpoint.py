"""Is the one needed checkpoint there, whole, and alone?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from packager.checkpoint.folder import Damaged, DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE
from packager.checkpoint.verify import REPACK, against_manifest, damage, incomplete, never_trained, unchanged, verify
from packager.repo.clean_room import clean_room, ignoring_rule
from packager.results.errors import Unavailable
from packager.results.findings import Finding, NotChecked, Severity
from packager.rules.submission import Committed, Results, Submission
from packager.settings import DEFAULT_CHECKPOINT, SETTINGS_FILE
from packager.system.paths import join
from packager.text.decoding import MAX_TEXT_BYTES
from packager.text.phrases import listing
from packager.trainers import TRAINERS, is_leftover, is_replay, recognise, training_file_hints

_OTHER_WEIGHTS = (".zip", ".pt", ".pth", ".h5", ".keras", ".onnx", ".safetensors", ".msgpack", ".cleanrl_model", ".npz")


def presence(submission: Submission) -> Results:
    found = {checkpoint.folder.path for checkpoint in submission.checkpoints}
    expected = submission.settings.checkpoint.paths
    absent = [path for path in expected if path not in found]
    if not expected and not found:
        absent = [DEFAULT_CHECKPOINT]
    for folder in absent:
        if elsewhere := sorted(found - set(expected)):
            message = f"The settings expect the checkpoint here, and it is in {listing(p or '.' for p in elsewhere)}."
            fix = f"Move it here, or change checkpoint.paths in {SETTINGS_FILE}."
            yield Finding("checkpoint-misplaced", folder, message, fix)
        else:
            yield _missing(submission, folder)
    if loose := [
        one.folder.where(i.prefix) for one in submission.checkpoints if not one.is_sure for i in one.iterations
    ]:
        why = f"rlsubmit did not pack {listing(loose)}; `rlsubmit init FILE` and `pack` show that weights play"
        yield NotChecked("which weights the entry loads", why)
    if submission.is_ambiguous:
        folders = sorted(checkpoint.folder.where("") for checkpoint in submission.needed)
        message = f"There are checkpoints in {listing(folders)}, and rlsubmit cannot know which the entry needs."
        fix = f'Name it as checkpoint.paths in {SETTINGS_FILE}, such as: [checkpoint] paths = ["FOLDER"]'
        yield Finding("stale-checkpoint", None, message, fix)
        return
    for checkpoint in submission.needed:
        if checkpoint.chosen.missing:
            finding = incomplete(checkpoint.folder, checkpoint.format, checkpoint.chosen)
            ignored = _ignored_by(submission, [checkpoint.folder.where(name) for name in checkpoint.chosen.missing])
            fix = finding.fix if checkpoint.chosen.rescuable and not ignored else REPACK
            yield replace(finding, message=finding.message + ignored, fix=fix)


def _missing(submission: Submission, folder: str) -> Finding:
    repository = submission.snapshot.repository
    names = [name for trainer in TRAINERS for name in trainer.example_files]
    on_disk = (
        not repository.bare and (repository.root / folder).is_dir() and recognise(DiskFolder(repository.root / folder))
    )
    if on_disk:
        names = list(on_disk[1][-1].files)
    elif others := [path for path in submission.snapshot.containing(*_OTHER_WEIGHTS) if path.endswith(_OTHER_WEIGHTS)]:
        message = f"{folder}/ holds nothing that rlsubmit packed. These may be weights: {listing(others)}."
        fix = f"Pack the run, or the one of those that plays: {repository.printed_rlsubmit('pack', 'RUN')}"
        return Finding("checkpoint-missing", others[0], message, fix)
    message = "No checkpoint is committed." + _ignored_by(submission, [join(folder, name) for name in names])
    run = repository.printed_path(folder) if on_disk else "RUN"
    return Finding("checkpoint-missing", folder, message, repository.printed_rlsubmit("pack", run))


def _ignored_by(submission: Submission, paths: list[str]) -> str:
    snapshot = submission.snapshot
    files = [path for path in snapshot.named(".gitignore") if snapshot.entries[path].size <= MAX_TEXT_BYTES]
    with clean_room(dict(snapshot.contents(files))) as room:
        rule = ignoring_rule(room, paths)
    if not rule and not snapshot.repository.bare:
        rule = ignoring_rule(snapshot.repository, paths)
    return f" Git ignores it because of {rule[0]}, line {rule[1]}: {rule[2]}" if rule else ""


def integrity(submission: Submission) -> Results:
    for checkpoint in submission.needed:
        if checkpoint.manifest_error:
            yield damage(checkpoint.folder, checkpoint.manifest_error)
        try:
            yield from checkpoint.format.obstacles(checkpoint.folder, checkpoint.chosen)
            yield from _verified(submission, checkpoint)
        except Damaged as error:
            yield damage(checkpoint.folder, error)
        except Unavailable as error:
            yield NotChecked(
                f"the weights in {checkpoint.folder.where('')}", f"the content of {error.name} is not here"
            )


def _verified(submission: Submission, checkpoint: Committed) -> Iterator[Finding]:
    folder, manifest, iteration = checkpoint.folder, checkpoint.manifest, checkpoint.chosen
    if manifest:
        pointers = submission.snapshot.pointers
        digests = {name: pointers[folder.where(name)].oid for name in folder.sizes if folder.where(name) in pointers}
        for finding in against_manifest(folder, manifest, digests):
            if finding.path not in [folder.where(name) for name in iteration.missing]:
                yield finding
        if unlisted := [name for name in iteration.files if name not in manifest.files]:
            message = f"The manifest does not list {listing(unlisted)}."
            yield Finding("checkpoint-corrupt", folder.where(MANIFEST_FILE), message, REPACK)
    if iteration.missing and not iteration.rescuable:
        return
    contents = verify(folder, checkpoint.format, iteration)
    yield from contents.findings
    yield from list(never_trained(folder, iteration, contents)) or unchanged(
        folder, checkpoint.format, iteration, contents
    )
    if replay := [tensor.name for tensor in contents.tensors if tensor.role == "replay"]:
        message = f"Replay tables are inside the bundle: {listing(replay, 2)}."
        yield Finding("replay-committed", folder.where(iteration.weights[0]), message, REPACK)


def unneeded_files(submission: Submission) -> Results:
    def untrack(rule: str, path: str, message: str, severity: Severity = "error") -> Finding:
        fix = submission.snapshot.repository.printed("--literal-pathspecs", "rm", "--cached", "--", path)
        return Finding(rule, path, message, fix, severity, mendable=True)

    kept = {path for found in submission.needed if found.format.is_loose for path in found.paths_of(found.chosen)}
    for path in submission.snapshot.containing(*training_file_hints()):
        if path in kept:  # Orbax's files have the names that they have in a replay.
            continue
        if is_replay(path):
            yield untrack("replay-committed", path, "This is replay, which evaluation never reads.")
        elif is_leftover(path):
            yield untrack("training-leftovers", path, "Evaluation does not need this file of training's.", "warning")
    needed = listing(f"iteration {c.chosen.number} in {c.folder.where('')}" for c in submission.needed)
    for path, number in submission.stale_files.items():
        yield untrack("stale-checkpoint", path, f"This belongs to iteration {number}. Evaluation needs only {needed}.")
