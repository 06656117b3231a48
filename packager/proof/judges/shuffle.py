"""Where the weights cannot be seen to act: do the actions change when the weights are shuffled?

The entry plays once to record a trace. It then gets the same observations and seeds again, first with the committed
weights and then with altered ones.
"""

from __future__ import annotations

import math
import statistics
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from packager.checkpoint import alter
from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.model import Alteration
from packager.engines.job import Job
from packager.play.recording import Recording
from packager.play.trace import Numbers, Trace
from packager.proof.action_statistics import BEYOND_CHANCE, oddness, share_changed
from packager.proof.expectation import Expected
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Step
from packager.system.paths import join
from packager.text.phrases import count

_STEPS = 300
_EPISODES = 12
NOISE = 0.02
"""Up to this share of actions may differ between two runs of a policy that counts as repeatable."""
CLEAR_EFFECT = 0.1
_MOSTLY = 0.25
"""A new seed changes at least this share of the actions of a policy that is mostly random."""
_FIX = "Make the actions come from the weights in the packed folder, and remove any fallback."

# A policy that takes one action everywhere may do so under a shuffle too, so several are tried before it fails.
ALTERATIONS: tuple[Alteration, ...] = (
    alter.shuffled(1),
    alter.negated,
    alter.shuffled(2),
    alter.shuffled_and_negated(3),
    alter.shuffled(4),
    alter.shuffled_and_negated(5),
)

_Actions = Mapping[tuple[int, int], Numbers]


@dataclass(frozen=True)
class _Probe:
    """A way to have the entry play the same again."""

    job: Job
    read: Callable[[Recording], _Actions]
    baseline: _Actions
    sees_actions: bool = True
    """If not, it has only each episode's return and length."""


def judge_shuffled(trial: Trial) -> Verdicts:
    episodes = trial.recording.episodes
    is_seen = 2 * sum(one.unproved for one in episodes) < sum(one.observed for one in episodes)
    # An entrant's own `load` must use each member of an ensemble. Weights that were seen live are shuffled together.
    groups = [[one] for one in trial.not_live] or ([] if is_seen else [trial.expected])
    if trial.has_failed or not groups:
        return
    if not all(one.checkpoint.format.write_altered for group in groups for one in group):
        yield NotChecked(
            "policy-not-used", "its actions are out of sight, and this format's weights cannot be shuffled"
        )
        return
    job = trial.job(_EPISODES, seed=0, load_seed=1, record={"steps": _STEPS, "levels": ["act"]})
    recorded = trial.run_again("recording its actions", job)
    probe = _choose_probe(trial, recorded.trace.recorded)
    # Another seed while it loads shows weights that the checkpoint did not fill.
    orders = {**probe.job.orders, "load_seed": 2 if probe.sees_actions else 1}
    again = probe.read(trial.run_again("playing the same again", replace(probe.job, orders=orders)))
    noise = _changed(probe.baseline, again)
    if (
        (trial.not_live or recorded.loaded)
        and noise > NOISE
        and _variation(trial, recorded.trace.recorded, offset=0) == 0
    ):
        message = f"{noise:.0%} of its actions change from one start to the next, though the policy does not sample: "
        message += "some of the weights that act are random, not the checkpoint's."
        yield Finding("policy-not-used", None, message, "Load every layer from the packed folder, and keep the result.")
        return
    for group in groups:
        if any(one.contents.is_opaque for one in group):
            yield _judge_without(trial, group, probe, again)
        else:
            yield _judge_group(trial, group, probe, again, recorded)


def _choose_probe(trial: Trial, trace: Trace) -> _Probe:
    if trace.positions:
        baseline = {(index, step): trace.episodes[index].steps[step].numbers for index, step in trace.positions}
        job = trial.job(_EPISODES, load_seed=1, **trace.to_follow(substitute=True))
        return _Probe(job, lambda recording: recording.trace.followed, baseline)
    if trace.calls:
        job = trial.job(_EPISODES, load_seed=1, **trace.to_answer(["act"], [0]))
        return _Probe(job, _answers, {(0, step): call.numbers for step, call in enumerate(trace.calls)})
    job = trial.job(_EPISODES, seed=0, load_seed=1)
    return _Probe(job, _returns, _returns(trial.run_again("recording its returns", job)), sees_actions=False)


def _answers(recording: Recording) -> _Actions:
    return {(0, step): numbers for answers in recording.trace.answers[:1] for step, numbers in enumerate(answers)}


def _returns(recording: Recording) -> _Actions:
    return {(index, 0): [one.total or 0.0, one.steps] for index, one in enumerate(recording.episodes)}


def _changed(one: _Actions, other: _Actions) -> float:
    return share_changed((one[position], other[position]) for position in one.keys() & other.keys())


def _variation(trial: Trial, trace: Trace, offset: int) -> float | None:
    """The share of actions that change when one loaded policy is asked again, with its seeds moved by `offset`."""
    if not trace.calls:
        return None
    job = trial.job(1, load_seed=1, **trace.to_answer(["act"], [0, offset]))
    answers = trial.run_again("asking the policy twice", job).trace.answers
    return share_changed(zip(*answers, strict=True)) if len(answers) == 2 else None


def _judge_group(
    trial: Trial, group: list[Expected], probe: _Probe, again: _Actions, recorded: Recording
) -> Finding | NotChecked | Step:
    is_repeatable = _changed(probe.baseline, again) <= NOISE
    what = count(len(probe.baseline), "action" if probe.sees_actions else "return")
    effects = []
    for alteration in ALTERATIONS:
        with _altered_files(trial, group, alteration) as files:
            altered = probe.read(trial.run_again("with shuffled weights", replace(probe.job, files=files)))
        if not altered:
            continue  # It does not play at all with these.
        effects.append(_changed(probe.baseline, altered))
        if effects[-1] >= CLEAR_EFFECT and (is_repeatable or _stands_out(probe, again, altered)):
            return Step("shuffle", f"altering the weights changes {effects[-1]:.0%} of {what}")
    if not effects:
        return NotChecked("policy-not-used", "the entry does not play with shuffled weights, so nothing was compared")

    where = group[0].path if len(trial.expected) > 1 else None
    hidden = [text for text, source in recorded.ledger.swallowed.items() if source in ("inside", "policy")]
    because = f" The entry hid this exception:\n{hidden[0]}" if hidden else ""
    if not probe.sees_actions:
        message = "Its actions are out of sight, and shuffling the weights makes no difference to its returns."
        fix = "Take each action from the weights, and play with rlsubmit_eval.play(act, environment)."
        return Finding("policy-not-used", where, message, fix)
    if not is_repeatable:
        message = "Its actions change as much between two runs as they do when the weights are shuffled."
        return Finding("policy-not-used", where, message + because, _FIX)
    if not max(effects):
        message = f"None of {what} changes when the weights are shuffled or negated."
        return Finding("policy-not-used", where, message + because, _FIX)
    message = f"Only {max(effects):.1%} of {what} change when the weights are shuffled or negated."
    if hidden or (_variation(trial, recorded.trace.recorded, offset=1) or 0) > _MOSTLY:
        return Finding("policy-not-used", where, message + (because or " The rest are random."), _FIX)
    # Weights that only guide a search may change little.
    return NotChecked("how much the weights matter", message.lower().rstrip("."))


def _judge_without(trial: Trial, group: list[Expected], probe: _Probe, again: _Actions) -> Finding | NotChecked:
    """For weights that cannot be shuffled, all that can be shown is that the entry notices when they are gone."""
    with _altered_files(trial, group, alter.blanked) as files:
        blank = probe.read(trial.run_again("without the weights", replace(probe.job, files=files)))
    is_repeatable = _changed(probe.baseline, again) <= NOISE
    if blank and not (_changed(probe.baseline, blank) if is_repeatable else _stands_out(probe, again, blank)):
        return Finding(
            "policy-not-used", None, "It plays the same when the weights' files hold nothing but zeros.", _FIX
        )
    why = "it does not play the same without their files, but weights of this kind cannot be shuffled or seen live"
    return NotChecked("that the weights choose the actions", why)


def _stands_out(probe: _Probe, again: _Actions, altered: _Actions) -> bool:
    """Whether the altered weights differ by more than two runs with the committed ones do."""
    if probe.sees_actions:
        shared = probe.baseline.keys() & again.keys() & altered.keys()
        return oddness((altered[at], [probe.baseline[at], again[at]]) for at in shared) > BEYOND_CHANCE
    committed = [float(figures[0]) for figures in (*probe.baseline.values(), *again.values())]
    shuffled = [float(figures[0]) for figures in altered.values()]
    spread = max(statistics.pstdev(committed), statistics.pstdev(shuffled))
    error = spread * math.sqrt(1 / len(committed) + 1 / len(shuffled))
    return statistics.fmean(committed) - statistics.fmean(shuffled) > BEYOND_CHANCE * error


@contextmanager
def _altered_files(trial: Trial, group: list[Expected], alteration: Alteration) -> Iterator[dict[str, Path]]:
    files: dict[str, Path] = {}
    with tempfile.TemporaryDirectory(dir=trial.tree.parent) as scratch:
        for number, found in enumerate(one.checkpoint for one in group):
            out = Path(scratch, str(number))
            alter.write_altered(found.folder, found.format, found.chosen, found.manifest, alteration, out)
            files |= {join(found.folder.path, name): out / name for name in DiskFolder(out).sizes}
        yield files
