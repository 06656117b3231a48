"""Seeing the exceptions that an entry hides.

An exception that a loop catches leaves no trace, so the frames of the loop are traced with `sys.settrace`. Only those
frames are, and only for exceptions; tracing is off while the policy or the environment runs. An exception counts
against an episode only if that episode never takes another step.
"""

import atexit
import os
import sys
import threading
import traceback
from typing import Any, Callable, Optional, Set, Tuple

from ..loader.hooks import _when_imported, _wrap
from .entry import is_ours, loader
from .episodes import Episode, leave_ended_episodes, ledger
from .evidence import JOB, emit, this_thread
from .exceptions import CONTROL_FLOW, at_last, frames_to, is_entrants, own_places, place_of, text_of
from .tracing import tracing

_CONTROL_FLOW = (*CONTROL_FLOW, SystemExit, KeyboardInterrupt)
_MAX_PLACES = 200
_survived_places: Set[Tuple[Any, ...]] = set()
_reported_places: Set[Tuple[Any, ...]] = set()


def _described(error: BaseException, caller: Any = None) -> str:
    """With the last place in the entrant's own code that led to it, or else the last of all."""
    frames = [*frames_to(caller), *traceback.walk_tb(error.__traceback__)]
    return text_of(error) + at_last(own_places(frames) or [place_of(*one) for one in frames[-1:]])


def note_exception(error: BaseException, source: str, caller: Any = None) -> None:
    """`source` is "policy" or "environment" for one that left those, "loop", or "inside" for one within the policy."""
    if not isinstance(error, _CONTROL_FLOW) and not getattr(error, "_rlsubmit_noted", False):
        _report_exception(error, source, caller)


def _report_exception(error: BaseException, source: str, caller: Any) -> None:
    vars(error)["_rlsubmit_noted"] = True  # It passes through each frame on its way up.
    lines = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    place = (type(error), *lines[-1:])
    if place in _survived_places:
        return
    under_way = [] if source == "inside" else ledger.open_in_this_thread()
    if not under_way and (place in _reported_places or len(_reported_places) > _MAX_PLACES):
        return
    _reported_places.add(place)
    for episode in under_way:
        episode.announce()
        episode.exception = place
    # Between making an environment and playing in it, a script may catch all sorts of things.
    played = [one.id for one in under_way if source != "loop" or one.shares.choices or one.steps > 1]
    emit("raised", text=_described(error, caller), source=source, ids=[one.id for one in under_way], played=played)


def note_survival(episode: Episode) -> None:
    if episode.exception is not None:
        _survived_places.add(episode.exception)
        episode.exception = None
        emit("survived", id=episode.id)


def _trace_nothing_new(frame: Any, event: str, argument: Any) -> None:
    return None


def _trace_entrants_frames(frame: Any, event: str, argument: Any) -> Any:
    return _trace_exceptions if is_entrants(frame.f_code.co_filename) else None


def _trace_exceptions(frame: Any, event: str, argument: Any) -> Any:
    if event == "exception" and isinstance(argument[1], BaseException):
        error = argument[1].with_traceback(argument[2])
        note_exception(error, "inside" if this_thread.in_policy else "loop")
    return _trace_exceptions


def watched_call(source: str, call: Callable[[], Any]) -> Any:
    """Runs a call of the policy or the environment, and then traces the frames that made it."""
    if sys.gettrace() not in (None, _trace_nothing_new):  # A debugger's.
        return call()
    looks_inside = source == "policy" and "record" in JOB
    sys.settrace(_trace_entrants_frames if looks_inside else None)
    try:
        return call()
    except Exception as error:
        vars(error).pop("_rlsubmit_noted", None)
        note_exception(error, source, sys._getframe())
        raise
    except SystemExit as error:  # An environment may end the entry so, and so may the probe. A policy may not.
        if source == "policy" and not tracing.is_over:
            _report_exception(error, source, sys._getframe())
        raise
    finally:
        frame: Any = sys._getframe()
        while frame and frame.f_trace is None:
            if not is_ours(frame.f_code.co_filename):
                frame.f_trace = _trace_exceptions
                if sys.version_info >= (3, 7):
                    frame.f_trace_lines = False
            frame = frame.f_back
        sys.settrace(_trace_nothing_new)


def _report_uncaught(where: str, run: Callable[[], Any]) -> Any:
    try:
        return run()
    except Exception as error:
        if not _is_leaving():
            emit("uncaught", where=where, text=_described(error))
        raise
    finally:
        leave_ended_episodes(ledger.open_in_this_thread())


def _is_leaving() -> bool:
    """At exit, a library's background thread may fail on what was torn down under it."""
    return threading.current_thread().daemon and not threading.main_thread().is_alive()


def _note_exit_code(command: Any, code: int) -> None:
    """A Python program that the probe does not watch shows an uncaught exception only by code 1 and its output."""
    if code == 1 and ("python" in str(command) or ".py" in str(command)):
        emit("program-failed")


def watch_threads_and_children() -> None:
    def start_thread(original: Any, thread: Any) -> Any:
        _wrap(thread, "run", lambda run: _report_uncaught("a thread", run))
        return original(thread)

    def start_child(original: Any, process: Any, *args: Any, **kwargs: Any) -> Any:
        _wrap(process, "run", lambda run: _report_uncaught("a child process", run))
        return original(process, *args, **kwargs)

    def end_program(original: Any, program: Any, *args: Any, **kwargs: Any) -> None:
        original(program, *args, **kwargs)
        _note_exit_code(program.args, program.returncode)

    def system(original: Any, command: Any) -> Any:
        status = original(command)
        _note_exit_code(command, status >> 8)
        return status

    _wrap(threading.Thread, "start", start_thread)
    _wrap(os, "system", system)
    _when_imported("subprocess".__eq__, lambda module: _wrap(module.Popen, "_handle_exitstatus", end_program))
    # `_bootstrap` runs in the child, which ends without Python's exit handlers.
    _when_imported(
        "multiprocessing.process".__eq__, lambda module: _wrap(module.BaseProcess, "_bootstrap", start_child)
    )
    atexit.register(_report_leaving)


def _report_leaving() -> None:
    if not loader.is_imported:
        return  # Such a program may only check that a library is there, and its end says nothing of the entry's.
    # A run.sh without `exec` or `set -e` exits with code 0 however this process ends.
    error: Optional[BaseException] = getattr(sys, "last_value", None)
    if error is None:
        leave_ended_episodes(ledger.open_episodes())
    else:
        emit("uncaught", where="the script", text=_described(error))
    emit("left", crashed=error is not None)
