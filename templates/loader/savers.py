"""TensorFlow's savers leave a training run alone.

An evaluation script is often a copy of the training script, and may still save to the run's folder. After `install()`,
saving into a folder that already held a checkpoint does nothing. Saving anywhere else works as usual.
"""

import glob
import os
import sys
from typing import Any, Dict

from .hooks import _when_imported, _wrap

_held_a_checkpoint: Dict[str, bool] = {}  # By folder, from before this process first saved there.


def _install_savers() -> None:
    _when_imported(lambda name: name.endswith(".python.training.saver"), _patch_saving_sessions)
    object_savers = (".python.checkpoint.checkpoint", ".python.training.tracking.util")
    _when_imported(lambda name: name.endswith(object_savers), _patch_saving_objects)
    _when_imported(lambda name: name.endswith(".checkpoint_management"), _patch_checkpoint_manager)


def _is_a_run(prefix: Any) -> bool:
    if not isinstance(prefix, (str, os.PathLike)):  # A tensor, inside a tf.function.
        return False
    folder = os.path.dirname(os.path.realpath(prefix))
    if folder not in _held_a_checkpoint:
        _held_a_checkpoint[folder] = bool(glob.glob(os.path.join(glob.escape(folder), "*.index")))
    if _held_a_checkpoint[folder]:
        print("rlsubmit_eval: not saving into {}, which holds a checkpoint.".format(folder), file=sys.stderr)
    return _held_a_checkpoint[folder]


def _patch_saving_sessions(module: Any) -> None:
    def save(original: Any, saver: Any, sess: Any, save_path: Any, *args: Any, **kwargs: Any) -> Any:
        return str(save_path) if _is_a_run(save_path) else original(saver, sess, save_path, *args, **kwargs)

    _wrap(module.Saver, "save", save)


def _patch_saving_objects(module: Any) -> None:
    def save(original: Any, saver: Any, file_prefix: Any, *args: Any, **kwargs: Any) -> Any:
        return str(file_prefix) if _is_a_run(file_prefix) else original(saver, file_prefix, *args, **kwargs)

    for owner in ("Checkpoint", "CheckpointV1", "TrackableSaver"):
        for method in ("save", "write"):
            _wrap(getattr(module, owner, None), method, save)


def _patch_checkpoint_manager(module: Any) -> None:
    def save(original: Any, manager: Any, *args: Any, **kwargs: Any) -> Any:
        # It also deletes the checkpoints that it no longer wants to keep.
        return None if _is_a_run(manager._checkpoint_prefix) else original(manager, *args, **kwargs)

    _wrap(getattr(module, "CheckpointManager", None), "save", save)
