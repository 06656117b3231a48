"""TensorFlow 1 graphs and sessions."""

import os
from typing import Any, Callable, Dict

from .base import _failure, _installers
from .savers import _install_savers
from .verifying import _weigh, _Weights

_installers.append(_install_savers)


def _tf1() -> Any:
    import tensorflow as tf

    return getattr(getattr(tf, "compat", None), "v1", tf)


def _bundle_weights(prefix: str) -> _Weights:
    """For a checkpoint that rlsubmit did not pack, and that has no manifest."""
    if not os.path.exists(prefix + ".index"):
        raise _failure("agent-not-restored", "There is no {}.index.".format(prefix), path=prefix + ".index")
    reader, weights = _tf1().train.NewCheckpointReader(prefix), {}
    for name in reader.get_variable_to_shape_map():
        weights.update(_weigh({name: reader.get_tensor(name)}))
    return weights


def _declared(variables: Dict[str, Any]) -> _Weights:
    """The variables' shapes alone."""
    return {name: (tuple(variable.shape.as_list()), "") for name, variable in variables.items()}


def _reader(session: Any, variables: Dict[str, Any]) -> Callable[[], _Weights]:
    """The last episode may be reported at exit, when the session is closed and its weights can no longer change."""
    last: _Weights = {}

    def read() -> _Weights:
        if not getattr(session, "_closed", False):
            last.update(_weigh(session.run(variables)))
        return dict(last)

    return read
