"""Stable-Baselines3 and sb3-contrib: one zip, a folder of them, or RL Zoo's layout."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from packager.checkpoint.model import Format
from packager.results.errors import UsageError
from packager.text.templating import LOADER_PARTS, PINS
from packager.trainers.model import Exporter, FilePattern, Pins, Setup, Trainer, policy_script
from packager.trainers.sb3.run_folder import FORMAT
from packager.trainers.sb3.zoo import is_atari

if TYPE_CHECKING:
    from packager.trainers.stacks import Stack


def _script(setup: Setup, stack: Stack) -> str | None:
    return policy_script(setup) if setup.environment else None


def _script_needs(kind: Format) -> UsageError:
    fix = "Add --environment ID, or --environment MODULE:FUNCTION for one with wrappers of your own."
    return UsageError("A Stable-Baselines3 zip does not name its environment.", fix)


def _extra_pins(setup: Setup) -> tuple[Path, ...]:
    """Before version 2, a zip's spaces are Gym's."""
    has_old_spaces = any(name.startswith("gym.") for name in setup.choice.contents.modules)
    wanted = {"sb3-gym.txt": has_old_spaces, "sb3-atari.txt": is_atari(setup.choice.playing)}
    return tuple(PINS / name for name, is_wanted in wanted.items() if is_wanted)


TRAINER = Trainer(
    name="sb3",
    title="Stable-Baselines3",
    formats=(FORMAT,),
    marks=(".zip",),
    loader=LOADER_PARTS / "sb3.py",
    exporter=Exporter("export.sb3", {FORMAT.name: ("onnxscript",)}),
    library="stable-baselines3",
    pins=(Pins("3.11", PINS / "sb3.txt"),),
    formats_with_policy=(FORMAT.name,),
    always_pinned=True,
    extra_pins=_extra_pins,
    replay=(FilePattern(r"(?:[^/]*_)?replay_buffer(?:_\d+_steps)?\.pkl", ("replay_buffer",)),),
    leftovers=(FilePattern(r"(?:[^/]*\.)?monitor\.csv", ("monitor.csv",)),),
    recorded_libraries=("torch", "sb3-contrib"),
    script=_script,
    script_needs=_script_needs,
    init_flags=("--environment", "ID"),
)
