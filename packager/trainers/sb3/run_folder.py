"""The `sb3` format. Each zip is an iteration, numbered by its steps, and comes with VecNormalize's statistics."""

from __future__ import annotations

import array
import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packager.checkpoint.codecs.array_files import in_npy
from packager.checkpoint.codecs.bundle import copy_files
from packager.checkpoint.codecs.pickle_reader import read_pickle
from packager.checkpoint.codecs.pickle_safety import judge_globals
from packager.checkpoint.codecs.zip_archive import Archive
from packager.checkpoint.folder import Damaged, Folder
from packager.checkpoint.model import Alteration, Contents, Format, Iteration, Score
from packager.checkpoint.names import is_desktop_litter
from packager.results.errors import Unavailable
from packager.results.findings import Finding
from packager.text.phrases import listing
from packager.text.sizes import MIB
from packager.trainers.sb3 import zoo
from packager.trainers.sb3.model_zip import opened

_BEST = "best_model.zip"
_EVALUATIONS = "evaluations.npz"
_STEPS = re.compile(r"_(\d{1,18})_steps\.(?:zip|pkl)$")
_MAX_STATISTICS_BYTES = 64 * MIB
_FIRST_MEMBER = re.compile(rb"PK\x03\x04.{22}\x04\x00..data", re.DOTALL)
_NAMED_LIKE_ONE = re.compile(r"model|agent|policy|ppo|dqn|sac|a2c|td3", re.IGNORECASE)


def _find(folder: Folder) -> list[Iteration]:
    iterations, normalisers = [], None
    for name in folder.sizes:
        if (
            name.endswith(".zip")
            and "/" not in name
            and not is_desktop_litter(name)
            and (found := _glance(folder, name))
        ):
            normalisers = _normalisers(folder) if normalisers is None else normalisers
            steps, was_normalised = found
            own = () if was_normalised is False else _normaliser_of(name, steps, normalisers)
            iterations.append(Iteration(steps, name, (name, *own), (name,)))
    # At one step, the best is saved first and the final model last.
    return sorted(iterations, key=lambda one: (one.number, one.prefix != _BEST, not _STEPS.search(one.prefix)))


def _glance(folder: Folder, name: str) -> tuple[int, bool | None] | None:
    """A model's steps, and whether it was normalised. None for a zip of something else."""
    in_name = int(match[1]) if (match := _STEPS.search(name)) else 0
    try:
        with contextlib.suppress(Damaged), opened(folder, name) as model:
            if model.is_model:
                return model.steps or in_name, model.was_normalised
        with folder.open(name) as file:
            # A truncated zip has lost its index, but still starts with its first member.
            is_model = bool(_FIRST_MEMBER.match(file.read(256)))
    except Unavailable:
        is_model = bool(_NAMED_LIKE_ONE.search(name))
    except FileNotFoundError:
        return None
    return (in_name, None) if is_model or match else None


def _normalisers(folder: Folder) -> list[str]:
    found = []
    for name, size in folder.sizes.items():
        is_near = "/" not in name or (name.count("/") == 1 and name.endswith("/vecnormalize.pkl"))
        if name.endswith(".pkl") and is_near and size <= _MAX_STATISTICS_BYTES:
            try:
                with folder.open(name) as file:
                    found += [name] if b"VecNormalize" in file.read(200) else []
            except Unavailable:
                found += [name] if "norm" in name.lower() else []
    return found


def _normaliser_of(model: str, steps: int, normalisers: list[str]) -> tuple[str, ...]:
    """The one saved at the same step, or named after the model, or else the only one without a step."""
    at_step = [name for name in normalisers if str(steps) in re.findall(r"\d+", name)]
    after_model = [name for name in normalisers if model.removesuffix(".zip") in name]
    without_step = [name for name in normalisers if not _STEPS.search(name)]
    if not _STEPS.search(model) and model != _BEST and without_step:
        at_step = []  # The final model's own statistics come after those of its last checkpoint.
    return next((tuple(names) for names in (at_step, after_model, without_step) if len(names) == 1), ())


def _is_series(iterations: list[Iteration]) -> bool:
    """Checkpoints of one name, the best model, and at most one final model."""
    stepped = {re.sub(r"\d+", "", one.prefix) for one in iterations if re.search(r"\d{3,}", one.prefix)}
    final = [one for one in iterations if one.prefix != _BEST and not re.search(r"\d{3,}", one.prefix)]
    names = {re.sub(r"\d+", "", one.prefix) for one in final}
    return len(stepped) <= 1 and len(names) <= 1 and len({one.number for one in final}) == len(final)


def _read(folder: Folder, iteration: Iteration) -> Contents:
    name, playing = iteration.prefix, zoo.read_zoo(folder)
    with opened(folder, name) as model:
        if not model.is_model:
            raise Damaged(name, "is truncated, or is not a zip of Stable-Baselines3's")
        contents, was_normalised = model.read(folder.where(name)), playing.get("normalised", model.was_normalised)
    if was_normalised and len(iteration.files) == 1:
        findings = [_normaliser_missing(folder, name)]
    else:
        findings = [finding for path in iteration.files[1:] for finding in _judge_normaliser(folder, iteration, path)]
    modules = [*playing.get("imports", ()), *(wrapper.rpartition(".")[0] for wrapper, _ in playing.get("wrappers", ()))]
    doubt = f"{name} does not record whether it was trained under VecNormalize. If it was: {_where_statistics_go(name)}"
    return replace(
        contents,
        doubts=(doubt,) if was_normalised is None and len(iteration.files) == 1 else (),
        findings=(*contents.findings, *findings),
        playing=playing,
        modules=(*contents.modules, *map(str, modules)),
    )


def _where_statistics_go(name: str) -> str:
    return f"Put the file that env.save(PATH) wrote beside it, as {name.removesuffix('.zip')}_vecnormalize.pkl."


def _normaliser_missing(folder: Folder, name: str) -> Finding:
    message = (
        "The agent was trained under VecNormalize. Those statistics are not in the zip, and it plays badly without."
    )
    if others := _normalisers(folder):
        message += f" It is not clear that any of these is its own: {listing(others)}."
    fix = _where_statistics_go(name)
    fix += ' If only rewards were normalised, put normaliser-missing = "off" under [rules] in rlsubmit.toml.'
    return Finding("normaliser-missing", folder.where(name), message, fix)


def _judge_normaliser(folder: Folder, iteration: Iteration, name: str) -> Iterator[Finding]:
    with folder.open(name) as file:
        judged = judge_globals(read_pickle(file, name).called, folder.where(name))
    yield from (finding for finding in judged if finding.severity == "error")
    later = [one for one in _find(folder) if one.number > iteration.number and name in one.files]
    if later and not _STEPS.search(name):
        message = (
            f"These statistics may be those of step {later[-1].number}, and the weights are of step {iteration.number}."
        )
        fix = (
            "Pack the final model, or save the statistics with each model: CheckpointCallback(save_vecnormalize=True)."
        )
        yield Finding("normaliser-missing", folder.where(name), message, fix, "warning")


def _write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    with opened(folder, iteration.prefix) as model, (out / iteration.prefix).open("wb") as target:
        model.write(target, dropped)
    copy_files(folder, iteration.files[1:], out)


def _write_altered(folder: Folder, iteration: Iteration, alter: Alteration, out: Path) -> None:
    with opened(folder, iteration.prefix) as model, (out / iteration.prefix).open("wb") as target:
        model.write(target, frozenset(), alter)


def _scores(folder: Folder, iterations: list[Iteration]) -> dict[int, Score]:
    """From `EvalCallback`'s file. One that is being written costs the scores, not the checkpoint."""
    if _EVALUATIONS not in folder.sizes:
        return {}
    try:
        with folder.open(_EVALUATIONS) as file, contextlib.ExitStack() as cleanup:
            archive = Archive(file, _EVALUATIONS, cleanup)
            (results,) = in_npy(archive.member("results.npy").read(16 * MIB))
            stored = archive.member("timesteps.npy").read(16 * MIB)
        count, episodes = results.shape[0], math.prod(results.shape[1:])  # Older versions wrote a third axis.
        returns = array.array({"float32": "f", "float64": "d"}[results.dtype], results.data)
        steps = array.array("i" if b"<i4" in stored[:64] else "q")
        steps.frombytes(stored[len(stored) - count * steps.itemsize :])
    except (Damaged, Unavailable, ValueError, KeyError, IndexError):
        return {}
    rows = {step: returns[at * episodes : (at + 1) * episodes] for at, step in enumerate(steps)}
    usable = {step: row for step, row in rows.items() if row and all(abs(value) < 1e150 for value in row)}
    return {step: Score.of(row) for step, row in usable.items()}


def _best(folder: Folder, iterations: list[Iteration]) -> Iteration | None:
    """`best_model.zip`, unless the evaluations show another zip to be better, as after training was resumed."""
    saved, scores = next((one for one in iterations if one.prefix == _BEST), None), _scores(folder, iterations)
    means = {one.number: scores[one.number].mean for one in iterations if one.number in scores}
    return saved if saved and means.get(saved.number, -math.inf) >= max(means.values(), default=-math.inf) else None


FORMAT = Format(
    "sb3",
    "Stable-Baselines3",
    _find,
    _read,
    _write,
    slim=frozenset({"training"}),
    write_altered=_write_altered,
    is_loose=True,
    is_series=_is_series,
    run_files=(_EVALUATIONS, ".pkl", *zoo.FILES),
    finds_statistics=True,
    scores=_scores,
    best=_best,
)
