"""TF-Agents: its `Checkpointer`, with or without Reverb, and its `PolicySaver`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from packager.checkpoint.model import Format
from packager.results.errors import UsageError
from packager.text.templating import LOADER_PARTS, PINS
from packager.trainers.model import FilePattern, Pins, Setup, Trainer, policy_script, script_needs
from packager.trainers.tensorflow import keras_variables
from packager.trainers.tf_agents import checkpointer, saved_model

if TYPE_CHECKING:
    from packager.trainers.stacks import Stack

_REVERB = FilePattern(r"\d{4}-\d\d-\d\dT[^/]+/(?:DONE|(?:chunks|items|tables)\.tfrecord)", ("DONE", ".tfrecord"))


def _script(setup: Setup, stack: Stack) -> str | None:
    if setup.choice.run.format is saved_model.FORMAT and setup.environment:
        return policy_script(setup)
    return None


def _script_needs(kind: Format) -> UsageError:
    return script_needs(kind, "a Gym environment with --environment NAME" if kind is saved_model.FORMAT else None)


TRAINER = Trainer(
    name="tf-agents",
    title="TF-Agents",
    formats=(saved_model.FORMAT, checkpointer.FORMAT),
    marks=("ckpt", "saved_model.pb", "greedy_policy"),
    loader=LOADER_PARTS / "tf_agents.py",
    library="tf-agents",
    pins=(Pins("3.11", PINS / "tf-agents.txt"),),
    formats_with_policy=(saved_model.FORMAT.name,),
    replay=(_REVERB,),
    recorded_libraries=("tensorflow", "tf-keras", "gin-config"),
    script=_script,
    script_needs=_script_needs,
    variables=keras_variables,
)
