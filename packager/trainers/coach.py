"""RL Coach. Its restore demands every variable, the optimizer's too, so none is dropped."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from packager.checkpoint.codecs.bundle import (
    find_bundles,
    read_tensors,
    write_altered_bundle,
)
from packager.checkpoint.codecs.pickle_reader import read_pickle
from packager.checkpoint.codecs.pickle_safety import judge_globals
from packager.checkpoint.folder import Damaged, Folder, copy_files, read_small
from packager.checkpoint.model import Contents, Format, Iteration, Role
from packager.results.errors import Unavailable
from packager.results.findings import Finding
from packager.text.templating import LOADER_PARTS, PINS, render
from packager.trainers import deepracer
from packager.trainers.model import FilePattern, Pins, Setup, Trainer, script_needs
from packager.trainers.tensorflow import is_optimizer_state

if TYPE_CHECKING:
    from packager.trainers.stacks import Stack


STATE_FILE = ".coach_checkpoint"
_PICKLES = (".srs", ".dnd")


def _find(folder: Folder) -> list[Iteration]:
    iterations = []
    for bundle in find_bundles(folder.sizes, r"([0-9]{1,18})_Step-[0-9]+\.ckpt"):
        pickles = tuple(n for n in folder.sizes if n.startswith(f"{bundle.prefix}.") and n.endswith(_PICKLES))
        shared = [name for name in (deepracer.METADATA_FILE, deepracer.CHECKPOINTS_FILE) if name in folder.sizes]
        iterations.append(replace(bundle, files=(*bundle.files, *pickles, *shared)))
    return iterations


def _current(folder: Folder, iterations: list[Iteration]) -> Iteration | None:
    """Coach writes its state file last, so a later step may still lack its filters."""
    try:
        named = read_small(folder, STATE_FILE, 2**20).strip() if STATE_FILE in folder.sizes else b""
    except (Damaged, Unavailable):
        return None
    return next((iteration for iteration in iterations if iteration.prefix.encode() == named), None)


def _role(name: str) -> Role:
    if is_optimizer_state(name):
        return "training"
    return "policy" if "/online/network_" in name else "unknown"


def _read(folder: Folder, iteration: Iteration) -> Contents:
    findings: list[Finding] = []
    for name in iteration.files:
        if name.endswith(_PICKLES):
            with folder.open(name) as file:
                findings += judge_globals(read_pickle(file, name).globals, folder.where(name))
    steps = int(iteration.prefix.partition("_Step-")[2].removesuffix(".ckpt"))
    return Contents(read_tensors(folder, iteration.prefix, _role), tuple(findings), training_steps=steps)


def _is_current(folder: Folder, iteration: Iteration) -> bool:
    return STATE_FILE in folder.sizes and read_small(folder, STATE_FILE, 2**20).strip() == iteration.prefix.encode()


def _obstacles(folder: Folder, iteration: Iteration) -> Iterator[Finding]:
    # DeepRacer writes the state file itself, from its own list.
    if not deepracer.best(folder, [iteration]) and not _is_current(folder, iteration):
        message = f"Coach needs this file, with the name {iteration.prefix} in it."
        yield Finding("checkpoint-incomplete", folder.where(STATE_FILE), message, "rlsubmit pack RUN")
    if "checkpoint" in folder.sizes:
        message = "Coach prefers this file to its own, and it names the training folder's files."
        yield Finding("stale-checkpoint", folder.where("checkpoint"), message, "rlsubmit fix", mendable=True)


def _write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    copy_files(folder, iteration.files, out)
    (out / STATE_FILE).write_bytes(iteration.prefix.encode())
    if deepracer.CHECKPOINTS_FILE in iteration.files:
        (out / deepracer.CHECKPOINTS_FILE).write_bytes(deepracer.naming_only(folder, iteration))


FORMAT = Format(
    "rl-coach",
    "RL Coach",
    _find,
    _read,
    _write,
    write_altered=write_altered_bundle,
    current=_current,
    evaluated=deepracer.best,
    scores=deepracer.scores,
    scores_are_returns=False,
    state_files=(STATE_FILE, "checkpoint"),
    obstacles=_obstacles,
)


def _script(setup: Setup, stack: Stack) -> str | None:
    if setup.has_preset:
        return render("entry/run_coach.py", preset="preset.py", gpu=setup.gpu)
    return None


TRAINER = Trainer(
    name="rl-coach",
    title="RL Coach",
    formats=(FORMAT,),
    marks=("ckpt",),
    loader=LOADER_PARTS / "coach.py",
    library="rl-coach",
    pins=(Pins("3.7", PINS / "rl-coach.txt"),),
    leftovers=(FilePattern(r"\d+_Step-\d+\.ckpt\.meta", (".meta",)),),
    recorded_libraries=("tensorflow",),
    script=_script,
    script_needs=functools.partial(script_needs, flag="the preset with --preset FILE"),
)
