"""Asks git what a fresh clone would do, away from this machine's configuration, attributes and ignore files."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from packager.repo.git import OFFLINE, GitError, Repository, nul_joined
from packager.system.paths import is_inside
from packager.text.portable import decode_name

_UNCONFIGURED = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
}


@contextmanager
def clean_room(files: Mapping[str, bytes], *, sha256: bool = False) -> Iterator[Repository]:
    """An empty repository whose work tree holds `files`."""
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
        root = Path(name) / "tree"
        git_dir = root / ".git"
        for folder in ("objects", "refs"):
            (git_dir / folder).mkdir(parents=True)
        (git_dir / "HEAD").write_text("ref: refs/heads/main\n")
        extension = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n" if sha256 else ""
        (git_dir / "config").write_text(f"[core]\neol = lf\nlongpaths = true\n{extension}")
        for path, content in files.items():
            if is_inside(path):
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(content)
        homeless = {"HOME": name, "XDG_CONFIG_HOME": name}
        yield Repository(root, git_dir, git_dir, variables={**_UNCONFIGURED, **OFFLINE, **homeless})


def lfs_paths(attributes: Mapping[str, bytes], paths: list[str]) -> set[str]:
    """Those of the paths that the given `.gitattributes` files put in LFS."""
    if not any(b"lfs" in content for content in attributes.values()):
        return set()
    # Git refuses to judge a path outside the work tree. The layout rules report it.
    paths = [path for path in paths if ".." not in path or ".." not in path.split("/")]
    with clean_room(attributes) as room:
        # check-attr flushes after every path unless it is told not to.
        output = room.using(GIT_FLUSH="0").run("check-attr", "-z", "--stdin", "filter", stdin=nul_joined(paths))
    fields = output.split(b"\0")
    return {decode_name(path) for path, value in zip(fields[::3], fields[2::3], strict=False) if value == b"lfs"}


def checkout_eol(attributes: Mapping[str, bytes], path: str) -> str:
    with clean_room(attributes) as room:
        _, _, eol, _, _, text = room.fields("check-attr", "-z", "eol", "text", "--", path)
    return "unspecified" if text == "unset" else eol


def ignoring_rule(repository: Repository, paths: list[str]) -> tuple[str, int, str] | None:
    """The file, line and pattern that make git ignore one of the paths."""
    arguments = ("check-ignore", "--no-index", "-v", "-z", "--stdin")
    result = repository.attempt(*arguments, stdin=nul_joined(paths))
    if result.returncode > 1 and b"symbolic link" not in result.stderr:
        raise GitError(arguments, result)
    fields = decode_name(result.stdout).split("\0")
    rules = zip(fields[::4], fields[1::4], fields[2::4], strict=False)
    return next(((source, int(line), rule) for source, line, rule in rules if not rule.startswith("!")), None)
