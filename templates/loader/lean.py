"""A lean entry, which plays an exported network under ONNX Runtime."""

import functools
import hashlib
import os
from typing import Any

from .base import _failure, _Restores, _tell
from .lean_environments import _stock_environment
from .lean_policy import _LeanPolicy
from .networks import _network_inputs
from .onnx_model import _DESCRIPTION_VERSION, _OnnxModel
from .packed import _required_manifest, checkpoint_dir
from .policy import _environment_makers, _network_loaders, _policy_loaders
from .zoo import _runs_environment


@functools.lru_cache(maxsize=None)
def _exported_model(folder: str) -> _OnnxModel:
    """A session holds no state, so all policies share one."""
    manifest = _required_manifest(folder)
    with open(os.path.join(folder, manifest["prefix"]), "rb") as file:
        content = file.read()
    if hashlib.sha256(content).hexdigest() not in [entry["sha256"] for entry in manifest["files"]]:
        raise _failure("weights-mismatch", "{} differs from its manifest.".format(manifest["prefix"]))
    model = _OnnxModel(content)
    if model.description["version"] > _DESCRIPTION_VERSION:
        raise _failure("agent-not-restored", "A later rlsubmit wrote this export. Delete rlsubmit_eval.py, and pack.")
    _Restores.any = True
    _tell("restored", digests=[tensor["sha256"] for tensor in manifest["tensors"]])
    return model


def _run_network(model: _OnnxModel, *arrays: Any) -> Any:
    inputs = {f"input_{index}": array for index, array in enumerate(_network_inputs(arrays))}
    outputs = list(model.run(inputs).values())
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _exported_environment() -> Any:
    description = _exported_model(checkpoint_dir()).description
    if "environment" not in description:
        raise ValueError("The export does not name its environment. Give make_environment a name.")
    return _stock_environment(description["environment"])


_policy_loaders["lean"] = lambda folder, environment: _LeanPolicy(_exported_model(folder), environment)
_network_loaders["lean"] = lambda folder: functools.partial(_run_network, _exported_model(folder))
_environment_makers["lean"] = _exported_environment
_environment_makers["zoo"] = _runs_environment
