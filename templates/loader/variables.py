"""Verifying TensorFlow's variables, whether they live in objects or in a session."""

from typing import Any, Callable, Optional, Set

from .base import _failure, _tell
from .packed import _only_folder, _packed_folders, _required_manifest
from .sessions import _declared, _reader, _tf1
from .verifying import _compare, _prove, _recorded, _Specs, _weigh, _Weights

_OBJECT_FORMATS = ("tensorflow", "tf-agents", "saved-model")


def verify(weights: Any, folder: Optional[str] = None) -> None:
    """Raise unless a session, a model or a list of variables holds the packed checkpoint's weights."""
    if hasattr(weights, "run") and hasattr(weights, "graph"):
        _verify_session(weights, folder or _only_folder(_packed_folders(*_OBJECT_FORMATS)), lambda: None)
    elif hasattr(weights, "weights"):
        _prove_variables(lambda: weights.weights, _Specs(), folder)
    else:
        _prove_variables(lambda: getattr(weights, "variables", weights), _Specs(), folder)


def _verify_session(session: Any, folder: str, load: Callable[[], Any], renamed: Any = None) -> None:
    stored = _recorded(_required_manifest(folder))
    trainable = session.graph.get_collection(_tf1().GraphKeys.TRAINABLE_VARIABLES)
    variables = dict(renamed) if isinstance(renamed, dict) else {v.op.name: v for v in trainable}
    _compare(stored, set(), _declared(variables), _Specs(), values=False)
    load()
    _prove(stored, set(), _reader(session, variables), _Specs())
    _tell("session-restored", session=session, names={variable.op.name for variable in variables.values()})


def _with_stored_names(stored: _Weights, needed: Set[str], live: _Weights) -> _Weights:
    """Give live variables the names of the stored tensors that they stand for.

    An object checkpoint names a variable by its place in a graph of objects, which the variable does not know. So each
    is paired with a tensor by the strictest likeness that is left. The looser ones only make a mismatch easier to read.
    """

    def same_values(name: str, weight: Any) -> bool:
        return bool(stored[name] == weight)

    def same_shape(name: str, weight: Any) -> bool:
        return bool(stored[name][0] == weight[0])

    def same_inputs(name: str, weight: Any) -> bool:
        return name in needed and len(weight[0]) > 1 and stored[name][0][:-1] == weight[0][:-1]

    def same_rank(name: str, weight: Any) -> bool:
        return name in needed and len(stored[name][0]) == len(weight[0])

    free_names = sorted(needed) + sorted(set(stored) - needed)
    unpaired, paired = dict(live), {}
    for alike in (same_values, same_shape, same_inputs, same_rank):
        for live_name, weight in list(unpaired.items()):
            stored_name = next((name for name in free_names if alike(name, weight)), None)
            if stored_name is not None:
                free_names.remove(stored_name)
                paired[stored_name] = unpaired.pop(live_name)
    return dict(paired, **unpaired)


def _prove_variables(variables: Callable[[], Any], specs: _Specs, folder: Optional[str] = None) -> None:
    """For TensorFlow 2 variables. Without a folder, any packed checkpoint may be the one."""
    import tensorflow as tf

    def read() -> _Weights:
        with tf.init_scope():
            floats = [variable for variable in variables() if "float" in str(variable.dtype)]
            return _weigh({"{} #{}".format(v.name, n): v.numpy() for n, v in enumerate(floats)})

    live = set(read().values())
    folders = [folder] if folder else _packed_folders(*_OBJECT_FORMATS)
    if not folders:
        raise _failure("agent-not-restored", "No packed checkpoint is here.")
    manifest = max(map(_required_manifest, folders), key=lambda one: len(live & set(_recorded(one).values())))
    stored, needed = _recorded(manifest), set(_recorded(manifest, "policy"))
    shapes = [shape for shape, _ in stored.values()]
    same = live & set(stored.values())
    # Biases start at zero, and may match by chance.
    if same != live and all(shape in shapes for shape, _ in live) and all(len(shape) < 2 for shape, _ in same):
        raise _failure("agent-not-restored", "None of the policy's weight matrices is the checkpoint's.")
    specs.trained_shape = manifest["observation_shape"] and tuple(manifest["observation_shape"])
    _prove(stored, needed, lambda: _with_stored_names(stored, needed, read()), specs)
