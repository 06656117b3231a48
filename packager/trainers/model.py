"""What rlsubmit needs to know about a trainer."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packager.checkpoint.model import Format
from packager.results.errors import UsageError
from packager.text.templating import render

if TYPE_CHECKING:
    from packager.trainers.runs.choose import Choice
    from packager.trainers.stacks import Stack


@dataclass(frozen=True)
class FilePattern:
    """Files that are told by their path alone."""

    expression: str
    """A regular expression for the end of the path, from the start of a file's or a folder's name."""
    hints: tuple[str, ...]
    """Every path that matches holds one of these, so that few of a large repository's paths need testing."""

    def matches(self, path: str) -> bool:
        return re.search(rf"(?:^|/)(?:{self.expression})\Z", path) is not None


@dataclass(frozen=True)
class ReplayOverride:
    """Code that keeps a trainer from loading its replay."""

    line: re.Pattern[bytes]
    hints: tuple[bytes, ...]
    """Every line that matches holds one of these."""


@dataclass(frozen=True)
class Pins:
    """Package versions that are known to work together."""

    python: str
    file: Path
    """Lines of `name==version`. Those after `# no-deps` are installed without their dependencies."""

    @property
    def name(self) -> str:
        return self.file.stem


@dataclass(frozen=True)
class Exporter:
    """How a trainer's policies become ONNX."""

    module: str
    """The probe's module that exports."""
    packages: Mapping[str, tuple[str, ...]]
    """By format: the converters that this run needs beside ONNX and its runtime."""


@dataclass(frozen=True)
class Setup:
    """What `init` knows of how a run is to be played. A trainer writes its script from this."""

    choice: Choice
    configuration: str | None
    """The statements of the configuration files that were given, if any were."""
    environment: str | None
    has_preset: bool
    gpu: bool


def script_needs(kind: Format, flag: str | None = None) -> UsageError:
    """The error for a run that `init` cannot write a script for. `flag` says what would let it."""
    choices = f"{flag}, or " if flag else ""
    message = f"A {kind.name} checkpoint does not say how to build and play the agent."
    return UsageError(message, f"Give {choices}your own script with --entry FILE.")


def policy_needed(example: str) -> Callable[[Format], UsageError]:
    """The error for a format whose files do not describe the network. `example` is the body of a `load`."""

    def error(kind: Format) -> UsageError:
        message = f"A {kind.name} checkpoint does not describe its network. Write a function like this in policy.py:\n"
        message += "def load(folder):\n" + textwrap.indent(example, "    ")
        return UsageError(message, "Then add: --policy policy:load --environment ID")

    return error


def policy_script(setup: Setup) -> str:
    """A `run.py` that plays `load_policy()`."""
    return render("entry/run.py", environment=setup.environment)


def _no_script(setup: Setup, stack: Stack) -> str | None:
    return None


def _no_variables(setup: Setup, stack: Stack) -> Mapping[str, str]:
    return {}


def _no_extra_pins(setup: Setup) -> tuple[Path, ...]:
    return ()


@dataclass(frozen=True)
class Trainer:
    name: str
    title: str
    formats: tuple[Format, ...]
    """The first that finds an iteration wins, so the more specific come first."""
    marks: tuple[str, ...]
    """Each of its checkpoints has a file whose name holds one of these."""
    loader: Path
    """Its part of `rlsubmit_eval.py`."""
    library: str
    """The package that the training interpreter must have."""
    pins: tuple[Pins, ...]

    training_side: str | None = None
    """The probe's module that plays the reference by the trainer's own loop, from its configuration files."""
    formats_with_policy: tuple[str, ...] = ()
    """The formats that its part of the loader can play with nothing but the checkpoint."""
    exporter: Exporter | None = None
    needs_policy: bool = False
    """Whether only the entrant's own `load` can play its checkpoints."""
    always_pinned: bool = False
    """Whether an entrant's own `load` needs its pins too."""
    replay: tuple[FilePattern, ...] = ()
    leftovers: tuple[FilePattern, ...] = ()
    """Training's logs and graphs."""
    log_folders: tuple[str, ...] = ()
    """Folders that training writes beside the checkpoints."""
    example_files: tuple[str, ...] = ()
    """Names to try against `.gitignore` when no checkpoint is found at all."""
    replay_override: ReplayOverride | None = None
    """Set for a trainer whose restore loads the replay unless it is stopped."""

    infer_pins: Callable[[Choice, str], tuple[Pins, str]] | None = None
    """Given a run and its configuration, returns the likeliest of several `pins` and the evidence for it."""
    extra_pins: Callable[[Setup], tuple[Path, ...]] = _no_extra_pins
    recorded_libraries: tuple[str, ...] = ()
    """Other packages whose version in training is kept for `version-drift`."""
    script: Callable[[Setup, Stack], str | None] = _no_script
    """Returns `run.py`, or None if `init` was not told enough to write one."""
    script_needs: Callable[[Format], UsageError] = script_needs
    """Says which flags `script` lacked."""
    init_flags: tuple[str, ...] = ()
    """Those flags, for the command that `inspect` suggests."""
    variables: Callable[[Setup, Stack], Mapping[str, str]] = _no_variables
    """Environment variables that its entry point sets."""
