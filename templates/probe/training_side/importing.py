"""Notices a training script that the training side imports by mistake.

A script without a main guard trains when a policy imports its network. That shows in two ways. A thread samples the
main thread's stack, and sees the script's top-level code go on training. Or the run's files have changed by the time
that the import ends, which is harmless here, since the writes are thrown away.
"""

import collections
import functools
import os
import re
import sys
import threading
import time
import traceback
from typing import Any, Dict, List, Optional, Tuple

from ...loader.hooks import _when_imported
from ..entry import loader
from ..evidence import JOB, emit
from ..looking import is_installed_file

_TRAINING_FUNCTION = re.compile(r"_*(train\w*|learn|fit|backward|apply_gradients|minimize|run_experiment)$")
_TRAINING_SECONDS = 2
_SAMPLE_SECONDS = 0.05


def watch_imports() -> None:
    before = _states_of_the_run()

    def look_at_the_run(module: Any) -> None:
        changed = [path for path, state in _states_of_the_run().items() if state != before[path]]
        if changed and getattr(module, "__file__", None):
            _stop_importing(module.__file__, None, "saves over {}".format(changed[0]), changed[0])

    _when_imported(lambda name: _is_in_the_project(name.partition(".")[0]), look_at_the_run)
    threading.Thread(target=_sample_imports, args=[threading.get_ident()], daemon=True).start()


@functools.lru_cache(None)
def _is_in_the_project(package: str) -> bool:
    paths = [os.path.join(place, package) for place in JOB["places"]]
    return any(os.path.isdir(path) or os.path.isfile(path + ".py") for path in paths)


def _states_of_the_run() -> Dict[str, Optional[int]]:
    return {path: os.stat(path).st_mtime_ns if os.path.exists(path) else None for path in JOB["run_files"]}


def _sample_imports(thread: int) -> None:
    running: Dict[str, float] = collections.defaultdict(float)
    training: Dict[str, float] = collections.defaultdict(float)
    while True:
        started = time.monotonic()
        time.sleep(_SAMPLE_SECONDS)
        path, line, functions = _import_under_way(sys._current_frames().get(thread))
        if not path:
            continue
        seconds = time.monotonic() - started
        running[path] += seconds
        training[path] += seconds if any(map(_TRAINING_FUNCTION.match, functions)) else 0
        if training[path] > _TRAINING_SECONDS:
            _stop_importing(path, line, "starts training")
        if running[path] > JOB["import_seconds"]:
            _stop_importing(path, line, "is still running after {:g} s".format(JOB["import_seconds"]))


def _import_under_way(innermost: Any) -> Tuple[str, int, List[str]]:
    """The entrant's file whose top-level code is running, its line, and the functions that this line has called."""
    functions: List[str] = []
    for frame, line in traceback.walk_stack(innermost) if innermost else ():
        path, function = frame.f_code.co_filename, frame.f_code.co_name
        if function == "<module>" and not path.startswith("<"):
            is_entrants = not is_installed_file(path) and not path.startswith(loader._ROOT + os.sep)
            return (path if is_entrants else ""), line, functions
        functions.append(function)
    return "", 0, []


def _stop_importing(path: str, line: Optional[int], what: str, saved: Optional[str] = None) -> None:
    emit("training-on-import", path=os.path.abspath(path), line=line, what=what, saved=saved)
    os._exit(1)
