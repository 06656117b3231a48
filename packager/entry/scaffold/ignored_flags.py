"""The flags of `init` that had no effect, because it never overwrites a file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from packager.entry.project.scripts import SCRIPT, name_in
from packager.entry.scaffold.model import Scaffold
from packager.entry.scaffold.request import EntryOptions
from packager.settings import SETTINGS_FILE, Settings
from packager.text.phrases import listing

_FLAGS_OF_SETTINGS = {
    "submission.policy": "--policy",
    "policy.create_agent": "--create-agent",
    "policy.frame_stack": "--frame-stack",
    "policy.network": "--network",
    "evaluation.command": "--command",
}


def unapplied_flags(
    root: Path, scaffold: Scaffold, kept: list[str], options: EntryOptions, stored: Settings, profile: str
) -> Iterator[str]:
    """`kept` are the user's files that differ from ours, and `stored` is what her settings file says."""
    pins = [name for name in scaffold.files if name.startswith("requirements")]
    script = name_in(root, SCRIPT)
    files_of_flags = {
        "--challenge": ["aicrowd.json"]
        if options.challenge and not _holds(root / "aicrowd.json", options.challenge)
        else [],
        "--gpu": pins if options.gpu else [],
        "--python": pins if options.python else [],
        "--dopamine": pins if options.pins else [],
        "--environment": [script] if options.environment and not _holds(root / script, options.environment) else [],
    }
    for flag, files in files_of_flags.items():
        if stayed := [name for name in files if name in kept]:
            yield f"{flag} was not applied to {listing(stayed)}. Edit that, or delete it and run this again."
    for key, value in scaffold.settings.items():
        present = stored.values()[key]
        if key in _FLAGS_OF_SETTINGS and present and present != (tuple(value) if isinstance(value, list) else value):
            yield f"{_FLAGS_OF_SETTINGS[key]} was not applied to {SETTINGS_FILE}. Set {key} there to {value!r}."
    if SETTINGS_FILE in kept and stored.profile != profile:
        yield f'--profile was not applied to {SETTINGS_FILE}. Set profile = "{profile}" there.'


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and f'"{text}"' in path.read_text(errors="replace")
