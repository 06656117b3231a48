"""Works out which of the project's files an entry needs, and where each goes.

A file is found from a base: the folder that training was started in, or one on Python's path. If that base is in the
entry, the file is used in place. Otherwise it is copied, to the same path below the entry's root.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence, Set
from pathlib import Path

from packager.checkpoint.folder import walk
from packager.checkpoint.names import is_desktop_litter
from packager.entry.project.model import MAX_FILE_BYTES, STAND_INS, Original, Project
from packager.entry.project.scripts import SCRIPT, free_name
from packager.entry.project.training_side import Observed, TrainingSide
from packager.images.packages import CONSTRAINTS_FILE, OWN_LISTS, flattened, is_ours
from packager.results.errors import UsageError
from packager.settings import Settings
from packager.settings.values import is_function_name
from packager.system import python_imports as modules
from packager.system.paths import is_inside, read_if_present
from packager.text.quoting import quote
from packager.text.sizes import MIB, format_size
from packager.trainers import CONFIGURATION, is_leftover, is_replay
from packager.trainers.configuration import read_source
from packager.trainers.runs.choose import Choice
from packager.trainers.runs.locate import Run

_FILE_NAME = re.compile(r"[\w./\\:~ -]+\.(?:np[yz]|pkl|pickle|json|ya?ml|csv|txt|xml|h5|pth?|bin|dat|png|wad|cfg)")
_ASKS_FOR_METADATA = re.compile(rb"importlib[._]metadata|from importlib import .*metadata|pkg_resources")
_DEEPEST = 30
_MAX_TOTAL_BYTES = 25 * MIB


def gather(
    side: TrainingSide, root: Path, choice: Choice, settings: Settings, observed: Observed | None, tracked: Set[str]
) -> Project:
    """`tracked` are the files that the entry's repository has already."""
    started_in = Path(side.folder or root).resolve()
    project = Project(CONFIGURATION.collect(side.configuration_files, side.bindings, started_in, root))
    gathering = _Gathering(project, side, root, choice.run, tracked)
    gathering.add_configuration()
    gathering.add_asked_for()
    named = [name.partition(":")[0] for name in (settings.policy.network, settings.archive.function) if name]
    gathering.add_modules([*choice.contents.modules, *named], observed)
    if settings.archive.game and project.used:  # A platform's library imports whatever any of its games could use.
        project.used &= project.imported
    gathering.add_data(observed)
    gathering.add_metadata(observed.own_packages if observed else {})
    gathering.add_scripts(settings.submission.entrypoint)
    return project


def own_lists(project: Project, root: Path, copied_before: Collection[str]) -> dict[str, Original]:
    """The project's own lists of packages, where they lie outside the entry and beside its code."""
    folder = project.configuration.started_in
    lists: dict[str, Original] = {}
    has_code = any(one.path and one.path.is_relative_to(folder) for one in project.copies.values())
    if folder.is_relative_to(root) or not has_code:
        return {}

    def is_free(name: str) -> bool:
        return name in copied_before or not (root / name).exists()

    if (folder / OWN_LISTS[0]).is_file() and not is_ours(folder, OWN_LISTS[0]):
        name = OWN_LISTS[0] if is_free(OWN_LISTS[0]) and OWN_LISTS[1] not in copied_before else OWN_LISTS[1]
        texts = zip((name, CONSTRAINTS_FILE), flattened(folder, OWN_LISTS[0]), strict=True)
        lists |= {copy: Original(folder / OWN_LISTS[0], text) for copy, text in texts if text or copy == name}
    if (folder / "apt.txt").is_file() and is_free("apt.txt"):
        lists["apt.txt"] = Original(folder / "apt.txt")
    return lists


class _Gathering:
    def __init__(self, project: Project, side: TrainingSide, root: Path, run: Run, tracked: Set[str]) -> None:
        self.project, self.side, self.root, self.tracked = project, side, root, tracked
        self.started_in = project.configuration.started_in
        self.scripts = {name: Path(path) for name, path in ((SCRIPT, side.script), ("preset.py", side.preset)) if path}
        beside = [path.resolve().parent for path in (*self.scripts.values(), *project.configuration.sources)]
        self.places = list(dict.fromkeys([self.started_in, *beside, self.started_in / "src", root]))
        self.bases = {self.started_in}
        self.of_the_run = {(run.folder.path / name).resolve() for one in run.iterations for name in one.files}
        self.taken = {path.resolve() for path in self.scripts.values()}
        self.carried_bytes = 0

    def add_configuration(self) -> None:
        origins = {name: path for path, name in self.project.configuration.sources.items()}
        for name, text in self.project.configuration.files.items():
            self._put(name, Original(origins.get(name), text))
        if self.started_in != self.root and self.started_in.is_relative_to(self.root):
            self.project.folder = self.started_in.relative_to(self.root).as_posix()

    def add_asked_for(self) -> None:
        for path in map(Path, self.side.stand_ins):
            in_place = path.parent != self.root and path.is_relative_to(self.root)
            folder = path.parent.relative_to(self.root).as_posix() if in_place else STAND_INS
            self.project.stand_ins = list(dict.fromkeys([*self.project.stand_ins, folder]))
            for file in _files_in(path, "--stand-in"):
                self._put(f"{folder}/{file.relative_to(path.parent).as_posix()}", Original(file))
        for path in map(Path, self.side.includes):
            if self.root.is_relative_to(path):
                raise UsageError(f"--include {path} holds the entry itself.", "Name the files or folders in it.")
            base = next(one for one in (self.root, self.started_in, path.parent) if path.is_relative_to(one))
            for file in _files_in(path, "--include"):
                self._put(file.relative_to(base).as_posix(), Original(file))

    def add_modules(self, in_checkpoint: Sequence[str], observed: Observed | None) -> None:
        side = self.side
        functions = [name for name in (side.policy, side.create_agent, side.environment) if name]
        names = [*self.project.configuration.imports, *side.imports, *in_checkpoint]
        names += [name.partition(":")[0] for name in functions if is_function_name(name)]
        for path in self.scripts.values():
            names += modules.imports_of(read_source(path).encode())
        loaded, outside = {}, {}
        for name, file in (observed.modules if observed else {}).items():
            path = Path(file)
            base = modules.import_folder(name, path) or self.started_in
            if any(path.is_relative_to(place) for place in self.places):
                loaded[path] = base
                names += [name] if modules.import_folder(name, path) else []
            elif path not in self.taken:
                outside[name.partition(".")[0]] = base
        places = list(dict.fromkeys([*loaded.values(), *self.places]))
        found = modules.gather(names, places, whole_packages=not side.python)
        self.project.imported = found.libraries - {Path(path).stem for path in (*side.stand_ins, *side.includes)}
        self.project.used = {*observed.libraries, *outside} if observed else None
        for path, base in (found.files | loaded).items():
            self.bases.add(base)
            self._carry(path, base)
        inside = (base for base in self.bases if base.is_relative_to(self.root) and base != self.root)
        self.project.paths = sorted(base.relative_to(self.root).as_posix() for base in inside)

    def add_data(self, observed: Observed | None) -> None:
        for text in dict.fromkeys(self.project.configuration.strings):
            self._add_named(text, is_watched=observed is not None)
        for name, is_relative in (observed.files if observed else {}).items():
            path = Path(name)
            around = [base for base in self.bases if path.is_relative_to(base)]
            if path.is_file():
                self._carry(path, self.started_in if is_relative or not around else max(around))

    def add_metadata(self, packages: Mapping[str, str]) -> None:
        """Her own package is carried and not installed, and its code may still ask for its version."""
        sources = (path for path in self.taken | {self.root / name for name in self.tracked} if path.suffix == ".py")
        if packages and any(_ASKS_FOR_METADATA.search(read_if_present(path) or b"") for path in sources):
            for name, version in packages.items():
                text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
                self._put(f"{name}.dist-info/METADATA", Original(None, text))

    def add_scripts(self, entrypoint: str) -> None:
        """Last, because the name of the entry's script depends on whether a run.py of the project's is needed."""
        side, project, present = self.side, self.project, self.root / SCRIPT
        is_started = SCRIPT.encode() in re.findall(rb"[\w.]+", read_if_present(self.root / entrypoint) or b"")
        brings_script = side.script or side.configuration_files or side.environment or side.preset
        is_in_the_way = present.is_file() and str(present) != side.script and brings_script and not is_started
        project.script = free_name(self.root, SCRIPT, is_taken=SCRIPT in project.copies or bool(is_in_the_way))
        for name, path in self.scripts.items():
            self._put(project.script if name == SCRIPT else name, Original(path.resolve(), read_source(path)))

    def _add_named(self, text: str, *, is_watched: bool) -> None:
        path, problems = Path(os.path.normpath(self.started_in / text)), self.project.problems
        if os.path.isfile(path):
            if os.path.isabs(text):
                problems.append(f"The configuration names {text}, a path of this machine. Make it a relative one.")
            self._carry(path, self.started_in)
        elif is_watched:
            return
        elif os.path.isdir(path) and "/" in text and not any(file.is_relative_to(path) for file in self.taken):
            problems.append(
                f"The configuration names the folder {text}. If the agent reads it: --include {quote(text)}"
            )
        elif _FILE_NAME.fullmatch(text):
            problems.append(f"Could not find {text}, which the configuration names. Run init where training started.")

    def _carry(self, path: Path, base: Path) -> None:
        """For a file that the entrant did not name."""
        if path in self.taken or path.resolve() in self.of_the_run or is_replay(str(path)) or is_leftover(str(path)):
            return
        base = self.root if base.is_relative_to(self.root) else base
        name = path.relative_to(base).as_posix() if path.is_relative_to(base) else None
        if base == self.root and name in self.tracked:
            return
        is_within = name and any(path.resolve().is_relative_to(place) for place in self.places)
        reason = self._why_too_large(path) if is_within else "it is outside the project"
        if reason or name is None:
            self.taken.add(path)
            remedy = f"To carry it, run init with --include {quote(path)}"
            self.project.problems.append(f"{path} is needed, and was not carried: {reason}. {remedy}")
        else:
            self.carried_bytes += path.stat().st_size
            self._put(name, Original(path))

    def _why_too_large(self, path: Path) -> str | None:
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            return f"it has {format_size(size)}"
        if self.carried_bytes + size > _MAX_TOTAL_BYTES:
            return f"{format_size(self.carried_bytes)} are carried already"
        return None

    def _put(self, name: str, original: Original) -> None:
        if original.path:
            self.taken.add(original.path)
        if original.path == self.root / name:
            self.project.in_place.add(name)
        elif is_inside(name):
            self.project.copies.setdefault(name, original)


def _files_in(path: Path, flag: str) -> list[Path]:
    if not path.exists():
        raise UsageError(f"{flag} {path} does not exist.", "Check the path.")
    if path.is_file():
        return [path]
    names = (name for name, _ in walk(path, _DEEPEST))
    return [path / name for name in names if "__pycache__" not in name and not is_desktop_litter(name)]
