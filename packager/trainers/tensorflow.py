"""Plain `tf.train.Saver` and `tf.train.Checkpoint`. Their restore may want any tensor, so none is dropped unasked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from packager.checkpoint.codecs.bundle import (
    find_bundles,
    read_step_count,
    read_tensors,
    write_altered_bundle,
    write_bundle,
)
from packager.checkpoint.folder import Folder, read_small
from packager.checkpoint.model import Contents, Format, Iteration, Role
from packager.results.findings import Finding, Severity
from packager.text.quoting import c_quoted
from packager.text.templating import LOADER_PARTS, PINS
from packager.trainers.model import FilePattern, Pins, Setup, Trainer

if TYPE_CHECKING:
    from packager.trainers.stacks import Stack


STATE_FILE = "checkpoint"

_OPTIMIZER = re.compile(
    r"""/(?:Adam|Adamax|Adadelta|Adagrad|Ftrl|Momentum|RMSProp)(?:_\d+)?$
      | (?:^|/)beta[12]_power(?:_\d+)?$
      | /\.OPTIMIZER_SLOT/
      | (?:^|/)\w*optimizer/(?:.*/)?\.ATTRIBUTES/""",
    re.VERBOSE,
)


def is_optimizer_state(name: str) -> bool:
    return _OPTIMIZER.search(name) is not None


def find(folder: Folder) -> list[Iteration]:
    bundles = find_bundles(folder.sizes, r"[^/]+?(?:-([0-9]{1,18}))?")
    # `.index` alone is also the ending of search indexes and the like.
    return bundles if any(bundle.weights or "ckpt" in bundle.prefix for bundle in bundles) else []


def _role(name: str) -> Role:
    return "training" if is_optimizer_state(name) else "unknown"


def _read(folder: Folder, iteration: Iteration) -> Contents:
    return Contents(
        read_tensors(folder, iteration.prefix, _role), training_steps=read_step_count(folder, iteration.prefix)
    )


def _state(prefix: str) -> bytes:
    name = c_quoted(prefix)
    return f"model_checkpoint_path: {name}\nall_model_checkpoint_paths: {name}\n".encode()


def obstacles(folder: Folder, iteration: Iteration, severity: Severity = "warning") -> Iterator[Finding]:
    """By default a warning, since a script may name the checkpoint and never look at the state file."""
    state = read_small(folder, STATE_FILE, 2**20) if STATE_FILE in folder.sizes else b""
    if _state(iteration.prefix).splitlines()[0] not in state.splitlines():
        message = f"This file is absent or does not name {iteration.prefix} by a relative path, so TensorFlow's "
        message += "latest_checkpoint finds nothing in the evaluator."
        yield Finding("checkpoint-incomplete", folder.where(STATE_FILE), message, "rlsubmit pack RUN", severity)


def write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    write_bundle(folder, iteration, iteration.prefix, dropped, out)
    # The original names absolute paths, so a copy of it would load the training folder's files.
    (out / STATE_FILE).write_bytes(_state(iteration.prefix))


FORMAT = Format(
    "tensorflow",
    "tf.train.Saver or tf.train.Checkpoint",
    find,
    _read,
    write,
    write_altered=write_altered_bundle,
    state_files=(STATE_FILE,),
    can_drop=True,
    is_general=True,
    obstacles=obstacles,
)


def keras_variables(setup: Setup, stack: Stack) -> dict[str, str]:
    """For trainers that were written against Keras 2, which newer TensorFlows keep in `tf-keras`."""
    return {"TF_USE_LEGACY_KERAS": "1"} if stack.version("tf-keras") else {}


TRAINER = Trainer(
    name="tensorflow",
    title="TensorFlow",
    formats=(FORMAT,),
    marks=(".data-", ".index"),
    loader=LOADER_PARTS / "tensorflow.py",
    library="tensorflow",
    pins=(Pins("3.11", PINS / "tensorflow.txt"),),
    leftovers=(FilePattern(r"events\.out\.tfevents\.[^/]+", ("tfevents",)),),
    recorded_libraries=("tf-keras",),
)
