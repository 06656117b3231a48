"""Plain TensorFlow. `Saver.restore` is verified by itself; after `Checkpoint.restore`, call `verify(model)`."""

import os
from typing import Any

from .base import _failure, _installers
from .hooks import _when_imported, _wrap
from .packed import _manifest
from .variables import _verify_session


def _install_tensorflow() -> None:
    _when_imported(lambda name: name.endswith(".python.training.saver"), _patch_saver)


def _patch_saver(module: Any) -> None:
    def restore(original: Any, saver: Any, sess: Any, save_path: Any) -> None:
        if not save_path:
            raise _failure("agent-not-restored", "Saver.restore was given no checkpoint.")
        folder = os.path.dirname(str(save_path)) or "."
        if sess is None or _manifest(folder).get("format") != "tensorflow":
            original(saver, sess, save_path)  # Some other model of the entry's, such as a pretrained encoder.
        else:
            _verify_session(sess, folder, lambda: original(saver, sess, save_path), saver._var_list)

    _wrap(module.Saver, "restore", restore)


_installers.append(_install_tensorflow)
