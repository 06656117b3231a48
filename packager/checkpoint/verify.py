"""Reads one iteration and says what is wrong with it."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace

from packager.checkpoint.folder import Damaged, Folder, Unsupported
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest
from packager.checkpoint.model import Contents, Format, Iteration
from packager.checkpoint.renamed import renamed_files
from packager.results.errors import Unavailable
from packager.results.findings import Finding
from packager.system.digests import file_sha256
from packager.text.phrases import listing

REPACK = "Pack again from the training run: rlsubmit pack RUN"


def incomplete(folder: Folder, kind: Format, iteration: Iteration) -> Finding:
    if renamed := renamed_files(folder, (*iteration.missing, *iteration.files)):
        return renamed
    message = f"Iteration {iteration.number} lacks {' and '.join(iteration.missing)}: {kind.consequence}."
    fix = "Wait until training has saved it, or use an earlier iteration."
    if kind.is_loose:
        fix = f"Put {listing(iteration.missing)} beside {iteration.prefix}. If training is saving now, wait for it."
    if iteration.rescuable:
        fix = f"The weights can be verified and rescued: add --iteration {iteration.number} to rlsubmit strip or pack."
    return Finding("checkpoint-incomplete", folder.where(""), message, fix)


def damage(folder: Folder, error: Damaged) -> Finding:
    if error.name == MANIFEST_FILE:
        return Finding("manifest-invalid", folder.where(error.name), f"{error}.", REPACK)
    if isinstance(error, Unsupported):
        return Finding("checkpoint-unsupported", folder.where(error.name), f"{error}.", error.fix)
    fix = "Copy the file again from where it was trained, or pack another iteration with --iteration."
    return Finding("checkpoint-corrupt", folder.where(error.name), f"{error}.", fix)


def verify(folder: Folder, kind: Format, iteration: Iteration) -> Contents:
    """Raises Unavailable where the content is not here. Anything else that is wrong is among the findings."""
    try:
        contents = kind.read(folder, iteration)
    except Damaged as error:
        return Contents((), (damage(folder, error),))
    findings, where = list(contents.findings), folder.where(next(iter(iteration.weights), ""))
    if broken := [tensor.name for tensor in contents.policy if not tensor.finite]:
        # Where we cannot tell the policy's tensors, an infinity may be no more than a "best loss so far".
        certain = any(t.role == "policy" or t.shape for t in contents.policy if not t.finite)
        message = f"NaN or infinity in {listing(broken)}: training diverged, or the file is damaged."
        fix = "Pack an earlier iteration with --iteration."
        findings.append(Finding("weights-not-finite", where, message, fix, "error" if certain else "warning"))
    if not contents.policy and not findings:
        findings.append(
            Finding("checkpoint-corrupt", where, "The checkpoint holds no weights.", "Save the model's variables.")
        )
    return replace(contents, findings=tuple(findings))


def never_trained(folder: Folder, iteration: Iteration, contents: Contents) -> Iterator[Finding]:
    if contents.training_steps == 0:
        message = "The checkpoint records 0 training steps, so it was saved before training began."
        fix = "Pack a later checkpoint. For TF-Agents' PolicySavedModelTrigger, give the folder above greedy_policy. "
        fix += 'If it did train, put weights-unchanged = "warning" under [rules] in rlsubmit.toml.'
        yield Finding("weights-unchanged", folder.where(next(iter(iteration.weights), "")), message, fix)


def unchanged(folder: Folder, kind: Format, iteration: Iteration, contents: Contents) -> Iterator[Finding]:
    """Signs that the training step never ran, or has stopped running."""
    found = kind.find(folder)
    if kind.is_loose and not (kind.is_series(found) and iteration in found):
        found = []  # Its neighbours are other models.
    others = (other for other in found if other.prefix != iteration.prefix and not other.missing)
    earlier = [other for other in others if other.number < iteration.number and not other.mark and not iteration.mark]
    before = None
    with contextlib.suppress(Damaged, Unavailable, FileNotFoundError):
        before = kind.read(folder, earlier[-1]).policy if earlier else None
    biases = [
        tensor for tensor in contents.policy if re.search(r"[./]bias(es)?(/|$)", tensor.name) and tensor.size < 2**24
    ]
    if before and [t.sha256 for t in before] == [t.sha256 for t in contents.policy]:
        message = f"Iteration {iteration.number} has the weights of iteration {earlier[-1].number}"
    elif len(biases) > 1 and all(t.sha256 == hashlib.sha256(bytes(t.size)).hexdigest() for t in biases):
        message = f"Every bias of iteration {iteration.number} is still zero"
    else:
        return
    fix = "Check that the training step runs. It may wait for min_replay_history or learning_starts steps."
    where = folder.where(next(iter(iteration.weights), ""))
    yield Finding("weights-unchanged", where, f"{message}: nothing was learned.", fix, "warning")


def against_manifest(folder: Folder, manifest: Manifest, digests: dict[str, str]) -> Iterator[Finding]:
    """`digests` holds those already known, as from LFS pointers, and spares reading those files."""
    for name, expected in manifest.files.items():
        where, size = folder.where(name), folder.sizes.get(name)
        if size is None:
            yield Finding("checkpoint-incomplete", where, "The manifest lists this file, and it is absent.", REPACK)
            continue
        if name not in digests:
            with folder.open(name) as file:
                digests[name] = file_sha256(file)
        if size != expected.size or digests[name] != expected.sha256:
            how = "another sha256" if size == expected.size else f"{size:,} bytes, not {expected.size:,}"
            if size != expected.size and size == expected.size % 2**32:
                how += ", as when Git for Windows before 2.34 cuts a file at 4 GiB"
            yield Finding("checkpoint-corrupt", where, f"The file differs from the manifest: it has {how}.", REPACK)
