"""Keeps private files out of an entry: those that git ignores, and those that are named or read like a secret.

Only `--include` lets one in. Code often reads such a file and does as well without it, so leaving one out is no error
by itself. `pack` stops unless the entry is seen to play as in training without it.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

from packager.entry.project.copies import Origins, earlier_copies
from packager.entry.project.model import Project, Withheld
from packager.entry.project.training_side import TrainingSide
from packager.repo.ignored import ignored_files
from packager.text.quoting import quote
from packager.text.secrets import why_secret
from packager.trainers.runs.choose import Choice


def not_carried(one: Withheld) -> str:
    return (
        f"{one.path} is read, and was not carried: {one.why}. pack shows whether the entry plays without it. "
        f"To hand it in, run init with --include {quote(one.path)}"
    )


def private_files(files: Mapping[str, Path], side: TrainingSide, packed: Collection[Path] = ()) -> dict[str, Withheld]:
    """Those of the files, by their names in the entry, that may not enter it. `packed` are packed anyway."""
    included = {Path(name).resolve() for name in side.includes}
    by_flag = (*side.configuration_files, *side.stand_ins, side.script, side.preset)
    named = {*included, *packed, *(Path(name).resolve() for name in by_flag if name)}
    files = {name: path for name, path in files.items() if path.resolve() not in included}
    unnamed = [path for path in files.values() if named.isdisjoint([path.resolve(), *path.resolve().parents])]
    ignored = ignored_files(unnamed, Path(side.folder or ".").resolve())
    reasons = {name: why_secret(path) or (path in ignored and "git ignores it") for name, path in files.items()}
    return {name: Withheld(str(files[name]), why) for name, why in reasons.items() if why}


def withhold_private_files(
    project: Project, side: TrainingSide, root: Path, choice: Choice, known: Origins, tracked: Collection[str]
) -> None:
    """Takes them out of the project's copies, out of the files that are used in place, and out of `known`."""
    needed = {name: one.path for name, one in project.copies.items() if one.path}
    needed |= {name: root / name for name in project.in_place if name not in tracked}
    # Without a training side to watch, the code is taken to read what it read the last time.
    read_before = {name: Path(one.path) for name, one in known.withheld.items() if project.used is None}
    needed = {name: path for name, path in read_before.items() if path.is_file()} | needed
    earlier = {name: one.path for name, one in earlier_copies(known, project).items() if one.path}
    statistics = [(choice.run.folder.path / name).resolve() for name in choice.statistics]

    for name, withheld in private_files(earlier | needed, side, statistics).items():
        project.copies.pop(name, None)
        project.in_place.discard(name)
        has_copy = name in known.files and (root / name).is_file()
        if not has_copy:
            known.files.pop(name, None)
        if name in needed or has_copy:
            project.withheld[name] = withheld

    included = {Path(name).resolve() for name in side.includes}
    needed |= {name: root / name for name in project.in_place}
    asked_for = (name for name, path in needed.items() if path.resolve() in included)
    project.allowed_secrets = sorted(name for name in asked_for if why_secret(needed[name]))
