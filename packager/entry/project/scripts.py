"""The names of the scripts that `init` writes, where the project has a run.py or a main.py of its own."""

from __future__ import annotations

from pathlib import Path

from packager.system.paths import read_if_present

SCRIPT, MAIN = "run.py", "main.py"
OTHER_NAMES = {SCRIPT: "rlsubmit_run.py", MAIN: "rlsubmit_main.py"}


def name_in(tree: Path, usual: str) -> str:
    """The name that our script has in an entry."""
    return OTHER_NAMES[usual] if (tree / OTHER_NAMES[usual]).is_file() else usual


def plays_the_entry(path: Path) -> bool:
    return b"rlsubmit_eval" in (read_if_present(path) or b"")


def free_name(root: Path, usual: str, *, is_taken: bool) -> str:
    """The name to write our script under. One that the entry has already stays."""
    if name_in(root, usual) != usual or (is_taken and not plays_the_entry(root / usual)):
        return OTHER_NAMES[usual]
    return usual
