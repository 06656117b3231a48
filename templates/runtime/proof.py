"""Finding the packed checkpoint, and holding the live weights to its digests."""

import glob
import hashlib
import json
import os
from typing import Any, Callable, Dict, List, Optional, Sequence, Set, Tuple

from .evidence import RestoreError, _emit, _failure

_MANIFEST = "rlsubmit-manifest.json"
_Shape = Tuple[int, ...]
_Weights = Dict[str, Tuple[_Shape, str]]  # By name: shape and sha256.
_proofs: List[Callable[[], None]] = []


def _packed_folders() -> List[str]:
    for root in (os.path.dirname(os.path.abspath(__file__)), os.getcwd()):
        for pattern in ("checkpoints", "*", "*/*", "*/*/*", "*/*/*/*"):
            found = glob.glob(os.path.join(glob.escape(root), pattern, _MANIFEST))
            if found:
                return sorted(os.path.dirname(path) for path in found)
    return []


def checkpoint_dir() -> str:
    """The folder that `rlsubmit pack` wrote."""
    folders = _packed_folders()
    if len(folders) != 1:
        several = "Name one of the packed checkpoints: {}.".format(", ".join(folders))
        raise _failure("agent-not-restored", several if folders else "No packed checkpoint is here.")
    return folders[0]


def checkpoint_prefix(folder: Optional[str] = None) -> str:
    """The path that the trainer's restore takes, such as `checkpoints/ckpt-20`."""
    folder = folder or checkpoint_dir()
    return os.path.join(folder, _required_manifest(folder)["prefix"])


def iteration(folder: Optional[str] = None) -> int:
    """The number of the packed iteration."""
    return int(_required_manifest(folder or checkpoint_dir())["iteration"])


def _manifest(folder: str) -> Dict[str, Any]:
    path = os.path.join(str(folder), _MANIFEST)
    if not os.path.exists(path):
        return {}
    with open(path, encoding="utf-8-sig") as file:
        manifest: Dict[str, Any] = json.load(file)
    for entry in manifest["files"]:
        path = os.path.join(str(folder), entry["path"])
        if not os.path.exists(path):
            raise _failure("agent-not-restored", "{} is in the manifest, but not here.".format(path), path=path)
        with open(path, "rb") as stored:
            if stored.read(23) == b"version https://git-lfs":
                raise _failure("agent-not-restored", "{} is a Git LFS pointer, not the weights.".format(path))
    return manifest


def _required_manifest(folder: str) -> Dict[str, Any]:
    manifest = _manifest(folder)
    if not manifest:
        raise _failure("agent-not-restored", "{} has no {}.".format(folder, _MANIFEST), path=str(folder))
    return manifest


def _recorded(manifest: Dict[str, Any], *roles: str) -> _Weights:
    return {t["name"]: (tuple(t["shape"]), t["sha256"]) for t in manifest["tensors"] if not roles or t["role"] in roles}


def _weigh(arrays: Dict[str, Any]) -> _Weights:
    import numpy

    weights = {}
    for name, value in arrays.items():
        array = numpy.asarray(value)
        if array.dtype.kind not in "OSU":
            weights[name] = (array.shape, hashlib.sha256(array.tobytes()).hexdigest())
    return weights


def _resized(pairs: Sequence[Tuple[_Shape, _Shape]], axis: int, size: Optional[int]) -> Optional[int]:
    """If the (trained, live) shapes differ only by one factor on one axis: what `size` was in training."""
    sizes: Set[float] = set()
    for trained, live in pairs:
        if not (size and live and len(trained) == len(live) and live[axis] and live[axis] % size == 0):
            return None
        if [n for n in range(len(live)) if trained[n] != live[n]] != [axis % len(live)]:
            return None
        sizes.add(trained[axis] * size / live[axis])
    return int(min(sizes)) if len(sizes) == 1 and min(sizes).is_integer() else None


class _Specs:
    """The shapes of observations and the number of actions, in training and now, where known."""

    def __init__(self, trained_shape: Any = None, live_shape: Any = None, live_actions: Any = None) -> None:
        self.trained_shape = None if trained_shape is None else tuple(map(int, trained_shape))
        self.live_shape = None if live_shape is None else tuple(map(int, live_shape))
        self.live_actions = None if live_actions is None else int(live_actions)
        self.trained_actions = self.live_actions

    def differ(self) -> bool:
        shapes = (self.trained_shape, self.live_shape)
        return self.trained_actions != self.live_actions or (None not in shapes and shapes[0] != shapes[1])

    def mismatch(self, problems: str = "", **details: Any) -> RestoreError:
        sides = (
            ("Trained with", self.trained_shape, self.trained_actions),
            ("Now", self.live_shape, self.live_actions),
        )
        for label, shape, actions in sides if self.live_shape is not None or self.live_actions else ():
            known = ["observations {}".format(shape)] * (shape is not None)
            problems += " {}: {}.".format(label, ", ".join(known + ["{} actions".format(actions)] * bool(actions)))
        if self.differ():
            return _failure("spec-mismatch", "The environment does not fit the agent." + problems, **details)
        return _failure("weights-mismatch", "The live agent differs from the checkpoint." + problems, **details)


def _compare(stored: _Weights, needed: Set[str], live: _Weights, specs: _Specs, values: bool = True) -> None:
    """Every live variable must be among the stored ones, and every needed one must be live."""
    shared = sorted(set(stored) & set(live))
    reshaped = [name for name in shared if stored[name][0] != live[name][0]]
    found = {
        "missing": ["{} {}".format(name, live[name][0]) for name in sorted(set(live) - set(stored))],
        "extra": ["{} {}".format(name, stored[name][0]) for name in sorted(needed - set(live))],
        "reshaped": ["{} {} -> {}".format(name, stored[name][0], live[name][0]) for name in reshaped],
        "changed": [name for name in shared if values and name not in reshaped and stored[name] != live[name]],
    }
    if any(found.values()) or specs.differ() or not live:
        pairs = [(stored[name][0], live[name][0]) for name in reshaped]
        specs.trained_actions = _resized(pairs, -1, specs.live_actions) or specs.trained_actions
        if specs.trained_shape is None and specs.live_shape and len(specs.live_shape) == 1:
            inputs = _resized(pairs, 0, specs.live_shape[0])
            specs.trained_shape = (inputs,) if inputs else None
        labels = ("Missing from the checkpoint", "Extra in the checkpoint", "Reshaped", "With other values")
        lists = [(label, found[key]) for label, key in zip(labels, ("missing", "extra", "reshaped", "changed"))]
        text = "".join(" {}: {}.".format(label, ", ".join(names[:20])) for label, names in lists if names)
        raise specs.mismatch(text if live else " It has no weights.", **found)


def _paired(stored: _Weights, needed: Set[str], live: _Weights) -> _Weights:
    """Give live variables their stored names, for checkpoints that name them by their place in an object graph."""
    free = sorted(stored, key=lambda name: (name not in needed, name))
    unnamed, named = dict(live), {}
    tests: Sequence[Callable[[str, Any], bool]] = (
        lambda name, weight: stored[name] == weight,
        lambda name, weight: stored[name][0] == weight[0],
        lambda name, weight: name in needed and len(weight[0]) > 1 and stored[name][0][:-1] == weight[0][:-1],
        lambda name, weight: name in needed and len(stored[name][0]) == len(weight[0]),
    )
    for alike in tests:
        for own, weight in list(unnamed.items()):
            name = next((name for name in free if alike(name, weight)), None)
            if name is not None:
                free.remove(name)
                named[name] = unnamed.pop(own)
    return dict(named, **unnamed)


def _prove(stored: _Weights, needed: Set[str], read: Callable[[], _Weights], specs: _Specs) -> Callable[[], None]:
    """Check the live weights and report them. Returns the check, which is repeated as episodes end."""
    live = read()
    _compare(stored, needed, live, specs)
    _emit("restored", digests=[digest for _, digest in live.values()])

    def again() -> None:
        _compare(stored, needed, read(), specs)

    _proofs.append(again)
    return again


def _prove_variables(variables: Callable[[], Any], specs: _Specs, folder: Optional[str] = None) -> None:
    """For TensorFlow 2 variables. Without a folder, any packed checkpoint may be the one."""
    import tensorflow as tf

    def read() -> _Weights:
        with tf.init_scope():
            floats = [variable for variable in variables() if "float" in str(variable.dtype)]
            return _weigh({"{} #{}".format(v.name, n): v.numpy() for n, v in enumerate(floats)})

    live = set(read().values())
    manifests = [_required_manifest(path) for path in ([folder] if folder else _packed_folders() or [checkpoint_dir()])]
    manifest = max(manifests, key=lambda candidate: len(live & set(_recorded(candidate).values())))
    stored, needed = _recorded(manifest), set(_recorded(manifest, "policy"))
    shapes = [shape for shape, _ in stored.values()]
    same = live & set(stored.values())
    # Biases start at zero, and may match by chance.
    if same != live and all(shape in shapes for shape, _ in live) and all(len(shape) < 2 for shape, _ in same):
        raise _failure("agent-not-restored", "None of the policy's weight matrices is the checkpoint's.")
    specs.trained_shape = manifest["observation_shape"] and tuple(manifest["observation_shape"])
    _prove(stored, needed, lambda: _paired(stored, needed, read()), specs)
