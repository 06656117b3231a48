"""What `init` writes for a Dopamine run: its pins, its script and its variables."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from packager.checkpoint.model import Format
from packager.results.errors import UsageError
from packager.text.templating import PINS
from packager.trainers.dopamine import jax_format
from packager.trainers.model import Pins, Setup, policy_script
from packager.trainers.tensorflow import keras_variables

if TYPE_CHECKING:
    from packager.trainers.runs.choose import Choice
    from packager.trainers.stacks import Stack

_PYTHONS = {"1.0.5": "3.7", "2.0.5": "3.7", "3.0.1": "3.7", "4.0.9": "3.11", "4.1.2": "3.11"}
GENERATIONS = {version: Pins(python, PINS / f"dopamine-{version}.txt") for version, python in _PYTHONS.items()}


def infer_generation(choice: Choice, gin: str) -> tuple[Pins, str]:
    contents = choice.contents
    nested = [name for name in choice.run.folder.sizes if "/" in name]
    signs = (
        ("4.1.2", "orbax replay", any(pattern.matches(n) for n in nested for pattern in choice.run.trainer.replay)),
        ("4.1.2", "the gin imports", "dopamine.tf." in gin or "dopamine.jax.replay_memory" in gin),
        ("4.1.2", "a NumPy 2 pickle", contents.numpy_major == 2),
        ("4.0.9", "a JAX agent without orbax replay", choice.run.format is jax_format.FORMAT),
        ("1.0.5", "the gin imports", "dopamine.atari" in gin or "Runner.game_name" in gin),
        ("2.0.5", "the variables' names", any(tensor.name.endswith("/weights") for tensor in contents.tensors)),
        ("3.0.1", "Keras variables pickled by Python 3.7 or older", (contents.pickle_protocol or 4) < 4),
    )
    for version, evidence, holds in signs:
        if holds:
            return GENERATIONS[version], evidence
    return GENERATIONS["4.0.9"], "Keras variables and NumPy 1"


def _is_continuous(setup: Setup) -> bool:
    return re.search(r"continuous_domains|create_continuous_agent", setup.configuration or "") is not None


def extra_pins(setup: Setup) -> tuple[Path, ...]:
    # The continuous runner imports dm_control without declaring it.
    return (PINS / "dm-control.txt",) if _is_continuous(setup) else ()


def variables(setup: Setup, stack: Stack) -> dict[str, str]:
    chosen = keras_variables(setup, stack)
    if _is_continuous(setup):
        chosen["MUJOCO_GL"] = "disable"
    return chosen


def script(setup: Setup, stack: Stack) -> str | None:
    return policy_script(setup) if setup.configuration is not None else None


def script_needs(kind: Format) -> UsageError:
    fix = "Give the files that you trained with, each with --gin FILE, or your own script with --entry FILE."
    return UsageError("Dopamine does not save its configuration with a run.", fix)
