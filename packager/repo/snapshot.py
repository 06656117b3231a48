"""A commit as a fresh clone will see it, read with a fixed number of git processes."""

from __future__ import annotations

import io
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import BinaryIO, NamedTuple

from packager.repo.clean_room import lfs_paths
from packager.repo.git import OFFLINE, Repository
from packager.repo.lfs_store import State, Store, store_of
from packager.repo.pointer import MAX_POINTER_BYTES, Pointer, looks_like_pointer, parse_pointer
from packager.results.errors import MachineError, Unavailable, UsageError
from packager.system.paths import LOADER_FILE, join
from packager.text.decoding import MAX_TEXT_BYTES
from packager.text.portable import decode_name

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
UNKNOWN = -1
"""The size of a blob that a partial clone left out."""
_MIN_POINTER_BYTES = 60
_MAX_LINK_BYTES = 4096
_MAX_LINK_HOPS = 40


class TreeEntry(NamedTuple):
    mode: str
    blob: str
    size: int


@dataclass
class Snapshot:
    repository: Repository
    commit: str | None
    """None for the index."""
    config: Mapping[str, str]
    entries: dict[str, TreeEntry]
    pointers: dict[str, Pointer] = field(default_factory=dict)
    broken_pointers: list[str] = field(default_factory=list)
    attributes: dict[str, bytes] = field(default_factory=dict)
    lfs_ruled: set[str] = field(default_factory=set)
    _states: dict[Pointer, State] = field(default_factory=dict)

    @cached_property
    def store(self) -> Store:
        return store_of(self.repository, self.config)

    @cached_property
    def unknown(self) -> list[str]:
        return [path for path, entry in self.entries.items() if entry.size == UNKNOWN]

    @cached_property
    def special(self) -> dict[str, TreeEntry]:
        """Symbolic links and submodules."""
        return {path: entry for path, entry in self.entries.items() if entry.mode in (SYMLINK, SUBMODULE)}

    def size(self, path: str) -> int:
        """The size in a checkout: for a file in LFS, the size that its pointer records."""
        return self.pointers[path].size if path in self.pointers else self.entries[path].size

    def is_file(self, path: str) -> bool:
        return path in self.entries and self.entries[path].mode in (FILE, EXECUTABLE)

    def object_state(self, pointer: Pointer) -> State:
        if pointer not in self._states:
            self._states[pointer] = self.store.state(pointer)
        return self._states[pointer]

    def open(self, path: str) -> BinaryIO:
        """The file's content, from LFS where it is there."""
        if pointer := self.pointers.get(path):
            if self.object_state(pointer) != "present":
                raise Unavailable(path)
            return open(self.store.path(pointer), "rb") if pointer.size else io.BytesIO()
        entry = self.entries[path]
        if entry.size == UNKNOWN or path in self.broken_pointers:
            raise Unavailable(path)
        file = io.BytesIO() if entry.size <= MAX_TEXT_BYTES else tempfile.TemporaryFile()  # noqa: SIM115
        with self.repository.stream("cat-file", "blob", entry.blob, stdin=b"") as output:
            shutil.copyfileobj(output, file)
        if file.tell() != entry.size:
            raise _unreadable(self.repository, path)
        file.seek(0)
        return file

    def read(self, path: str) -> bytes | None:
        """A small file, or one byte more than may be parsed of a large one. None if it is absent. Follows links."""
        target = self.resolve(path)
        if target is None or not self.is_file(target):
            return None
        with self.open(target) as file:
            return file.read(MAX_TEXT_BYTES + 1)

    @cached_property
    def link_targets(self) -> dict[str, str]:
        links = [p for p, entry in self.special.items() if entry.mode == SYMLINK and entry.size <= _MAX_LINK_BYTES]
        return {path: decode_name(target) for path, target in self.contents(links)}

    def resolve(self, path: str) -> str | None:
        """Where a path leads once every link in it is followed. None if it leaves the repository or loops."""
        pending, hops = path.split("/"), 0
        reached: list[str] = []
        while pending:
            part = pending.pop(0)
            if part == "..":
                if not reached:
                    return None
                reached.pop()
            elif (target := self.link_targets.get("/".join([*reached, part]))) is not None:
                hops += 1
                if target.startswith("/") or target[1:2] == ":" or hops > _MAX_LINK_HOPS:
                    return None
                pending = target.split("/") + pending
            elif part not in ("", "."):
                reached.append(part)
        return None if reached[:1] == [".git"] else "/".join(reached)

    def contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """The raw blobs of many small files, from one process."""
        wanted = [(path, entry) for path in paths if (entry := self.entries[path]).size != UNKNOWN]
        if not wanted:
            return
        blobs = "".join(f"{entry.blob}\n" for _, entry in wanted).encode()
        with self.repository.stream("cat-file", "--buffer", "--batch=", stdin=blobs) as output:
            for path, entry in wanted:
                data = output.read(entry.size + 2)
                if len(data) != entry.size + 2 or data[0] != 10:
                    raise _unreadable(self.repository, path)
                yield path, data[1:-1]

    def code(self, paths: Iterable[str], endings: tuple[str, ...] = (".py",)) -> Iterator[tuple[str, bytes]]:
        """The content of those that are the entrant's own scripts, and small enough to be read."""
        own = (path for path in paths if path.endswith(endings) and not path.endswith(LOADER_FILE))
        return self.contents(path for path in own if self.is_file(path) and self.size(path) <= MAX_TEXT_BYTES)

    @cached_property
    def _listing(self) -> str:
        return "\0".join(("", *self.entries, ""))

    def containing(self, *pieces: str, any_case: bool = False) -> list[str]:
        """The paths that hold any of the pieces. One search of all paths is far cheaper than a test of each."""
        listing, found = self._listing, {}
        # The dotted capital I is the one letter that grows when lowered, which would shift the positions.
        searched = listing.replace("\u0130", "I").lower() if any_case else listing
        for piece in pieces:
            end = 0
            while (at := searched.find(piece, end)) >= 0:
                start, end = listing.rfind("\0", 0, at) + 1, listing.find("\0", at)
                found[start] = listing[start:end]
        return [found[start] for start in sorted(found)]

    def named(self, name: str) -> list[str]:
        """The files with this name, in any folder."""
        return [path for path in self.containing(name) if path.rpartition("/")[2] == name and self.is_file(path)]


@dataclass(frozen=True)
class CommitFolder:
    """A checkpoint `Folder` in a snapshot."""

    snapshot: Snapshot
    path: str
    sizes: Mapping[str, int]

    def open(self, name: str) -> BinaryIO:
        return self.snapshot.open(self.where(name))

    def where(self, name: str) -> str:
        return join(self.path, name).rstrip("/") or "."


def take_snapshot(repository: Repository, commit: str | None) -> Snapshot:
    """Of a commit, or with None of the index."""
    repository = repository.using(**OFFLINE)
    config = repository.config()
    partial = any(key.endswith((".promisor", ".partialclone")) for key in config)
    entries = _sized(repository, commit) if partial or commit is None else _listed(repository, commit)
    snapshot = Snapshot(repository, commit, config, entries)
    small = [p for p in snapshot.named(".gitattributes") if entries[p].size <= MAX_TEXT_BYTES]
    snapshot.attributes = dict(snapshot.contents(small))
    files = [path for path in entries if path not in snapshot.special] if snapshot.special else list(entries)
    maybe = [path for path in files if _MIN_POINTER_BYTES <= entries[path].size <= MAX_POINTER_BYTES]

    def suspects(paths: list[str]) -> list[tuple[str, bytes]]:
        return [(path, data) for path, data in snapshot.contents(paths) if b"sha256:" in data or b"/spec/v1" in data]

    # Unpacking the small blobs is most of a large repository's time, so two git processes share it.
    with ThreadPoolExecutor(2) as pool:
        halves = pool.map(suspects, (maybe[: len(maybe) // 2], maybe[len(maybe) // 2 :]))
        snapshot.lfs_ruled = lfs_paths(snapshot.attributes, files)
        for path, data in itertools.chain(*halves):
            if pointer := parse_pointer(data):
                snapshot.pointers[path] = pointer
            elif looks_like_pointer(data):
                snapshot.broken_pointers.append(path)
    return snapshot


def _unreadable(repository: Repository, path: str) -> MachineError:
    return MachineError(f"Git cannot read {path}: the repository is damaged.", repository.printed("fsck"))


def _listed(repository: Repository, commit: str) -> dict[str, TreeEntry]:
    entries, pending = {}, b""
    with repository.stream("ls-tree", "-r", "-l", "-z", "--full-tree", commit, stdin=b"") as output:
        while chunk := output.read(2**16):  # Parsed as it comes, while git works on the rest.
            whole, end, pending = (pending + chunk).rpartition(b"\0")
            for record in decode_name(whole + end).split("\0")[:-1]:
                head, _, path = record.partition("\t")
                mode, _, blob, size = head.split()
                if size == "BAD":
                    raise _unreadable(repository, path)
                entries[path] = TreeEntry._make((mode, blob, 0 if size == "-" else int(size)))
    return entries


def _sized(repository: Repository, commit: str | None) -> dict[str, TreeEntry]:
    """Sizes for the blobs that are here, without asking for those that are not: git would fetch each."""
    absent: set[str] = set()
    if commit:
        objects = repository.text("rev-list", "--objects", "--no-object-names", "--missing=print", "--no-walk", commit)
        absent = {line[1:] for line in objects.split() if line[0] == "?"}
        records = repository.attempt("ls-tree", "-r", "-z", "--full-tree", commit)
        if records.returncode:
            raise UsageError("This partial clone lacks the commit's folders.", "Clone it with --filter=blob:none.")
        listing = decode_name(records.stdout).split("\0")[:-1]
    else:
        listing = repository.fields("ls-files", "--stage", "-z")
    rows = [(head.split(), path) for head, _, path in (record.partition("\t") for record in listing)]
    blobs = {path: (head[0], head[2] if commit else head[1]) for head, path in rows}
    asked = sorted({blob for mode, blob in blobs.values() if mode != SUBMODULE} - absent)
    answers = repository.text("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin="\n".join(asked).encode())
    sizes = {blob: int(size) for blob, size in zip(asked, answers.split("\n"), strict=False) if size.isdigit()}
    return {
        path: TreeEntry(mode, blob, 0 if mode == SUBMODULE else sizes.get(blob, UNKNOWN))
        for path, (mode, blob) in blobs.items()
    }
