"""Dopamine's JAX agents: the pickle `ckpt.N` holds the weights."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from packager.checkpoint.codecs.pickle_arrays import Array, arrays_in
from packager.checkpoint.codecs.pickle_reader import Blob
from packager.checkpoint.codecs.pickle_writer import write_pickle
from packager.checkpoint.digest import digest
from packager.checkpoint.folder import Damaged, Folder, copy_files
from packager.checkpoint.model import Alteration, Contents, Format, Iteration, Role, Tensor
from packager.trainers.dopamine import bundles

_POLICY_KEYS = ("online_params", "network_params")
_OPTIMIZER_KEYS = ("optimizer_state", "alpha_optimizer_state")
_BOOKKEEPING = ("state", "logs", "training_steps", "current_iteration", "log_alpha")


def _find(folder: Folder) -> list[Iteration]:
    layout = bundles.layout_of(folder.sizes)
    iterations = []
    for number in sorted(layout.numbers):
        names = layout.names(number)
        files = tuple(name for name in names if name in folder.sizes)
        missing = tuple(name for name in names if name not in files)
        iterations.append(Iteration(number, names[0], files, names[:1] if names[0] in files else (), missing))
    return iterations


def _arrays(bundle: dict[Any, Any], name: str) -> dict[str, list[tuple[str, Array]]]:
    try:
        return {k: list(arrays_in(v, k)) for k, v in bundle.items() if isinstance(k, str) and k not in _BOOKKEEPING}
    except ValueError as error:
        raise Damaged(name, f"is damaged: {error}") from None


def _roles(arrays: dict[str, list[tuple[str, Array]]]) -> dict[str, Role]:
    def structure(key: str) -> list[tuple[str, tuple[int, ...]]]:
        return sorted((name.removeprefix(key), array.shape) for name, array in arrays.get(key, []))

    roles: dict[str, Role] = dict.fromkeys(_OPTIMIZER_KEYS, "training")
    for key in _POLICY_KEYS:
        if arrays.get(key):
            roles[key] = "policy"
            if structure("target_params") == structure(key):
                roles["target_params"] = "training"
    return roles


def _read(folder: Folder, iteration: Iteration) -> Contents:
    name = iteration.prefix
    loaded = bundles.load_bundle(folder, name)
    arrays = _arrays(loaded.value, name)
    roles = _roles(arrays)
    tensors = []
    # After slimming the target is the policy under a second name, so each array is hashed once.
    digests: dict[Array, tuple[str, bool]] = {}
    with folder.open(name) as file:
        for key, found in arrays.items():
            role = roles.get(key, "unknown")
            for path, array in found:
                if role != "training" and array not in digests:
                    digests[array] = digest(array.chunks(file, name), array.dtype)
                sha256, finite = ("", True) if role == "training" else digests[array]
                tensors.append(Tensor(path, array.dtype, array.shape, array.size, role, sha256, finite))
    contents = bundles.describe(folder, name, loaded, tuple(tensors), batched=False)
    if not contents.policy and not any(finding.severity == "error" for finding in contents.findings):
        raise Damaged(name, f"holds no weights. A TensorFlow agent keeps them in tf_ckpt-{iteration.number}.*")
    return contents


def _write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    if not dropped:
        copy_files(folder, iteration.files, out)
        return
    name, sentinel = iteration.files
    loaded = bundles.load_bundle(folder, name)
    bundle, keys = loaded.value, {tensor.split("/")[0] for tensor in dropped}
    # `unbundle` reads each of these keys, so they stay. A pickle stores an object once, however often it is named.
    changes = {key: None for key in _OPTIMIZER_KEYS if key in keys}
    if "target_params" in keys:
        changes["target_params"] = next(bundle[key] for key in _POLICY_KEYS if key in bundle)
    bundles.rewrite_bundle(folder, name, loaded, changes, out)
    copy_files(folder, [sentinel], out)


def _write_altered(folder: Folder, iteration: Iteration, alter: Alteration, out: Path) -> None:
    name = iteration.prefix
    loaded = bundles.load_bundle(folder, name)
    arrays = {id(array.data): (path, array) for found in _arrays(loaded.value, name).values() for path, array in found}

    def altered(data: bytes | Blob, chunk: bytes) -> bytes:
        if id(data) not in arrays:
            return chunk
        path, array = arrays[id(data)]
        return alter(path, array.dtype, chunk)

    with folder.open(name) as source, (out / name).open("wb") as target:
        write_pickle(loaded.value, loaded.protocol, source, name, target, altered)


FORMAT = Format(
    "dopamine-jax",
    "Dopamine with JAX",
    _find,
    _read,
    _write,
    slim=frozenset({"training"}),
    write_altered=_write_altered,
    has_counters=False,
    consequence=bundles.CONSEQUENCE,
    scores=bundles.read_scores,
    obstacles=bundles.obstacles,
)
