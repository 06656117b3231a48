"""Plain TensorFlow: `tf.train.Saver` and `tf.train.Checkpoint`."""

import os
from typing import Any, Optional

from .evidence import _announce, _failure
from .hooks import _when_imported, _wrap
from .playing import _tally
from .proof import _compare, _prove, _prove_variables, _recorded, _required_manifest, _Specs, checkpoint_dir
from .sessions import _declared, _on_run, _reader, _tf1


def install() -> None:
    """Call this first. `Saver.restore` is then verified; after `Checkpoint.restore`, call `verify(model)`."""
    _announce()
    _when_imported(lambda name: name.endswith(".python.training.saver"), _patch)


def verify(weights: Any, folder: Optional[str] = None) -> None:
    """Raise unless a session, a model or a list of variables holds the packed checkpoint's weights."""
    if hasattr(weights, "run") and hasattr(weights, "graph"):
        _verify_session(weights, folder or checkpoint_dir(), lambda: None)
    else:
        variables = next((name for name in ("weights", "variables") if hasattr(weights, name)), None)
        _prove_variables(lambda: getattr(weights, variables) if variables else weights, _Specs(), folder)


def _verify_session(session: Any, folder: str, load: Any, renamed: Any = None) -> None:
    stored = _recorded(_required_manifest(folder))
    trainable = session.graph.get_collection(_tf1().GraphKeys.TRAINABLE_VARIABLES)
    variables = dict(renamed) if isinstance(renamed, dict) else {v.op.name: v for v in trainable}
    _compare(stored, set(), _declared(variables), _Specs(), values=False)
    load()
    _prove(stored, set(), _reader(session, variables), _Specs())
    names, _tally.evaluations = {variable.op.name for variable in variables.values()}, 0
    _on_run(session, lambda fetches, behind, result: _tally.evaluated() if behind & names else None)


def _patch(module: Any) -> None:
    def restore(original: Any, saver: Any, sess: Any, save_path: Any) -> None:
        if not save_path:
            raise _failure("agent-not-restored", "Saver.restore was given no checkpoint.")
        folder = os.path.dirname(str(save_path)) or "."
        if sess is None or not os.path.exists(os.path.join(folder, "rlsubmit-manifest.json")):
            original(saver, sess, save_path)  # Some other model of the entry's, such as a pretrained encoder.
        else:
            _verify_session(sess, folder, lambda: original(saver, sess, save_path), saver._var_list)

    _wrap(module.Saver, "restore", restore)
