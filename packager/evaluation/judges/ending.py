"""Did the entry restore its weights, play and end well? A pass needs evidence: exit code 0 is none."""

from __future__ import annotations

import errno
from collections.abc import Iterator

from packager.evaluation.judges.diagnosis import INSTALL, last_exception
from packager.evaluation.judges.trial import Trial
from packager.evaluation.recording import Recording
from packager.results.errors import MachineError
from packager.results.findings import Finding
from packager.text.phrases import count, listing
from packager.text.sizes import format_size
from packager.trainers import trainer_of

_SIGNALS: dict[int | None, str] = {137: " (SIGKILL, and not for lack of memory)", 139: " (a segmentation fault)"}
_REMEDIES = {
    "agent-not-restored": "Restore the packed checkpoint, from rlsubmit_eval.checkpoint_dir(), before the agent acts.",
    "weights-mismatch": "Build the agent as in training, with the same configuration, code and library versions.",
    "spec-mismatch": "Use the environment and the wrappers that the agent was trained with.",
}


def judge_ending(trial: Trial) -> Iterator[Finding]:
    """Yields nothing for an entry that restored the committed weights, played, and ended well."""
    recording = trial.recording
    fatal = [*_reported(trial), *_ending(trial)]
    if fatal and "No space left on device" in recording.log.last_lines(20):
        message = f"The disk filled up while the agent ran. Its log: {recording.log.path}"
        raise MachineError(message, "Free some disk space, or make the agent write less, and run the command again.")
    yield from fatal or _evidence(trial)


def _reported(trial: Trial) -> Iterator[Finding]:
    for failure in trial.recording.failures[:1]:
        rule = failure.get("rule") if failure.get("rule") in _REMEDIES else "agent-not-restored"
        message = str(failure.get("message"))[:4000]
        finding = Finding(str(rule), None, message, _REMEDIES[str(rule)])
        hint = f"'{failure.get('path') or ''}' {message}"
        yield trial.explained(finding, hint, silent=True) if rule == "agent-not-restored" else finding


def _ending(trial: Trial) -> Iterator[Finding]:
    recording, settings = trial.recording, trial.recording.settings
    entrypoint, progress = settings.entrypoint, _progress(recording)
    if recording.out_of_memory or (recording.peak or 0) > settings.memory * 1.01:
        message = f"The agent needed more than the cap of {format_size(settings.memory)}. {progress}"
        replay = recording.versions is None and any(trainer_of(one.format).replay_override for one in trial.expected)
        fix = f"Loading the replay may be the cause. {INSTALL}" if replay else "Make the agent use less memory."
        yield Finding("out-of-memory", None, message, fix)
    elif failure := recording.not_started:
        name = failure.get("command")
        if failure.get("errno") == errno.ENOENT and not failure.get("exists"):
            fix = "Copy it there in the Dockerfile, or set submission.home and submission.entrypoint."
            yield Finding("agent-crashed", entrypoint, f"The evaluator starts {name}, and it is not there.", fix)
        else:
            message = f"{name} cannot be started: it is not executable, or its #! line is wrong or ends in CRLF."
            yield Finding("agent-crashed", entrypoint, message, trial.snapshot.repository.printed_rlsubmit("check"))
    elif recording.environment_failure:
        message = f"The environment failed. {recording.environment_failure}"
        yield Finding("environment-failed", None, message, "Mend environment.command or environment.image.")
    elif recording.failures:
        return
    elif recording.timed_out:
        fix = f"Raise --timeout, lower --episodes, or see where it waits: {trial.shell}"
        message = f"It was still running after {settings.timeout:g} s. {progress}"
        yield Finding("timed-out", None, message, INSTALL if recording.versions is None else fix)
    elif recording.exit_code != 0 and not (recording.stopped and recording.exit_code is None):
        yield _crash(trial, f"It exited with code {recording.exit_code}{_SIGNALS.get(recording.exit_code, '')}.")


def _crash(trial: Trial, how: str) -> Finding:
    recording, output = trial.recording, trial.recording.log.tail()
    message = f"{how} {_progress(recording)}\n{last_exception(output) or recording.log.last_lines(8)}".rstrip()
    finding = Finding("agent-crashed", recording.settings.entrypoint, message, f"Try it by hand: {trial.shell}")
    return trial.explained(finding, output)


def _progress(recording: Recording) -> str:
    if recording.versions is None and not recording.restored:
        return "It had not reached rlsubmit_eval.install()."
    if not recording.restored:
        return "It had not restored the weights."
    under_way = f", and at least {count(recording.steps, 'step')} of the next" if recording.steps else ""
    return f"It had restored the weights and played {count(len(recording.episodes), 'episode')}{under_way}."


def _evidence(trial: Trial) -> Iterator[Finding]:
    recording, entrypoint = trial.recording, trial.recording.settings.entrypoint
    if not trial.restored:
        fix = _REMEDIES["agent-not-restored"]
        if recording.restored:
            message = f"It restored weights, but not those committed in {listing(one.path for one in trial.unproven)}."
        elif recording.versions is None:
            message, fix = "It exited with code 0, as an untrained agent does too, and never used the runtime.", INSTALL
        else:
            message = "It exited with code 0 without restoring the checkpoint."
        crash = last_exception(output := recording.log.tail())
        finding = Finding("agent-not-restored", entrypoint, f"{message}\n{crash}" if crash else message, fix)
        yield trial.explained(finding, output if crash else "", silent=True)
    elif recording.uncaught or not (recording.interpreter_exited or recording.has_enough):
        yield _crash(trial, f"The agent died, and {entrypoint} hid that by exiting with code 0.")
    elif not recording.episodes:
        fix = "Play at least one. In a loop of your own, call rlsubmit_eval.record_episode(total_return) after each."
        yield Finding("no-episodes", entrypoint, "It restored the weights, and exited without playing an episode.", fix)
