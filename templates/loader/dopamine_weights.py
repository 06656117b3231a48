"""A Dopamine agent's weights: which of them the checkpoint holds, and what they are now."""

import os
import re
from typing import Any, Callable, Dict, Set

from .base import _failure
from .sessions import _bundle_weights, _declared, _reader, _tf1
from .verifying import _compare, _recorded, _Specs, _weigh, _Weights

_POLICY_KEYS = ("online_params", "network_params")
_TARGET_KEYS = ("target_network_params", "target_params")
_OPTIMIZER_NAME = re.compile(r"/(Adam|Adamax|Adadelta|Adagrad|Ftrl|Momentum|RMSProp)(_\d+)?$|(^|/)beta[12]_power")


class _AgentWeights:
    """One agent's weights, beside one checkpoint's."""

    stored: _Weights
    needed: Set[str]  # The stored tensors that the agent must have.
    read: Callable[[], _Weights]  # Digests the live ones.
    trained: Set[str]  # The attributes (JAX) or variables (TensorFlow) that hold trained weights.
    dropped: Set[str]  # Those that slimming left untrained.


class _JaxWeights(_AgentWeights):
    def __init__(self, agent: Any, manifest: Dict[str, Any], folder: str, number: int, bundle: Any) -> None:
        if manifest:
            self.stored = _recorded(manifest, "policy") or _recorded(manifest, "unknown")
        else:
            self.stored = _weigh_trees({key: bundle[key] for key in _POLICY_KEYS if key in (bundle or ())})
        if not self.stored:
            raise _failure("agent-not-restored", "{} has no ckpt.{} with weights.".format(folder, number), path=folder)
        attributes = sorted({name.split("/")[0] for name in self.stored})
        was_slimmed = any(name.startswith("target_params") for name in manifest.get("dropped", ()))
        self.needed = set(self.stored)
        self.read = lambda: _weigh_trees({name: _quietly(agent, name) for name in attributes})
        self.trained = {*attributes, *_TARGET_KEYS}
        self.dropped = set(_TARGET_KEYS) if was_slimmed else set()


def _quietly(agent: Any, name: str) -> Any:
    """An attribute's value, past any descriptor: to the probe, reading the weights means acting."""
    return vars(agent)[name] if name in vars(agent) else getattr(agent, name, None)


def _weigh_trees(trees: Dict[str, Any]) -> _Weights:
    return _weigh({path: leaf for name, tree in trees.items() for path, leaf in _leaves(tree, name).items()})


def _leaves(tree: Any, path: str) -> Dict[str, Any]:
    if hasattr(tree, "items"):
        children = tree.items()
    elif isinstance(tree, (list, tuple)):
        children = enumerate(tree)
    else:
        return {path: tree} if hasattr(tree, "dtype") else {}
    leaves = {}
    for key, child in children:
        leaves.update(_leaves(child, "{}/{}".format(path, key)))
    return leaves


class _TensorFlowWeights(_AgentWeights):
    """Also gives the agent a saver that asks for none of the tensors that slimming dropped."""

    def __init__(self, agent: Any, manifest: Dict[str, Any], folder: str, number: int, specs: _Specs) -> None:
        prefix = os.path.join(folder, "tf_ckpt-{}".format(number))
        self.stored = _recorded(manifest) if manifest else _bundle_weights(prefix)
        self.needed = {name for name in self.stored if re.match(r"Online(_\d+)?/", name) and not _is_for_training(name)}
        variables = _saved_variables(agent)
        wanted = {name: v for name, v in variables.items() if name in self.stored or not _is_for_training(name)}
        _compare(self.stored, self.needed, _declared(wanted), specs, values=False)
        if len(wanted) < len(variables):
            with agent._sess.graph.as_default():
                agent._saver = _tf1().train.Saver(var_list=wanted)
        self.trained = {variable.op.name for variable in wanted.values()}
        self.dropped = {variable.op.name for variable in variables.values()} - self.trained
        # A step counter of the entrant's may move on in evaluation. The network may not.
        network = self.needed or {name for name in wanted if not _is_for_training(name)}
        self.read = _reader(agent._sess, {name: variable for name, variable in wanted.items() if name in network})


def _is_for_training(name: str) -> bool:
    return bool(_OPTIMIZER_NAME.search(name) or re.match(r"Target(_\d+)?/", name))


def _saved_variables(agent: Any) -> Dict[str, Any]:
    """The variables that the agent's own saver restores, by their names in a checkpoint."""
    if "_rlsubmit_saver" not in vars(agent):
        agent._rlsubmit_saver = getattr(agent, "_saver", None)
    with agent._sess.graph.as_default():
        saved = getattr(agent._rlsubmit_saver, "_var_list", None) or _tf1().global_variables()
    return dict(saved) if isinstance(saved, dict) else {variable.op.name: variable for variable in saved}


def _live_shapes(agent: Any) -> _Weights:
    if hasattr(agent, "_sess"):
        return _declared(_saved_variables(agent))
    return _weigh_trees({name: _quietly(agent, name) for name in _POLICY_KEYS})
