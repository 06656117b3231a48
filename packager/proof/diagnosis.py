"""From a failed run's output to its cause."""

from __future__ import annotations

import itertools
import re
from pathlib import Path

from packager.proof.failed_paths import Cause, FailedPaths
from packager.repo.snapshot import Snapshot
from packager.system.paths import LOADER_FILE
from packager.text.decoding import MAX_TEXT_BYTES

INSTALL = "Before the agent is built, add: import rlsubmit_eval; rlsubmit_eval.install()"
ADD_MAIN_GUARD = 'Put the code that trains or saves under: if __name__ == "__main__":'

_NOT_THE_ENTRANTS = re.compile(rf"-packages/|/_rlsubmit/|/lib/python\d|^<|{re.escape(LOADER_FILE)}$|\.(pyx|c|cc)$")

_NOT_FOUND = re.compile(r"No such file|FileNotFound|NotFound|not found|does not exist|Unable to open|Cannot find", re.I)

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
        "The entry tried to reach the network, which evaluation does not have.",
        "Download that file in the Dockerfile, or commit it.",
    ),
    (
        r"invalid load key, 'v'|version https://git-lfs|is a Git LFS pointer",
        "The entry read a Git LFS pointer in place of the file.",
        "Commit a .gitattributes rule for the file: rlsubmit fix",
    ),
    (
        r"replay_buffer\.py.{0,2000}MemoryError|MemoryError.{0,200}shape \(\d{6,},",
        "The entry tried to reserve the whole replay buffer.",
        INSTALL,
    ),
    (
        r"(?:Missing|Unexpected) key\(s\) in state_dict: .{0,2000}?\"(module\.|_orig_mod\.)",
        "The keys differ by the prefix {0}, which DataParallel and torch.compile add.",
        "Take the prefix off before loading: {key.removeprefix(PREFIX): value for key, value in state.items()}",
    ),
    (
        r"Weights only load failed",
        "The file holds more than tensors and plain values, which torch.load refuses by default.",
        "The file is your own, so load it with weights_only=False.",
    ),
    (
        r"KeyError: '(\w*(?:optim|sched|scaler)\w*)'",
        "The entry reads {0}, which was stripped, since only training needs it.",
        "Leave that line out of evaluation, or pack with --no-slim.",
    ),
    (
        r"unsupported pickle protocol",
        "This Python is older than the one that wrote the checkpoint.",
        "Give the image the Python version that you trained with.",
    ),
)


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
    # Some libraries' errors go on for several indented lines, the cause among them.
    more = itertools.takewhile(lambda line: not line[:1].strip(), lines[index + 1 : index + 12])
    return "\n".join(line[:500] for line in (lines[index], *more) if line.strip()) + place


def diagnose(text: str, snapshot: Snapshot, tree: Path, home: str) -> Cause | None:
    """`text` is the end of the output, or the probe's own message."""
    exception = re.sub(r"\nat .*", "", last_exception(text) or text[-1000:])
    if re.search(r"\\r'|UnpicklingError|could not convert string", exception) and (cause := _crlf_pickle(snapshot)):
        return cause
    modules = [name.replace(".", "/") for name in re.findall(r"No module named '?([\w.]+)", text)[-1:]]
    files = FailedPaths(snapshot, tree, home)
    if cause := files.not_committed([word for name in modules for word in (f"{name}.py", name)]):
        return cause
    words = re.findall(r"""(?<!\w)['"]([^'"\n]+)['"]""", exception) + [w for w in exception.split() if "/" in w]
    if "Permission denied" in exception:
        return files.not_writable(words)
    if cause := files.not_committed(words) or (files.misnamed(words) if _NOT_FOUND.search(exception) else None):
        return cause
    ending = text[max(0, text.rfind("Traceback (most recent call last):")) :][-8000:]
    for pattern, message, fix in _CAUSES:
        if match := re.search(pattern, ending, re.DOTALL):
            return Cause(message.format(*match.groups()), fix)
    return None


def _crlf_pickle(snapshot: Snapshot) -> Cause | None:
    pickles = [p for p in snapshot.containing(".pkl", ".pickle") if snapshot.size(p) <= MAX_TEXT_BYTES]
    for path in pickles:
        data = snapshot.read(path) or b""
        if data.count(b"\r\n") == data.count(b"\n") > 0:
            message = f"The pickle {path} has CRLF line ends, as after it was treated as text."
            return Cause(message, f"Save it again in binary mode, and add to .gitattributes: {path} -text", path)
    return None


def uncommitted_in_code(snapshot: Snapshot, tree: Path, home: str) -> Cause | None:
    """For an entry that fails silently: a path that its code names, and that only the entrant's disk has."""
    at_the_root = (path for path in snapshot.entries if "/" not in path)
    sources = (data.decode(errors="replace") for _, data in snapshot.code(at_the_root, (".py", ".sh")))
    words = [word for text in sources for word in re.findall(r"""['"]([\w./-]+)['"]""", text)]
    return FailedPaths(snapshot, tree, home).not_committed(words)
