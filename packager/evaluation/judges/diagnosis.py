"""From a failed run's output to its cause."""

from __future__ import annotations

import itertools
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from docker.utils.build import PatternMatcher

from packager.evaluation.image.build import ignore_patterns
from packager.repo.snapshot import Snapshot
from packager.system.paths import RUNTIME_FILE, is_below, is_inside
from packager.text.decoding import MAX_TEXT_BYTES

INSTALL = "Before the agent is built, add: import rlsubmit_eval; rlsubmit_eval.install()"

_NOT_THE_ENTRANTS = re.compile(rf"-packages/|/lib/python\d|^<|{re.escape(RUNTIME_FILE)}$|\.(pyx|c|cc)$")

# What the output holds, the cause, and the remedy. The first match wins.
_CAUSES = (
    (
        r"No module named 'numpy\._core",
        "The checkpoint was pickled under NumPy 2, and the image has an older one.",
        "Pin the NumPy version that you trained with.",
    ),
    (
        r"(lib[\w.+-]+\.so[\d.]*): cannot open shared object file",
        "The system library {0} is not in the image.",
        "Install its package in the Dockerfile or apt.txt. For libGL, use opencv-python-headless.",
    ),
    (
        r"No module named '?([\w.]+)",
        "The module {0} is not in the image.",
        "Add its package to requirements.txt, or commit it.",
    ),
    (
        r"Temporary failure in name resolution|Name or service not known|Network is unreachable|nodename nor servname",
        "It tried to reach the network, which evaluation does not have.",
        "Download that file in the Dockerfile, or commit it.",
    ),
    (
        r"invalid load key, 'v'|version https://git-lfs|is a Git LFS pointer",
        "It read a Git LFS pointer in place of the file.",
        "Commit a .gitattributes rule for the file: rlsubmit fix",
    ),
    (
        r"replay_buffer\.py.{0,2000}MemoryError|MemoryError.{0,200}shape \(\d{6,},",
        "It tried to reserve the whole replay buffer.",
        INSTALL,
    ),
    (
        r"unsupported pickle protocol",
        "This Python is older than the one that wrote the checkpoint.",
        "Give the image the Python version that you trained with.",
    ),
)


@dataclass(frozen=True)
class Cause:
    message: str
    fix: str
    path: str | None = None


def last_exception(output: str) -> str | None:
    """The end of the last traceback: the exception, and the last place in the entrant's own code."""
    _, found, traceback = output.rpartition("Traceback (most recent call last):\n")
    lines = traceback.splitlines() if found else []
    index = next((i for i, line in enumerate(lines) if line and not line[0].isspace()), None)
    if index is None:
        return None
    places = re.findall(r'File "([^"]+)", line (\d+)', "\n".join(lines[:index]))
    own = [(file, line) for file, line in places if not _NOT_THE_ENTRANTS.search(file)] or places
    place = "\nat {}, line {}".format(*own[-1]) if own else ""
    # TensorFlow and gin go on for several indented lines, the cause among them.
    more = itertools.takewhile(lambda line: not line[:1].strip(), lines[index + 1 : index + 12])
    return "\n".join(line[:500] for line in (lines[index], *more) if line.strip()) + place


def diagnose(text: str, snapshot: Snapshot, tree: Path, home: str) -> Cause | None:
    """`text` is the end of the output, or the runtime's own message."""
    module = re.findall(r"No module named '?([\w.]+)", text)[-1:]
    words = [name for found in module for name in (found.replace(".", "/") + ".py", found.replace(".", "/"))]
    exception = re.sub(r"\nat .*", "", last_exception(text) or text[-1000:])
    words += re.findall(r"""(?<!\w)['"]([^'"\n]+)['"]""", exception) + [w for w in exception.split() if "/" in w]
    if cause := _absent_file(words, snapshot, tree, home):
        return cause
    ending = text[max(0, text.rfind("Traceback (most recent call last):")) :][-8000:]
    for pattern, message, fix in _CAUSES:
        if match := re.search(pattern, ending, re.DOTALL):
            return Cause(message.format(*match.groups()), fix)
    return None


def uncommitted_in_code(snapshot: Snapshot, tree: Path, home: str) -> Cause | None:
    """For an entry that fails silently: a path that its code names, and that only the entrant's disk has."""
    code = [
        p
        for p, e in snapshot.entries.items()
        if "/" not in p and p.endswith((".py", ".sh")) and e.size < MAX_TEXT_BYTES
    ]
    sources = (data.decode(errors="replace") for path, data in snapshot.contents(code) if path != RUNTIME_FILE)
    return _absent_file(
        [w for text in sources for w in re.findall(r"""['"]([\w./-]+)['"]""", text)], snapshot, tree, home
    )


def _absent_file(words: list[str], snapshot: Snapshot, tree: Path, home: str) -> Cause | None:
    repository = snapshot.repository
    for word in words[:200]:
        path = posixpath.normpath(word.strip("'\"(),;:").rstrip("."))
        path = path.removeprefix(f"{home}/").removeprefix(f"{tree}/")
        if not is_inside(path) or len(path) > 255 or repository.bare:
            continue
        if any(is_below(entry, path) for entry in snapshot.entries):
            if _is_dockerignored(tree, path):
                return Cause(f"{path} is committed, but .dockerignore keeps it out.", "Remove that line.", path)
        elif (repository.root / path).exists() or (repository.root / f"{path}.index").exists():
            fix = f"Commit it: {repository.printed('add', '--force', '--', path)}"
            if (repository.root / path).is_dir():
                fix = "Load weights from rlsubmit_eval.checkpoint_dir(). For other files: " + fix
            return Cause(f"{path} is on your disk, but it is not committed.", fix, path)
    return None


def _is_dockerignored(tree: Path, path: str) -> bool:
    return (tree / "Dockerfile").is_file() and bool(PatternMatcher(ignore_patterns(tree)).matches(path))  # type: ignore[arg-type]
