"""A commit made in an index of its own. The user's branch, index and work tree change only on `publish`."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from packager.repo.git import Repository, nul_joined
from packager.repo.index import index_entries, set_entries, store_blob
from packager.repo.lfs_setup import LFS_FILTER, enable_lfs
from packager.repo.snapshot import EXECUTABLE, FILE
from packager.results.errors import MachineError, UsageError
from packager.system.guard import Claim
from packager.system.paths import SCRATCH_PREFIX, read_if_present
from packager.text.portable import encode_name

Edit = Callable[[bytes | None], bytes]
"""From a file's content, or None where it is absent, to its new content."""

SET_IDENTITY = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}


def require_settled(repository: Repository) -> None:
    """Changing the index in the middle of one of these would settle its conflicts unasked."""
    under_way = next((what for name, what in _UNFINISHED.items() if (repository.git_dir / name).exists()), None)
    if under_way == "bisect":
        raise UsageError("A bisect is under way.", f"End it first: {repository.printed('bisect', 'reset')}")
    if under_way or repository.run("ls-files", "--unmerged"):
        message = f"A {under_way} is under way." if under_way else "Some files have conflicts."
        raise UsageError(message, f"Finish or abort it first: {repository.printed('status')}")


def require_committable(repository: Repository) -> None:
    require_settled(repository)
    if not has_identity(repository):
        raise MachineError("Git does not know who you are, so it cannot commit.", SET_IDENTITY)


def has_identity(repository: Repository) -> bool:
    return bool(repository.maybe("var", "GIT_AUTHOR_IDENT") and repository.maybe("var", "GIT_COMMITTER_IDENT"))


def followed(repository: Repository, path: str) -> str:
    """The file in the work tree that a path stands for, if it is a link to one."""
    target = (repository.root / path).resolve()
    return target.relative_to(repository.root).as_posix() if target.is_relative_to(repository.root) else path


def _blob(entry: str | None) -> str | None:
    return entry and entry.split()[1]


class Candidate:
    def __init__(self, repository: Repository, scratch: Path) -> None:
        self.repository = repository
        self.branch = repository.maybe("symbolic-ref", "--quiet", "HEAD")
        self.parent = repository.maybe("rev-parse", "--verify", "--quiet", "HEAD")
        if (repository.git_dir / "index").exists():
            shutil.copy2(repository.git_dir / "index", scratch / "index")
        self.side = repository.configured(*LFS_FILTER).using(
            GIT_INDEX_FILE=str(scratch / "index"), GIT_LITERAL_PATHSPECS="1"
        )
        self.only_staged: set[str] = set()
        """Files whose staged version is neither HEAD's nor the one on disk, and so exists in the index alone."""
        self.tracked = index_entries(self.side)
        self.edits: dict[str, list[Edit]] = {}
        self.executables: set[str] = set()
        self.deleted: list[str] = []
        self.claims: dict[str, Claim] = {}
        """For the files that are replaced or deleted whole. Other edits are made to whatever a file then holds."""

    def remove(self, paths: Iterable[str]) -> None:
        set_entries(self.side, dict.fromkeys(paths))

    def take_changes(self) -> None:
        before = index_entries(self.side)
        against_head = ("diff-index", "--cached", "--name-only", "--no-renames", "-z", "HEAD")
        staged = set(self.side.fields(*against_head)) if self.parent else set(before)
        self.side.run("add", "--update")
        after = index_entries(self.side)
        self.only_staged = {path for path in staged & set(before) if _blob(before[path]) != _blob(after.get(path))}

    def newly_staged(self) -> list[str]:
        added = ("diff-index", "--cached", "--name-only", "--no-renames", "--diff-filter=A", "-z", "HEAD")
        return [path for path in (self.side.fields(*added) if self.parent else self.tracked) if path in self.tracked]

    def leave_staged(self, paths: list[str]) -> None:
        """Out of the candidate, and as they are in the user's index."""
        self.remove(paths)
        self.only_staged.update(paths)

    def untracked(self) -> list[str]:
        others = self.side.fields("ls-files", "--others", "--exclude-standard", "-z")
        return [path for path in others if not any(part.startswith(SCRATCH_PREFIX) for part in path.split("/"))]

    def add(self, paths: list[str]) -> None:
        if paths:
            self.side.run("add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=nul_joined(paths))

    def put(self, path: str, content: bytes, *, executable: bool = False) -> None:
        set_entries(self.side, {path: f"{EXECUTABLE if executable else FILE} {store_blob(self.side, content)}"})

    def replace(self, path: str, content: bytes, *, executable: bool = False, claim: Claim | None = None) -> None:
        """`claim` is for a file that was looked at earlier."""
        self.claims.setdefault(path, claim or Claim.as_it_is(self.repository.root / path))
        self.edit(path, lambda _: content, executable=executable)

    def edit(self, path: str, edit: Edit, *, executable: bool = False) -> None:
        """Change a file in the candidate now, and in the work tree on `publish`."""
        path = followed(self.repository, path)
        self.edits.setdefault(path, []).append(edit)
        if executable:
            self.executables.add(path)
        content = self._edited(path, read_if_present(self.repository.root / path))
        # With --path, git converts line ends as it will when it looks at the work tree's file.
        blob = self.side.text("hash-object", "-w", "--stdin", f"--path={path}", stdin=content)
        set_entries(self.side, {path: f"{EXECUTABLE if executable else FILE} {blob}"})

    def delete(self, path: str) -> None:
        """From the candidate now, and from the work tree on `publish`. For a file that rlsubmit wrote."""
        self.remove([path])
        self.deleted.append(path)
        self.claims.setdefault(path, Claim.as_it_is(self.repository.root / path))

    def content(self, path: str) -> bytes | None:
        entry = index_entries(self.side).get(path)
        return self.side.run("cat-file", "blob", str(_blob(entry))) if entry else None

    def _edited(self, path: str, content: bytes | None) -> bytes:
        for edit in self.edits[path]:
            content = edit(content)
        return content or b""

    def commit(self, message: str) -> str:
        """The new commit, or HEAD if nothing differs from it."""
        tree = self.side.text("write-tree")
        if self.parent and tree == self.side.text("rev-parse", f"{self.parent}^{{tree}}"):
            return self.parent
        return self.side.text(
            "commit-tree", tree, *(["-p", self.parent] if self.parent else []), stdin=message.encode()
        )

    def require_unmoved(self) -> None:
        now = (
            self.repository.maybe("symbolic-ref", "--quiet", "HEAD"),
            self.repository.maybe("rev-parse", "-q", "--verify", "HEAD"),
        )
        if now != (self.branch, self.parent):
            raise UsageError("HEAD moved while the candidate was being tested.", "Run the command again.")
        require_settled(self.repository)
        for claim in self.claims.values():
            claim.require_unchanged()

    def publish(self, commit: str, tag: str | None, message: str) -> None:
        """Files, then the index, then the refs in one transaction: after a kill at any point a rerun ends the same."""
        repository = self.repository
        enable_lfs(repository)
        for path in self.edits:
            present = read_if_present(repository.root / path)
            if (content := self._edited(path, present)) != present:
                claim = self.claims.get(path) or Claim.holding(repository.root / path, present)
                claim.write(content, executable=path in self.executables)
        for path in self.deleted:
            self.claims[path].remove()
        entries = index_entries(self.side)
        # Only what the candidate changed, so that whatever the user staged meanwhile stays.
        changed = {p: entries.get(p) for p in {*entries, *self.tracked} if entries.get(p) != self.tracked.get(p)}
        set_entries(repository, {p: entry for p, entry in changed.items() if p not in self.only_staged}, shielded=True)
        updates = f"update HEAD {commit} {self.parent or '0' * len(commit)}\n"
        if tag:
            tagger = repository.text("var", "GIT_COMMITTER_IDENT")
            body = f"object {commit}\ntype commit\ntag {tag}\ntagger {tagger}\n\n{message}"
            updates += f"create refs/tags/{tag} {repository.text('mktag', stdin=encode_name(body))}\n"
        repository.with_hooks().run(
            "update-ref", "-m", "rlsubmit pack", "--stdin", stdin=encode_name(updates), shielded=True
        )
        repository.attempt("update-index", "-q", "--refresh", shielded=True)
