"""From what was recorded to findings. A pass needs evidence: exit code 0 is none."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packager.checkpoint.model import Score
from packager.evaluation.expectation import Expected
from packager.evaluation.judges.diagnosis import INSTALL, Cause, diagnose, last_exception, uncommitted_in_code
from packager.evaluation.judges.drift import judge_versions
from packager.evaluation.judges.returns import judge_returns
from packager.evaluation.recording import Recording
from packager.repo.snapshot import Snapshot
from packager.results.errors import MachineError
from packager.results.findings import Finding, NotChecked
from packager.text.phrases import count, listing
from packager.text.sizes import format_size
from packager.trainers import trainer_of

HEADROOM = 0.85
_REMEDIES = {
    "agent-not-restored": "Restore the packed checkpoint, from rlsubmit_eval.checkpoint_dir(), before the agent acts.",
    "weights-mismatch": "Build the agent as in training, with the same configuration, code and library versions.",
    "spec-mismatch": "Use the environment and the wrappers that the agent was trained with.",
}


@dataclass(frozen=True)
class Trial:
    recording: Recording
    expected: list[Expected]
    snapshot: Snapshot
    tree: Path

    @property
    def unproven(self) -> list[Expected]:
        return [one for one in self.expected if not any(map(one.is_met_by, self.recording.restored))]

    @property
    def restored(self) -> bool:
        return bool(self.expected) and not self.unproven and not self.recording.failures

    @property
    def trained(self) -> Score | None:
        return self.expected[0].scores.get(self.expected[0].iteration) if self.expected else None

    @property
    def shell(self) -> str:
        """By the commit's id, since no branch has a candidate that failed."""
        return self.snapshot.repository.printed_rlsubmit("run", "--shell", str(self.snapshot.commit)[:12])

    def explained(self, finding: Finding, text: str, *, silent: bool = False) -> Finding:
        where = (self.snapshot, self.tree, self.recording.settings.home)
        cause: Cause | None = diagnose(text, *where) or (uncommitted_in_code(*where) if silent else None)
        if cause is None:
            return finding
        return replace(
            finding, message=f"{finding.message}\n{cause.message}", fix=cause.fix, path=cause.path or finding.path
        )


def judge(trial: Trial) -> Iterator[Finding | NotChecked]:
    recording = trial.recording
    fatal = [*_reported(trial), *_ending(trial)]
    if fatal and "No space left on device" in recording.log.last_lines(20):
        message = f"The disk filled up while the agent ran. Its log: {recording.log.path}"
        raise MachineError(message, "Free some disk space, or make the agent write less, and run the command again.")
    yield from fatal or _evidence(trial)
    yield from judge_versions(recording, trial.expected)
    if fatal or not trial.restored or not recording.episodes:
        return
    yield from _policy(recording)
    yield from _headroom(recording)
    yield from judge_returns(recording.returns, trial.trained, recording.random_returns, recording.settings.min_return)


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
        code = recording.exit_code
        killed = " (SIGKILL, and not for lack of memory)" if code == 137 else " (a segmentation fault)" * (code == 139)
        yield _crash(trial, f"It exited with code {code}{killed}.")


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
    elif recording.uncaught or not (recording.left or recording.has_enough):
        yield _crash(trial, f"The agent died, and {entrypoint} hid that by exiting with code 0.")
    elif not recording.episodes:
        fix = "Play at least one. In a loop of your own, call rlsubmit_eval.record_episode(total_return) after each."
        yield Finding("no-episodes", entrypoint, "It restored the weights, and exited without playing an episode.", fix)


def _policy(recording: Recording) -> Iterator[Finding | NotChecked]:
    episodes = recording.episodes.values()
    observed, consulted = sum(e.observed for e in episodes), sum(e.consulted for e in episodes)
    followed = sum(episode.followed for episode in episodes)
    if not observed and recording.evaluations == 0:
        message = "The weights were restored, but the policy was never evaluated during the episodes."
        yield Finding("policy-not-used", None, message, "Take each action from the agent.")
    elif not observed:
        yield NotChecked("policy-not-used", "the runtime cannot see this entry's actions")
    elif consulted < 0.5 * observed or followed < 0.75 * consulted:
        message = f"The weights were restored, but only {followed} of {observed} actions were the policy's choice."
        fix = "Check epsilon_eval, and that the action which the agent chose is the one returned."
        yield Finding("policy-not-used", None, message, fix)


def _headroom(recording: Recording) -> Iterator[Finding | NotChecked]:
    peak, cap = recording.peak, recording.settings.memory
    if peak is None:
        yield NotChecked("the peak memory", "the container cannot read its own cgroup")
    elif peak > HEADROOM * cap:
        message = f"The peak of {format_size(peak)} is {peak / cap:.0%} of the cap. A longer run may exceed it."
        yield Finding("low-memory-headroom", None, message, "Make the agent use less memory.", "warning")
