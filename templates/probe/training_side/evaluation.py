"""An entrant's own evaluation script, which runs unchanged. Importing this module starts the watch on it.

Nobody sees or answers it, so its windows, pauses and prompts are passed over.
"""

import builtins
import signal
import sys
import time
from typing import Any

from ...loader.hooks import _skip, _when_imported, _wrap
from ..environments import on_each_class, watch_class, watch_environments
from ..episodes import ledger
from ..evidence import JOB, announce, emit
from ..generators import move_jax_keys
from ..looking import note, report_modules
from ..readers import watch_readers
from ..watches import Watch
from .reference import watch_training_side


def _render_unseen(original: Any, environment: Any, *args: Any, **kwargs: Any) -> Any:
    mode = next(iter(args), None) or kwargs.get("mode") or getattr(environment, "render_mode", None) or "human"
    is_wrapper = hasattr(environment, "unwrapped") and environment.unwrapped is not environment
    return None if mode == "human" and not is_wrapper else original(environment, *args, **kwargs)


def _sleep_only_before_play(original: Any, seconds: float) -> None:
    """Until then, a script may be waiting for a simulator to start."""
    is_hers = sys._getframe(2).f_code.co_filename.startswith(tuple(JOB["project_folders"]))
    original(0 if ledger.has_acted and is_hers else seconds)


def _patch_opencv(cv2: Any) -> None:
    cv2.imshow = cv2.namedWindow = cv2.destroyAllWindows = _skip
    cv2.waitKey = lambda *args: -1


def _one_by_one(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Some games have a vector of their own making, with no single environment inside."""
    if len(args) < 3 and kwargs.get("vectorization_mode") in (None, "vector_entry_point"):
        kwargs["vectorization_mode"] = "sync"
    return original(*args, **kwargs)


def _build_class(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Her environment may inherit from no library's class, and be defined in the script itself."""
    kind = original(*args, **kwargs)
    if args[1] == JOB["environment_class"]:
        watch_class(kind)
    return kind


def _patch_policy(module: Any) -> None:
    def load(original: Any, *args: Any, **kwargs: Any) -> Any:
        emit("entrys-load")
        return original(*args, **kwargs)

    _wrap(module, JOB["policy"].partition(":")[2], load)


def _report_before_the_first_step(original: Any, *args: Any, **kwargs: Any) -> Any:
    """rlsubmit stops the script once it has seen enough, so this cannot wait for its end."""
    if not ledger.has_acted:
        announce()
        report_modules(set())
    return original(*args, **kwargs)


if hasattr(signal, "alarm"):
    signal.alarm(JOB["deadline"])  # In case rlsubmit is killed.
watch_training_side()
watch_readers(lambda path: note("read", path))
watch_environments()
move_jax_keys()
on_each_class.append(lambda kind: _wrap(kind, "render", _render_unseen) if "render" in vars(kind) else None)
_wrap(Watch, "step", _report_before_the_first_step)
_wrap(time, "sleep", _sleep_only_before_play)
_wrap(builtins, "__build_class__", _build_class)
_wrap(builtins, "input", lambda *args: "")
_when_imported("cv2".__eq__, _patch_opencv)
_when_imported("gymnasium".__eq__, lambda module: _wrap(module, "make_vec", _one_by_one))
_when_imported(JOB["policy"].partition(":")[0].__eq__, _patch_policy)
