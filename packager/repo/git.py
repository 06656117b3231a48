"""Runs git. Everything else in `repo` goes through here."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from packager.results.errors import MachineError, UsageError
from packager.text.portable import decode_name, encode_name
from packager.text.quoting import command
from packager.text.secrets import without_passwords

# Inside a hook these point at the hook's repository, which need not be the one that was asked for.
_REPOSITORY_VARIABLES = re.compile(
    r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|PREFIX|NAMESPACE"
    r"|ATTR_SOURCE|\w+_PATHSPECS)"
)
# A clone sees no replacements, and reading must neither fetch nor start a program named in the configuration.
_QUIET = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
_KILLED = {128 + signal.SIGINT, 128 + signal.SIGTERM}
"""How git-lfs exits on a signal."""
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


class GitError(MachineError):
    def __init__(self, arguments: tuple[str, ...], result: subprocess.CompletedProcess[bytes]) -> None:
        self.detail = without_passwords((result.stderr or result.stdout).decode(errors="replace").strip())
        # Git often says only that it could not write.
        full = bool(re.search("No space left|Disk quota|unable to write", self.detail))
        with suppress(OSError):  # The folder may have been a temporary one.
            full = full or shutil.disk_usage(result.args[2]).free < 2**20
        fix = "Free some disk space" if full else "Mend what git reports"
        super().__init__(f"git {arguments[0]} failed: {self.detail}", f"{fix}, then run the command again.")


@dataclass(frozen=True)
class Repository:
    root: Path
    """The top of the work tree, or the repository itself when it is bare."""
    git_dir: Path
    common_dir: Path
    bare: bool = False
    shallow: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: tuple[str, ...] = ()
    """Configuration for our own calls alone, each as `key=value`."""
    runs_hooks: bool = False
    patience: float | None = None
    """Seconds after which a call is given up."""

    def unattended(self, seconds: float) -> Repository:
        """For a question to a server that is not worth a prompt or a wait."""
        silent = self.using(
            GIT_TERMINAL_PROMPT="0", GCM_INTERACTIVE="never", GIT_ASKPASS="", SSH_ASKPASS_REQUIRE="never"
        )
        return replace(silent, patience=seconds)

    def configured(self, *settings: str) -> Repository:
        return replace(self, settings=(*self.settings, *settings))

    def with_hooks(self) -> Repository:
        return replace(self, runs_hooks=True)

    def using(self, **variables: str) -> Repository:
        return replace(self, variables={**self.variables, **variables})

    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(name)}
        return {**inherited, **_QUIET, **self.variables}

    def _command(self, arguments: tuple[str, ...]) -> list[str]:
        settings = ["core.fsmonitor=", *self.settings]
        if not self.runs_hooks:
            # Nearly every run of git-lfs, even as a filter, writes its hooks into this folder, which may be shared.
            settings.append(f"core.hooksPath={self.common_dir / 'rlsubmit' / 'hooks'}")
        if self.bare:
            settings.append("safe.bareRepository=all")
        return ["git", "-C", str(self.root), *(word for one in settings for word in ("-c", one)), *arguments]

    def attempt(
        self, *arguments: str, stdin: bytes = b"", shielded: bool = False
    ) -> subprocess.CompletedProcess[bytes]:
        """`shielded` lets git finish though we are killed, so that it leaves no lock or half-made change."""
        try:
            with _input(stdin) as source:
                result = subprocess.run(
                    self._command(arguments),
                    stdin=source,
                    capture_output=True,
                    env=self.environment(),
                    start_new_session=shielded or self.patience is not None,  # Without a terminal, ssh asks nothing.
                    timeout=self.patience,
                    check=False,
                )
        except subprocess.TimeoutExpired:
            raise MachineError(f"git {arguments[0]} did not answer in time.", "Run the command again.") from None
        except FileNotFoundError:
            raise MachineError("git is not installed.", "Install git 2.31 or newer.") from None
        # Callers take an exit code for git's answer, and one that was killed has given none.
        if result.returncode < 0 or result.returncode in _KILLED:
            raise MachineError(f"git {arguments[0]} was killed before it had finished.", "Run the command again.")
        return result

    def run(self, *arguments: str, stdin: bytes = b"", shielded: bool = False) -> bytes:
        result = self.attempt(*arguments, stdin=stdin, shielded=shielded)
        if result.returncode:
            raise GitError(arguments, result)
        return result.stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return decode_name(self.run(*arguments, stdin=stdin)).rstrip("\n")

    def maybe(self, *arguments: str) -> str | None:
        result = self.attempt(*arguments)
        return None if result.returncode else decode_name(result.stdout).rstrip("\n")

    def fields(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """NUL-separated output."""
        return decode_name(self.run(*arguments, stdin=stdin)).split("\0")[:-1]

    @contextmanager
    def stream(self, *arguments: str, stdin: bytes) -> Iterator[IO[bytes]]:
        """Gives git's output to be read to its end. Leaving the block raises unless git succeeded."""
        with (
            _input(stdin) as source,
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                self._command(arguments),
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=self.environment(),
                bufsize=2**20,
            ) as process,
        ):
            assert process.stdout
            try:
                yield process.stdout
                if process.stdout.read(1) or process.wait():
                    errors.seek(0)
                    raise GitError(arguments, subprocess.CompletedProcess(process.args, 1, b"", errors.read()))
            finally:
                process.kill()

    def has_commit(self, name: str) -> bool:
        return self.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}") is not None

    def config(self) -> dict[str, str]:
        entries = (entry.partition("\n") for entry in self.fields("config", "--list", "-z"))
        return {key: value for key, _, value in entries}

    def printed(self, *arguments: str) -> str:
        """A git command on this repository, to paste where the user stands."""
        return command("git", *self._elsewhere(), *arguments)

    def printed_rlsubmit(self, *arguments: str) -> str:
        return command("rlsubmit", *arguments, *self._elsewhere())

    def printed_path(self, path: str) -> str:
        location = self.root / path
        return str(location.relative_to(Path.cwd()) if location.is_relative_to(Path.cwd()) else location)

    def _elsewhere(self) -> list[str]:
        return [] if self.root == Path.cwd() else ["-C", self.printed_path("")]


@contextmanager
def _input(data: bytes) -> Iterator[int]:
    """Input from a file, which git reads whole even if we die, and which cannot fill a pipe."""
    if not data:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


def nul_joined(items: Iterator[str] | list[str]) -> bytes:
    return encode_name("".join(f"{item}\0" for item in items))


def at(path: Path) -> Repository:
    """For commands that need no repository yet."""
    return Repository(path, path, path)


def find_repository(path: Path) -> Repository:
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder.", "Give the submission repository with -C.")
    questions = ("--is-bare-repository", "--is-shallow-repository", "--is-inside-work-tree", "--git-dir")
    # The user has named this folder, which is what safe.bareRepository asks for.
    result = (
        at(path)
        .configured("safe.bareRepository=all")
        .attempt("rev-parse", "--path-format=absolute", *questions, "--git-common-dir", "--show-cdup")
    )
    if result.returncode:
        if b"not a git repository" not in result.stderr:
            raise GitError(("rev-parse",), result)
        fix = "Give the submission repository with -C, or make one: " + command("rlsubmit", "init", "RUN", "-C", path)
        raise UsageError(f"{path} is not in a git repository.", fix)
    answers = decode_name(result.stdout).split("\n")
    if answers[0].startswith("--"):
        raise MachineError("This git is too old.", "Install git 2.31 or newer.")
    _, shallow, inside, git_dir, common_dir, up = answers[:6]
    root = (path.resolve() / up).resolve() if inside == "true" else Path(git_dir)
    return Repository(root, Path(git_dir), Path(common_dir), inside != "true", shallow == "true")


def find_work_tree(path: Path) -> Repository:
    repository = find_repository(path)
    if repository.bare:
        raise UsageError(f"{path} has no work tree.", "Run this in an ordinary clone.")
    return repository


def resolve_commit(repository: Repository, ref: str) -> str:
    reading = repository.using(**OFFLINE)
    if commit := reading.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"):
        return commit
    if not reading.text("for-each-ref", "--count=1"):
        fix = "Commit the entry, or let rlsubmit do it: " + repository.printed_rlsubmit("pack", "RUN")
        raise UsageError(f"{repository.root} has no commits.", fix)
    raise UsageError(f"{ref} names no commit.", f"List the tags: {repository.printed('tag', '--list')}")
