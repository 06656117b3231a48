"""The checkpoint folder that the training side loads: links to the run's own files, with a manifest for the loader.

It is not the run's folder itself, where a `load` would also find the other iterations.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from packager.checkpoint import alter
from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, PackedFile
from packager.system.digests import digest_of
from packager.system.paths import is_inside
from packager.trainers import is_replay
from packager.trainers.runs.choose import Choice
from packager.trainers.runs.statistics import is_named_like_statistics
from packager.trainers.runs.strip import describe, tensors_to_drop, write_checkpoint

_DESCRIPTIONS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".txt", ".csv", ".pkl", ".pickle")


def write_view(choice: Choice, out: Path) -> Manifest:
    """Fills the new folder `out`."""
    out.mkdir()
    run, iteration = choice.run, choice.iteration
    dropped, originals = tensors_to_drop(choice, slim=False), [*iteration.files, *choice.statistics]
    manifest = describe(choice, {}, choice.contents.tensors, frozenset(), iteration.prefix)
    if not run.format.is_loose:
        # Such a trainer's state files name the run's own folder, and its replay may lie among the weights.
        manifest = write_checkpoint(choice, dropped, out)
        originals = [] if dropped or iteration.missing else [one for one in iteration.weights if one in manifest.files]
    _link(run.folder.path, [*originals, *unpacked_files(choice)], out)
    manifest = replace(manifest, files={**manifest.files, **{name: _described(out / name) for name in originals}})
    (out / MANIFEST_FILE).write_bytes(manifest.serialize())
    return manifest


def write_nudged(choice: Choice, view: Path, manifest: Manifest) -> list[str]:
    """Returns two folders beside the view, with the weights nudged either way."""
    kind, folder = choice.run.format, DiskFolder(view)
    if kind.write_altered is None:
        return []
    iteration = choice.iteration if kind.is_loose else kind.find(folder)[0]
    copies = {sign: view.with_name(f"nudged{sign}") for sign in (1, -1)}
    for sign, out in copies.items():
        alter.write_altered(folder, kind, iteration, manifest, alter.nudged(sign), out)
        _link(choice.run.folder.path, unpacked_files(choice), out)
    return list(map(str, copies.values()))


def unpacked_files(choice: Choice) -> list[str]:
    """Those beside the weights that may describe them, such as a config.json, and that are not packed."""
    run = choice.run
    taken = {MANIFEST_FILE, *run.format.state_files, *(name for one in run.iterations for name in one.files)}
    own_endings = tuple(Path(name).suffix for name in choice.iteration.weights if Path(name).suffix)
    names = (name for name in DiskFolder(run.folder.path, 0).sizes if name.endswith(_DESCRIPTIONS))
    return [
        name for name in names if not (name in taken or name.endswith(own_endings) or is_named_like_statistics(name))
    ]


def supply(choice: Choice, folders: Iterable[Path], asked_for: Iterable[str]) -> list[str]:
    """Links those of these files that the run has and the folders lack, but for other iterations. Returns them."""
    run, (view, *others) = choice.run, folders
    barred = {
        MANIFEST_FILE,
        *(name for one in run.iterations if one.number != choice.iteration.number for name in one.files),
    }
    names = (name for name in asked_for if name not in barred and not is_replay(name) and not (view / name).exists())
    found = sorted(name for name in names if is_inside(name) and (run.folder.path / name).is_file())
    for folder in (view, *others):
        _link(run.folder.path, found, folder)
    return found


def _link(folder: Path, names: Iterable[str], out: Path) -> None:
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).unlink(missing_ok=True)
        try:
            (out / name).symlink_to((folder / name).absolute())
        except OSError:  # Windows allows links only in developer mode.
            shutil.copyfile(folder / name, out / name)


def _described(path: Path) -> PackedFile:
    return PackedFile(path.stat().st_size, str(digest_of(path)))
