"""What `compare` is given: refs, runs and iterations, and for matches also archives, `main.py` files and folders."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from packager.archives.reading import MAX_EXPANDED_BYTES, is_archive_name, list_archive, unpack
from packager.engines import choose_engine
from packager.entry.project.scripts import MAIN
from packager.entry.reference.step import ReferenceOptions
from packager.entry.stripping import StripOptions
from packager.repo.candidate import require_committable
from packager.repo.export import exported
from packager.repo.folder import files_below
from packager.repo.git import Repository, find_work_tree
from packager.repo.lock import exclusive
from packager.results.errors import UsageError
from packager.results.outcome import Outcome
from packager.rules.opening import CheckOptions, open_submission
from packager.settings import Flags, Settings
from packager.system.digests import digest_of
from packager.system.paths import LOADER_FILE, copy_into
from packager.system.python_imports import gather, imports_of, named_files
from packager.targets import target_of
from packager.targets.archive.target import ArchiveTarget
from packager.targets.model import Destination
from packager.targets.preparing import CandidateOptions, gather_parts, prepare, settings_on_disk
from packager.text.package_names import library_name
from packager.text.phrases import listing
from packager.text.sizes import format_size
from packager.trainers.runs.locate import locate

_WHAT_PLAYS = (MAIN, LOADER_FILE)


def as_run(name: str) -> tuple[Path, str | None] | None:
    """The run and the iteration, if that is what the name stands for."""
    if Path(name).exists() or Path(f"{name}.index").exists():
        return Path(name), None
    path, _, iteration = name.rpartition("@")
    return (Path(path), iteration) if path and Path(path).exists() else None


@contextlib.contextmanager
def commit_of(outcome: Outcome, repository: Repository, name: str, flags: Flags) -> Iterator[str]:
    """A run is played with the entry's files as they are now, as `pack` would commit them."""
    run = as_run(name)
    if run is None:
        yield name
        return
    repository = find_work_tree(repository.root)
    require_committable(repository)
    settings = settings_on_disk(repository, flags, run[0])
    options = CandidateOptions(StripOptions(run[1]), ReferenceOptions(go_without=True))
    with exclusive(repository) as scratch:
        parts = gather_parts(
            outcome, locate(run[0], any_file=bool(settings.submission.policy)), repository, settings, options, scratch
        )
        yield prepare(outcome, parts, choose_engine(settings, outcome.notes.append)).commit


def is_a_bot(name: str) -> bool:
    """Whether it is an archive, a file or a folder that plays as it is. Any other path is a run's."""
    path = Path(name)
    if path.is_dir():
        return any((path / one).is_file() for one in _WHAT_PLAYS)
    if path.is_file() and zipfile.is_zipfile(path):  # So is a model of torch's or of Stable-Baselines3's.
        with zipfile.ZipFile(path) as archive:
            return path.suffix == ".zip" and any(one.endswith(".py") for one in archive.namelist())
    # Torch's older files are often named .pth.tar.
    return path.is_file() and is_archive_name(name) and (path.suffix != ".tar" or tarfile.is_tarfile(path))


def copy_bot(outcome: Outcome, path: Path, folder: Path, settings: Settings) -> None:
    if path.is_file() and path.suffix != ".py":
        unpack(list_archive(path), folder)
        return
    files = _in_folder(path) if path.is_dir() else {**_beside(path, target_of(settings).own_libraries), MAIN: path}
    if (size := sum(one.stat().st_size for one in files.values())) > MAX_EXPANDED_BYTES:
        message = f"{path} has {format_size(size)}, and a player may have {format_size(MAX_EXPANDED_BYTES)}."
        raise UsageError(message, f"Give its {MAIN} or its archive instead.")
    if path.is_file() and len(files) > 1:
        outcome.notes.append(f"{path} plays with {listing(sorted(files.keys() - {MAIN}))} from its folder.")
    copy_into(folder, files)


def _in_folder(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for below, folders, names in os.walk(folder):
        shown = (one for one in folders if not one.startswith((".", "__pycache__")))
        folders[:] = [one for one in shown if not Path(below, one, "pyvenv.cfg").exists()]
        paths = filter(Path.is_file, (Path(below, name) for name in names))
        files |= {path.relative_to(folder).as_posix(): path for path in paths}
    return files


def _beside(script: Path, platforms_own: Sequence[str]) -> dict[str, Path]:
    """The modules that it imports from its folder, and the files there that any of them names."""
    folder = script.parent
    imported = gather(imports_of(script.read_bytes()), [folder], whole_packages=True).files
    modules = [path for path in imported if library_name(path.relative_to(folder).parts[0]) not in platforms_own]
    named = named_files(folder, [script, *modules])
    return {path.relative_to(folder).as_posix(): path for path in (*modules, *named) if path != script}


def copy_entry(
    outcome: Outcome, repository: Repository, name: str, flags: Flags, folder: Path, *, as_archive: bool
) -> None:
    """A ref, or a run with the entry's files, as it would be handed in."""
    with (
        commit_of(outcome, repository, name, flags) as commit,
        tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
    ):
        submission = open_submission(outcome, repository, CheckOptions(commit, flags=flags))
        target = target_of(submission.settings)
        if as_archive and issubclass(target, ArchiveTarget):
            made = target(repository, submission.settings, Destination(is_trial=True)).make(submission, Path(scratch))
            unpack(list_archive(made), folder)
        else:
            with exported(submission.snapshot, Path(scratch)) as tree:
                shutil.copytree(tree, folder, symlinks=True)


def digest_of_folder(folder: Path) -> str:
    files = [(path.relative_to(folder).as_posix(), digest_of(path)) for path in files_below(folder)]
    return hashlib.sha256(ascii(files).encode()).hexdigest()
