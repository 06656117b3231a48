"""Which files and versions differ between the training side and the entry."""

from __future__ import annotations

import glob
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from packager.play.reference import Reference
from packager.system.paths import is_inside
from packager.text.package_names import library_name
from packager.text.phrases import listing
from packager.trainers import CONFIGURATION

if TYPE_CHECKING:
    from packager.proof.trial import Trial


def text_digest(path: Path) -> str:
    """The same whatever the line ends, which git may convert."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for line in file:
            digest.update(line.replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def differences(reference: Reference, trial: Trial, side: str) -> str:
    """Lines to append to a finding. `side` names who played the reference."""
    lines = list(_configuration_differences(reference, trial.tree))
    shared = [name for name in reference.files if is_inside(name) and (trial.tree / name).is_file()]
    if files := [name for name in shared if text_digest(trial.tree / name) != reference.files[name]]:
        lines.append(f"These files differ from {side}'s: {listing(files, 8)}.")
    if reference.only_read_there:
        lines.append(f"Only {side} read {listing(reference.only_read_there, 8)}.")
    live = {library_name(name): version for name, version in (trial.recording.versions or {}).items()}
    trained = {library_name(name): version for name, version in reference.versions.items()}
    names = [
        name for name in trained if live.get(name, trained[name]) != trained[name] and name not in ("pip", "wheel")
    ]
    if names:
        names.sort(key=lambda name: name not in trial.settings.training.versions)
        versions = (f"{name} {trained[name]} in {side} and {live[name]} here" for name in names)
        lines.append(f"These versions differ: {listing(versions, 8)}.")
    return "".join(
        f"\n{line}" for line in lines or ["No shared file or version differs, so look at the entry's own code."]
    )


def _configuration_differences(reference: Reference, tree: Path) -> Iterator[str]:
    for name, text in reference.configuration.items():
        if not (is_inside(name) and (tree / name).is_file()):
            in_place = min(tree.rglob(glob.escape(Path(name).name)), default=None)
            if in_place is None:
                yield f"The entry has no {name}."
                continue
            name = in_place.relative_to(tree).as_posix()
        trained, committed = (
            CONFIGURATION.statements(text),
            CONFIGURATION.statements((tree / name).read_text("utf-8", "replace")),
        )
        if lost := [line for line in trained if line not in committed]:
            yield f"{name} lacks: {listing(lost, 4)}"
        if added := [line for line in committed if line not in trained]:
            yield f"{name} adds: {listing(added, 4)}"
