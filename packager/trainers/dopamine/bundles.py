"""What Dopamine's two formats share: the pickled bundle `ckpt.N`, its sentinel, and the returns in its log."""

from __future__ import annotations

import heapq
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packager.checkpoint.codecs.pickle_arrays import as_array, as_number
from packager.checkpoint.codecs.pickle_reader import Pickle, read_pickle
from packager.checkpoint.codecs.pickle_safety import judge_globals
from packager.checkpoint.codecs.pickle_writer import write_pickle
from packager.checkpoint.folder import Damaged, DiskFolder, Folder
from packager.checkpoint.model import Contents, Iteration, Score, Tensor
from packager.results.errors import Unavailable
from packager.results.findings import Finding

CONSEQUENCE = "stock Dopamine would skip it without an error, and play untrained if there is no other"
NUMBER = r"(0|[1-9][0-9]{0,17})"
_SENTINEL = re.compile(rf"(sentinel_[^/]+_complete)\.{NUMBER}")
_REPLAY = re.compile(rf"[^/]*_ckpt\.{NUMBER}\.gz|{NUMBER}(?:\.orbax-checkpoint-tmp[^/]*)?/replay.*")
_NUMBERED = re.compile(rf"([\w-]+)\.{NUMBER}")


@dataclass(frozen=True)
class Layout:
    """The names in a folder. Gin can change both the bundle's prefix and the sentinel's."""

    prefix: str
    sentinel: str
    numbers: frozenset[int]

    def names(self, number: int) -> tuple[str, str]:
        return f"{self.prefix}.{number}", f"{self.sentinel}.{number}"


def layout_of(names: Iterable[str]) -> Layout:
    sentinels: dict[str, set[int]] = {}
    bundles: dict[str, set[int]] = {}
    begun = -1
    for name in names:
        if match := _REPLAY.fullmatch(name):
            begun = max(begun, int(match[1] or match[2]))
        elif match := _SENTINEL.fullmatch(name):
            sentinels.setdefault(match[1], set()).add(int(match[2]))
        elif match := _NUMBERED.fullmatch(name):
            bundles.setdefault(match[1], set()).add(int(match[2]))
    sentinel = "sentinel_checkpoint_complete"
    if sentinels and sentinel not in sentinels:
        sentinel = min(sentinels)
    marked = sentinels.get(sentinel, set())
    others = sorted(prefix for prefix, numbers in bundles.items() if numbers & marked)
    prefix = others[0] if others and "ckpt" not in bundles else "ckpt"
    numbers = marked | bundles.get(prefix, set())
    # Replay is saved first and takes longest, so it is often all there is of the newest iteration.
    return Layout(prefix, sentinel, frozenset(numbers | ({begun} if numbers and begun > max(numbers) else set())))


def obstacles(folder: Folder, iteration: Iteration) -> Iterator[Finding]:
    stem = f"{layout_of(folder.sizes).sentinel}."
    for name in folder.sizes:
        if name.startswith(stem) and not name.rpartition(".")[2].isdigit():
            message = "Dopamine takes this for a sentinel, cannot read its number, and then finds no checkpoint at all."
            yield Finding("stale-checkpoint", folder.where(name), message, "rlsubmit fix", mendable=True)


def load_bundle(folder: Folder, name: str) -> Pickle:
    with folder.open(name) as file:
        loaded = read_pickle(file, name)
    if not isinstance(loaded.value, dict):
        # Its globals are still judged: a hostile file need not look like a bundle.
        return Pickle({}, loaded.globals, loaded.protocol)
    return loaded


def describe(folder: Folder, name: str, loaded: Pickle, tensors: tuple[Tensor, ...], batched: bool) -> Contents:
    findings = tuple(judge_globals(loaded.globals, folder.where(name)))
    if not loaded.value and not findings:
        raise Damaged(name, "is not a Dopamine bundle")
    try:
        state = as_array(loaded.value.get("state"))
    except ValueError as error:
        raise Damaged(name, f"is damaged: {error}") from None
    modules = " ".join(entry.module for entry in loaded.globals)
    numpy_major = 2 if "numpy._core" in modules else 1 if "numpy.core" in modules else None
    # `state` is one observation with the frame stack as a last axis, and in TensorFlow a batch of one.
    shape = state.shape[int(batched) : -1] if state else None
    steps = as_number(loaded.value.get("training_steps"))
    return Contents(tensors, findings, shape, numpy_major, loaded.protocol, None if steps is None else int(steps))


def rewrite_bundle(folder: Folder, name: str, loaded: Pickle, changes: Mapping[str, Any], out: Path) -> None:
    # The Runner asserts that `logs` is there, but evaluation reads none of it.
    bundle = {**loaded.value, **changes, "logs": {}}
    with folder.open(name) as source, (out / name).open("wb") as target:
        write_pickle(bundle, loaded.protocol, source, name, target)


def read_scores(folder: Folder, iterations: list[Iteration]) -> dict[int, Score]:
    """Each iteration's evaluation return. Every bundle and log file holds the iterations before it too."""
    layout = layout_of(folder.sizes)
    sources = [(folder, layout.names(iteration.number)[0]) for iteration in reversed(iterations)][:3]
    if isinstance(folder, DiskFolder):
        for logs in (folder.path.parent / "logs", folder.path.parent / "metrics" / "pickle"):
            if logs.is_dir():
                beside = DiskFolder(logs)
                names = [name for name in beside.sizes if re.fullmatch(r"log_\d+|pickle_\d+\.pkl", name)]
                # The newest may be half-written.
                sources += [(beside, name) for name in heapq.nlargest(2, names, key=_number_in)]
    for source, name in sources:
        try:
            value = load_bundle(source, name).value if name in source.sizes else {}
            if scores := _scores(value.get("logs", value)):
                return scores
        except (Damaged, Unavailable, ValueError, OSError):
            continue  # A log that is being written costs the scores, not the checkpoint.
    return {}


def _number_in(name: str) -> int:
    return int(re.sub(r"\D", "", name))


def _scores(logs: Any) -> dict[int, Score]:
    if not isinstance(logs, dict):
        return {}
    scores = {}
    for key, entry in logs.items():
        match = re.fullmatch(rf"iteration_{NUMBER}", key) if isinstance(key, str) else None
        if not match or not isinstance(entry, dict):
            continue
        returns = _numbers(entry.get("eval_episode_returns"))
        if returns:
            scores[int(match[1])] = Score(statistics.fmean(returns), statistics.pstdev(returns), len(returns))
        elif means := _numbers(entry.get("Eval/AverageReturns")):
            scores[int(match[1])] = Score(means[-1])
    return scores


def _numbers(values: Any) -> list[float]:
    return [n for n in map(as_number, values) if n is not None] if isinstance(values, list) else []
