"""Did the entry restore its weights, play and end well? A pass needs evidence: exit code 0 is none."""

from __future__ import annotations

import errno
import re
from collections.abc import Iterator
from dataclasses import replace

from packager.play.recording import Recording
from packager.proof.diagnosis import INSTALL, last_exception
from packager.proof.training_script import imported_training_script
from packager.proof.trial import Trial, Verdicts
from packager.results.errors import MachineError
from packager.results.findings import FIXED_RULES, Finding
from packager.text.phrases import count, listing
from packager.text.sizes import format_size
from packager.trainers import trainer_of

_MARK_THE_END = "After each episode of your own loop, add: rlsubmit_eval.record_episode(total_return)"
_SIGNALS: dict[int | None, str] = {137: " (SIGKILL, and not for lack of memory)", 139: " (a segmentation fault)"}
_REMEDIES = {
    "agent-not-restored": "Restore the packed checkpoint, from rlsubmit_eval.checkpoint_dir(), before the agent acts.",
    "weights-mismatch": "Build the agent as in training, with the same configuration, code and library versions.",
    "invalid-action": "Choose among the actions that the mask allows.",
    "spec-mismatch": "Use the environment and the wrappers that the agent was trained with.",
}


def judge_ending(trial: Trial) -> Iterator[Finding]:
    """Yields nothing for an entry that restored the committed weights, played, and ended well."""
    recording = trial.recording
    fatal = [*reported_failures(trial), *_ending(trial)]
    if fatal and "No space left on device" in recording.log.last_lines(20):
        message = f"The disk filled up while the agent ran. Its log: {recording.log.path}"
        raise MachineError(message, "Free some disk space, or make the agent write less, and run the command again.")
    yield from fatal or _evidence(trial)


def judge_slips(trial: Trial) -> Verdicts:
    """Those that settings may regrade. The others end the trial."""
    return (slip for slip in _slips(trial) if slip.rule not in FIXED_RULES)


def _slips(trial: Trial) -> list[Finding]:
    return [Finding(rule, None, str(one["message"]), str(one["fix"])) for rule, one in trial.recording.slips.items()]


def judge_more_episodes(trial: Trial) -> Verdicts:
    """A crash in the extra episodes is as real as one in the first. Running out of time or memory is our doing."""
    for recording in (*trial.more, *trial.against_chance) if trial.has_own_loop else ():
        if not (recording.timed_out or recording.out_of_memory):
            yield from judge_ending(replace(trial, recording=recording))


def judge_count(trial: Trial) -> Verdicts:
    """A kit's own script plays as many episodes as it likes."""
    finished, wanted = len(trial.recording.episodes), trial.settings.evaluation.episodes
    if finished < wanted and (trial.recording.ledger.swallowed or not trial.settings.evaluation.command):
        message = f"The entry finished {finished} of the {count(wanted, 'episode')} that were asked for."
        if caught := list(trial.recording.ledger.swallowed):
            message += f" The last exception that it caught:\n{caught[-1]}"
        fix = "Loop over range(rlsubmit_eval.episodes()), or lower --episodes."
        yield Finding("few-episodes", trial.settings.script, message, fix, "warning")


def reported_failures(trial: Trial) -> Iterator[Finding]:
    """What the probe itself says went wrong."""
    yield from (slip for slip in _slips(trial) if slip.rule in FIXED_RULES)
    for failure in trial.recording.failures[:1]:
        rule = failure.get("rule") if failure.get("rule") in _REMEDIES else "agent-not-restored"
        message = str(failure.get("message"))[:4000]
        finding = Finding(str(rule), None, message, _REMEDIES[str(rule)])
        hint = f"'{failure.get('path') or ''}' {message}"
        yield trial.explained(finding, hint, silent=True) if rule == "agent-not-restored" else finding


def _ending(trial: Trial) -> Iterator[Finding]:
    recording, settings = trial.recording, trial.recording.settings
    entrypoint, progress = settings.script, _progress(recording)
    if recording.out_of_memory or (recording.peak or 0) > settings.evaluation.memory * 1.01:
        message = f"The agent needed more than the cap of {format_size(settings.evaluation.memory)}. {progress}"
        replay = recording.versions is None and any(
            trainer_of(one.format.name).replay_override for one in trial.weights
        )
        fix = f"Loading the replay may be the cause. {INSTALL}" if replay else "Make the agent use less memory."
        yield Finding("out-of-memory", None, message, fix)
    elif failure := recording.not_started:
        name = failure.get("command")
        if settings.evaluation.command:
            fix = "Correct evaluation.command. Its first word is a program of the image's, such as python."
            yield Finding("agent-crashed", entrypoint, f"{name} cannot be started in {settings.submission.home}.", fix)
        elif failure.get("errno") == errno.ENOENT and not failure.get("exists"):
            fix = "Copy it there in the Dockerfile, or set submission.home and submission.entrypoint."
            yield Finding("agent-crashed", entrypoint, f"The evaluator starts {name}, and it is not there.", fix)
        else:
            message = f"{name} cannot be started: it is not executable, or its #! line is wrong or ends in CRLF."
            yield Finding("agent-crashed", entrypoint, message, trial.snapshot.repository.printed_rlsubmit("check"))
    elif recording.environment_failure:
        message = recording.environment_failure
        yield Finding("environment-failed", None, message, "Mend environment.command or environment.image.")
    elif recording.failures:
        return
    elif recording.timed_out:
        yield _timed_out(trial)
    elif recording.exit_code != 0 and not (recording.stopped and recording.exit_code is None):
        yield _crash(trial, f"The entry exited with code {recording.exit_code}{_SIGNALS.get(recording.exit_code, '')}.")


def _timed_out(trial: Trial) -> Finding:
    recording = trial.recording
    message = f"The entry was still running after {recording.job.timeout:g} s. {_progress(recording)}"
    if recording.first_choice_seconds is None and (cause := imported_training_script(trial.snapshot)):
        return Finding("timed-out", cause.path, f"{message}\n{cause.message}", cause.fix)
    fix = f"Raise --timeout, lower --episodes, or see where it waits: {trial.shell}"
    return Finding("timed-out", None, message, INSTALL if recording.versions is None else fix)


def _crash(trial: Trial, how: str, exception: str | None = None) -> Finding:
    """`exception` is one that the probe saw. Without it, the cause is sought in the output."""
    recording, output = trial.recording, trial.recording.log.tail()
    unprinted = next((text for _, text in recording.ledger.uncaught), None)
    cause = exception or last_exception(output) or unprinted or recording.log.last_lines(8)
    cause = cause.replace(f"at {trial.settings.submission.home}/", "at ").replace(f"at {trial.tree}/", "at ")
    fix = f"Try it by hand: {trial.shell}"
    if place := re.search(r"^at (.*)\Z", cause, re.MULTILINE):
        fix = f"Mend {place[1]}. To try it by hand: {trial.shell}"
    finding = Finding("agent-crashed", trial.settings.script, f"{how} {_progress(recording)}\n{cause}".rstrip(), fix)
    return trial.explained(finding, output if last_exception(output) and not exception else cause)


def _progress(recording: Recording) -> str:
    is_restored = recording.restored or recording.loaded
    if recording.versions is None and not is_restored:
        return "It had not reached rlsubmit_eval.install()."
    if not is_restored:
        return "It had not restored the weights."
    under_way = f", and at least {count(recording.steps, 'step')} of the next" if recording.steps else ""
    return f"It had restored the weights and played {count(len(recording.episodes), 'episode')}{under_way}."


def _evidence(trial: Trial) -> Iterator[Finding]:
    """For an entry that exited with code 0, or that we stopped."""
    ledger = trial.recording.ledger
    in_background = [(where, text) for where, text in ledger.uncaught if where != "the script"]
    if in_background:
        where, text = in_background[0]
        yield _crash(trial, f"An exception ended {where}.", text)
    elif ledger.has_failed_program and last_exception(trial.recording.log.tail()):
        yield _crash(trial, "An exception ended a program that the entry started.")
    elif not trial.restored:
        yield _not_restored(trial)
    elif finding := _hidden_crash(trial) or _unfinished(trial):
        yield finding


def _not_restored(trial: Trial) -> Finding:
    recording, fix = trial.recording, _REMEDIES["agent-not-restored"]
    if recording.restored or recording.loaded:
        message = (
            f"The entry restored weights, but not those committed in {listing(one.place for one in trial.unproven)}."
        )
    elif recording.versions is None:
        message, fix = (
            "The entry exited with code 0, as an untrained agent does too, and never used rlsubmit_eval.",
            INSTALL,
        )
    else:
        message = "The entry exited with code 0 without restoring the checkpoint."
    crash = last_exception(output := recording.log.tail())
    finding = Finding("agent-not-restored", trial.settings.script, f"{message}\n{crash}" if crash else message, fix)
    return trial.explained(finding, output if crash else "", silent=True)


def _hidden_crash(trial: Trial) -> Finding | None:
    recording, ledger = trial.recording, trial.recording.ledger
    struck = [one.exception for one in ledger.open if one.exception and (one.was_playing or not recording.episodes)]
    if not recording.exited_on_exception and (exceptions := [*ledger.crashed, *struck]):
        return _crash(trial, "An exception ended an episode, and the entry hid that.", exceptions[0])
    is_mid_episode = any(not one.was_abandoned and not one.may_stay_open for one in ledger.open)
    vanished = not (recording.interpreter_exited or recording.stopped) and (is_mid_episode or not recording.has_enough)
    if recording.exited_on_exception or vanished:
        return _crash(trial, f"The agent died, and {trial.settings.script} hid that by exiting with code 0.")
    return None


def _unfinished(trial: Trial) -> Finding | None:
    recording, entrypoint = trial.recording, trial.settings.script
    begun = recording.ledger.open
    if not recording.episodes and begun:
        message = "The entry played, but neither the environment nor the agent showed the end of any episode."
        return Finding("no-episodes", entrypoint, message, _MARK_THE_END)
    if not recording.episodes:
        message = "The entry restored the weights, and exited without playing an episode."
        if caught := list(recording.ledger.swallowed):
            return _crash(trial, "An exception kept it from playing, and the entry hid that.", caught[-1])
        return Finding("no-episodes", entrypoint, message, f"Play at least one. {_MARK_THE_END}")
    if not recording.has_enough and any(not one.was_abandoned and not one.may_stay_open for one in begun):
        message = f"The entry left in the middle of an episode. {_progress(recording)}"
        return Finding("agent-crashed", entrypoint, message, f"Play each episode to its end. {_MARK_THE_END}")
    return None
