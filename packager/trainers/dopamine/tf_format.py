"""Dopamine's TensorFlow agents: `tf_ckpt-N` holds the weights, and `ckpt.N` a little state."""

from __future__ import annotations

import contextlib
import pickle
import re
from pathlib import Path

from packager.checkpoint.codecs.bundle import (
    find_bundles,
    read_tensors,
    write_altered_bundle,
    write_bundle,
)
from packager.checkpoint.folder import Folder, copy_files
from packager.checkpoint.model import Contents, Format, Iteration, Role
from packager.results.errors import Unavailable
from packager.trainers.dopamine import bundles
from packager.trainers.tensorflow import is_optimizer_state

_WEIGHTS = rf"tf_ckpt-{bundles.NUMBER}"
_PYTHON_2_BUNDLE = re.compile(rb"\(dp\d+\r?\nS'|(?:\x80\x02)?}q.\(?U", re.DOTALL)
"""A dictionary whose first key is a Python 2 string, in protocols 0 to 2."""


def _find(folder: Folder) -> list[Iteration]:
    stored = {bundle.number: bundle for bundle in find_bundles(folder.sizes, _WEIGHTS)}
    if not stored:
        return []
    layout = bundles.layout_of(folder.sizes)
    iterations = []
    for number in sorted(layout.numbers | set(stored)):
        prefix = f"tf_ckpt-{number}"
        absent = Iteration(number, prefix, (), (), (f"{prefix}.index", f"{prefix}.data-00000-of-00001"))
        weights, names = stored.get(number, absent), layout.names(number)
        present = [name for name in names if name in folder.sizes]
        missing = weights.missing + tuple(name for name in names if name not in present)
        if names[0] in present and _is_from_python_2(folder, names[0]):
            present.remove(names[0])
            missing += (f"a {names[0]} that Python 3 can load (Python 2 wrote this one)",)
        files = weights.files + tuple(present)
        iterations.append(Iteration(number, prefix, files, weights.weights, missing, rescuable=not weights.missing))
    return iterations


def _is_from_python_2(folder: Folder, name: str) -> bool:
    with contextlib.suppress(Unavailable, OSError), folder.open(name) as file:
        return _PYTHON_2_BUNDLE.match(file.read(16)) is not None
    return False


def _role(name: str) -> Role:
    if is_optimizer_state(name) or re.match(r"Target(_\d+)?/", name):
        return "training"
    return "policy" if re.match(r"Online(_\d+)?/", name) else "unknown"


def _read(folder: Folder, iteration: Iteration) -> Contents:
    tensors = read_tensors(folder, iteration.prefix, _role)
    name, _ = bundles.layout_of(folder.sizes).names(iteration.number)
    if name not in iteration.files:
        return Contents(tensors)
    return bundles.describe(folder, name, bundles.load_bundle(folder, name), tensors, batched=True)


def _write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    write_bundle(folder, iteration, iteration.prefix, dropped, out)
    name, sentinel = bundles.layout_of(folder.sizes).names(iteration.number)
    if name not in iteration.files:
        # `unbundle` copies whichever keys it finds, and the Runner needs these two.
        (out / name).write_bytes(pickle.dumps({"current_iteration": iteration.number, "logs": {}}, 3))
    elif dropped:
        bundles.rewrite_bundle(folder, name, bundles.load_bundle(folder, name), {}, out)
    else:
        copy_files(folder, [name], out)
    (out / sentinel).write_bytes(b"done")


FORMAT = Format(
    "dopamine-tf",
    "Dopamine with TensorFlow",
    _find,
    _read,
    _write,
    slim=frozenset({"training"}),
    write_altered=write_altered_bundle,
    state_files=("checkpoint",),
    has_counters=False,
    consequence=bundles.CONSEQUENCE,
    scores=bundles.read_scores,
    obstacles=bundles.obstacles,
)
