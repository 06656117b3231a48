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
from packager.checkpoint.codecs.pickle_arrays import as_number
from packager.checkpoint.codecs.pickle_reader import read_pickle
from packager.checkpoint.codecs.pickle_safety import judge_globals
from packager.checkpoint.codecs.zip_archive import Archive
from packager.checkpoint.folder import Damaged, Folder, copy_files
from packager.checkpoint.manifest import sound_manifest
from packager.checkpoint.model import Alteration, Contents, Format, Iteration, Score
from packager.checkpoint.names import is_desktop_litter
from packager.results.errors import Unavailable
from packager.results.findings import Finding
from packager.text.phrases import listing
from packager.text.sizes import MIB
from packager.trainers.foreign import is_of_stable_baselines_2
from packager.trainers.sb3 import zoo
from packager.trainers.sb3.model_zip import opened

_BEST = "best_model.zip"
_EVALUATIONS = "evaluations.npz"
_STEPS = re.compile(r"_(\d{1,18})_steps\.(?:zip|pkl)$")
_MAX_STATISTICS_BYTES = 64 * MIB
_ODD_ENDING = re.compile(r"\.(?:\d[\w-]*|pkl|model|pth?|bin|sb3|ckpt|dat)$")
_MOST_SNIFFED = 200
_MOST_ENVIRONMENTS = 32
_STEPS_OF_EVALUATING = 10_000
_OF_A_NORMALISER = re.compile(
    r"vec_?(?:env|norm\w*?(?=_|$))|(?<![a-z])(?:norm[a-z]*|stats|statistics|env|rms)(?![a-z])"
)
_FIRST_MEMBER = re.compile(rb"PK\x03\x04.{22}\x04\x00..data", re.DOTALL)
_NAMED_LIKE_ONE = re.compile(r"model|agent|policy|ppo|dqn|sac|a2c|td3", re.IGNORECASE)


def _find(folder: Folder) -> list[Iteration]:
    glances = {name: _glance(folder, name) for name in _zips_in(folder)}
    models = {name: found for name, found in glances.items() if found}
    normalisers = _normalisers(folder) if models else []
    needing = [name for name, (_, was_normalised) in models.items() if was_normalised]
    iterations = [Iteration(steps, name, (name,), (name,)) for name, (steps, _) in models.items()]
    iterations = [
        replace(one, files=(one.prefix, *_normaliser_of(folder, one, iterations, normalisers, needing == [one.prefix])))
        if normalisers and models[one.prefix][1] is not False
        else one
        for one in iterations
    ]
    # At one step, the best is saved first and the final model last.
    return sorted(iterations, key=lambda one: (one.number, one.prefix != _BEST, not _STEPS.search(one.prefix)))


def _zips_in(folder: Folder) -> list[str]:
    """`save` adds its ending only to a name that has none, so a model may be ppo_lr0.001 or model.pkl."""
    names = [name for name in folder.sizes if "/" not in name and not is_desktop_litter(name)]
    zips = [name for name in names if name.endswith(".zip")]
    for name in [name for name in names if _ODD_ENDING.search(name)][:_MOST_SNIFFED]:
        with contextlib.suppress(Unavailable, OSError), folder.open(name) as file:
            zips += [name] if _FIRST_MEMBER.match(file.read(256)) else []
    manifest = sound_manifest(folder)
    packed = [manifest.prefix] if manifest and manifest.format == FORMAT.name and manifest.prefix in names else []
    return list(dict.fromkeys([*zips, *packed]))


def _glance(folder: Folder, name: str) -> tuple[int, bool | None] | None:
    """A model's steps, and whether it was normalised. None for a zip of something else."""
    in_name = int(match[1]) if (match := _STEPS.search(name)) else 0
    try:
        with contextlib.suppress(Damaged), opened(folder, name) as model:
            if model.is_model:
                return model.steps or in_name, model.was_normalised
        if is_of_stable_baselines_2(folder, name):
            return None
        with folder.open(name) as file:
            # A truncated zip has lost its index, but still starts with its first member.
            is_model = bool(_FIRST_MEMBER.match(file.read(256)))
    except Unavailable:
        is_model = bool(_NAMED_LIKE_ONE.search(name)) or not name.endswith(".zip")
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


def _normaliser_of(
    folder: Folder, model: Iteration, models: list[Iteration], normalisers: list[str], is_the_only_one: bool
) -> list[str]:
    """The one that is named after the model or was saved at its step. One that names no model serves a whole series.

    `is_the_only_one` says that no other of the models is known to need any.
    """
    stems = {one.prefix: _stem_of(one.prefix) for one in models}
    free = [name for name in normalisers if _stem_of(name) not in {*stems.values()} - {stems[model.prefix], ()}]
    after_model = [name for name in free if _stem_of(name) == stems[model.prefix]]
    at_step = [name for name in normalisers if str(model.number) in re.findall(r"\d+", name)]
    unclaimed = [name for name in free if not _STEPS.search(name) and "best" not in _stem_of(name)]
    if not _STEPS.search(model.prefix) and model.prefix != _BEST and unclaimed:
        at_step = []  # The final model's own statistics come after those of its last checkpoint.
    if len(unclaimed) > 1 or not (is_the_only_one or _is_series(models)):
        unclaimed = [name for name in unclaimed if _has_seen(folder, name, model.number)]
    return next((names for names in (after_model, at_step, unclaimed) if len(names) == 1), [])


def _stem_of(name: str) -> tuple[str, ...]:
    """The words and numbers of a model's name, or those that its normaliser's name has in common with it."""
    stem = re.sub(r"\.(?:zip|pkl)$", "", name.rpartition("/")[2]).lower()
    return tuple(re.findall(r"[a-z]+|\d+", _OF_A_NORMALISER.sub(" ", stem)))


def _has_seen(folder: Folder, normaliser: str, steps: int) -> bool:
    """It counts each step's observation, and the first of each environment."""
    return 0 <= _observations_seen(folder, normaliser) - steps <= max(_MOST_ENVIRONMENTS, steps / 100)


def _observations_seen(folder: Folder, normaliser: str) -> float:
    unreadable = contextlib.suppress(Damaged, Unavailable, AttributeError, LookupError, TypeError)
    with unreadable, folder.open(normaliser) as file:
        return as_number(read_pickle(file, normaliser).value.states[0]["obs_rms"].states[0]["count"]) or -1
    return -1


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
    doubt = f"{name} does not record whether it was trained under VecNormalize. If it was: {_where_statistics_go(name)}"
    return replace(
        contents,
        doubts=(doubt,) if was_normalised is None and len(iteration.files) == 1 else (),
        findings=(*contents.findings, *findings),
        playing=playing,
        modules=(*contents.modules, *zoo.modules_needed(playing)),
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
    later = [one.number for one in _find(folder) if one.number > iteration.number and name in one.files]
    seen = int(_observations_seen(folder, name))
    later += [seen] if not later and seen > 2 * iteration.number + _STEPS_OF_EVALUATING else []
    if later and not _STEPS.search(name):
        message = f"These statistics may be those of step {later[-1]}, and the weights are of step {iteration.number}."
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
