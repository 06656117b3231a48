"""Writes the evaluation checkpoint and its manifest."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from packager.checkpoint.folder import Damaged, DiskFolder, copy_files
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, PackedFile, packed_files
from packager.checkpoint.model import Tensor
from packager.checkpoint.verify import damage
from packager.results.errors import SubmissionError, UsageError
from packager.results.figures import (
    RunBytes,
    StrippedCheckpoint,
)
from packager.text.phrases import listing
from packager.trainers import is_replay
from packager.trainers.runs.choose import Choice, moved_meanwhile


def tensors_to_drop(choice: Choice, *, slim: bool = True, patterns: Sequence[str] = ()) -> frozenset[str]:
    kind, tensors = choice.run.format, choice.contents.tensors
    if choice.packed and not patterns:
        return frozenset()
    # Without a known policy, a name that looks like a target network's may be the one that acts.
    slim = slim and (kind.is_loose or any(tensor.role == "policy" for tensor in tensors))
    dropped = {t.name for t in tensors if t.role == "replay" or (slim and t.role in kind.slim)}
    if patterns and not kind.can_drop:
        raise UsageError(f"--drop does not apply to {kind.name} checkpoints.", "Leave it out.")
    for pattern in patterns:
        matched = {t.name for t in tensors if fnmatch.fnmatchcase(t.name, f"*{pattern}*")}
        if not matched:
            names = listing((tensor.name for tensor in tensors), 8)
            raise UsageError(f"--drop {pattern} matches no tensor.", f"Match part of a name: {names}")
        dropped |= matched
    if patterns and all(tensor.name in dropped for tensor in choice.contents.policy):
        raise UsageError("--drop would remove all the weights.", "Use a narrower pattern.")
    return frozenset(dropped)


def write_checkpoint(choice: Choice, dropped: frozenset[str], out: Path) -> Manifest:
    """Fill the empty folder `out`. What was written is read back, and must hold the source's policy."""
    folder, kind = choice.run.folder, choice.run.format
    try:
        if choice.packed and not dropped:
            copy_files(folder, choice.packed.files, out)
        else:
            kind.write(folder, choice.iteration, dropped, out)
            copy_files(folder, choice.statistics, out)
    except FileNotFoundError as error:
        raise moved_meanwhile(str(error.filename)) from None
    except Damaged as error:
        if not folder.changed():
            raise SubmissionError(damage(folder, error)) from None
    if changed := folder.changed():
        raise moved_meanwhile(folder.where(changed[0]))

    written = DiskFolder(out)
    # Unless the format is loose, its files may have other names than in the run.
    (stored,) = [choice.iteration] if kind.is_loose else kind.find(written)
    kept = tuple(t for t in choice.contents.tensors if t.name not in dropped)
    with ThreadPoolExecutor(1) as pool:  # Hashing lets go of the interpreter, so this takes another core.
        files = pool.submit(packed_files, written)
        found = {(t.name, t.sha256) for t in kind.read(written, stored).tensors}
    if lost := [tensor.name for tensor in kept if (tensor.name, tensor.sha256) not in found]:
        raise AssertionError(f"the stripped checkpoint differs from its source in {listing(lost)}")

    manifest = describe(choice, files.result(), kept, dropped, stored.prefix)
    (out / MANIFEST_FILE).write_bytes(manifest.serialize())
    return manifest


def describe(
    choice: Choice, files: dict[str, PackedFile], kept: tuple[Tensor, ...], dropped: frozenset[str], prefix: str
) -> Manifest:
    contents, iteration = choice.contents, choice.iteration
    if choice.packed:
        tensors = tuple(tensor for tensor in choice.packed.tensors if tensor.name not in dropped)
        return replace(choice.packed, files=files, tensors=tensors, dropped=(*choice.packed.dropped, *sorted(dropped)))
    return Manifest(
        choice.run.format.name,
        iteration.number,
        prefix,
        files,
        kept,
        tuple(sorted(dropped)),
        contents.observation_shape,
        contents.numpy_major,
        contents.pickle_protocol,
        # Later iterations are left out, so that the bytes stay the same while training goes on.
        {number: score for number, score in choice.scores.items() if number <= iteration.number},
        choice.statistics,
        contents.playing,
    )


def summary(choice: Choice, dropped: frozenset[str], manifest: Manifest | None = None) -> StrippedCheckpoint:
    """Where the run's bytes go. Without a manifest, the bytes kept are an estimate."""
    sizes, iteration = choice.run.folder.sizes, choice.iteration
    total = sum(sizes.values())
    gone = [tensor for tensor in choice.contents.tensors if tensor.name in dropped]
    if manifest:
        kept = sum(file.size for file in manifest.files.values())
    else:
        kept = sum(sizes[name] for name in (*iteration.files, *choice.statistics)) - sum(tensor.size for tensor in gone)
    replay = sum(size for name, size in sizes.items() if is_replay(name))
    replay += sum(tensor.size for tensor in gone if tensor.role == "replay")
    training = sum(tensor.size for tensor in gone if tensor.role != "replay")
    other_files = {name for other in choice.run.iterations for name in other.files} - set(iteration.files)
    other_iterations = sum(sizes[name] for name in other_files)
    other = max(0, total - kept - replay - training - other_iterations)
    score = choice.scores.get(iteration.number)
    return StrippedCheckpoint(
        format=choice.run.format.name,
        iteration=iteration.number,
        training_return=score.mean if score else None,
        source_bytes=total,
        kept_bytes=kept,
        dropped_bytes=max(0, total - kept),
        bytes=RunBytes(kept, replay, training, other_iterations, other),
    )
