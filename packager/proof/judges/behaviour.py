"""Does the entry choose as the training side did, in an environment that answers alike?"""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import replace

from packager.play.reference import Reference
from packager.play.trace import Numbers, Parting
from packager.proof.action_statistics import BEYOND_CHANCE, distance, oddness, share_changed
from packager.proof.differences import differences
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked, Severity
from packager.results.outcome import Step
from packager.text.phrases import count

_ALLOWED_SHARE = 0.01
"""Of the choices, for near ties that nudging the weights did not bring out."""
_NUDGE_MARGIN = 3
"""A continuous action may be off by this many times what nudging the weights moved it."""
_BEHAVIOUR_FIX = "Give the entry the configuration, the code and the versions of training."
_ENVIRONMENT_FIX = (
    "Use training's environment and wrappers. If the competition's is meant to differ, "
    'put environment-differs = "off" under [rules] in rlsubmit.toml.'
)


def judge_behaviour(trial: Trial) -> Verdicts:
    reference = trial.reference
    if not isinstance(reference, Reference):
        yield from filter(None, [reference])
        return
    if reference.is_of_full_entry:
        yield NotChecked("behaviour-differs", "only the full entry was compared; give `rlsubmit pack` --python")
    if not trial.has_failed:
        yield from _compare(trial, reference)


def _side(reference: Reference) -> str:
    return "the full entry" if reference.is_of_full_entry else "training"


def _finding(trial: Trial, reference: Reference, finding: Finding) -> Finding:
    """Adds what differs between the two sides. If the other side is the full entry, the export is to blame."""
    message = finding.message + differences(reference, trial, _side(reference))
    if reference.is_of_full_entry:
        return Finding("export-differs", None, message, "Pack it without --lean.")
    return replace(finding, message=message)


def _compare(trial: Trial, reference: Reference) -> Verdicts:
    obstacle = _why_not_in_the_environment(trial, reference)
    seen = trial.player.beside(reference, in_environment=not obstacle)

    call_at = {position: index for index, position in enumerate(reference.trace.positions)}
    asked = {index: numbers for answers in seen.answers[:1] for index, numbers in enumerate(answers)}
    in_loop = {call_at[position]: numbers for position, numbers in seen.followed.items()}
    partings = sorted(seen.partings, key=lambda one: (one.what == "reward", one.episode, one.step))
    if problem := _first_problem(reference, asked) or _first_problem(reference, in_loop) or _mistranslated(partings):
        yield _finding(trial, reference, Finding("behaviour-differs", None, problem, _BEHAVIOUR_FIX))
    elif asked or in_loop:
        yield Step("choices", f"as in {_side(reference)}, on {count(max(len(asked), len(in_loop)), 'observation')}")
    elif not partings:
        yield NotChecked("behaviour-differs", str(seen.obstacle))

    if partings and not _mistranslated(partings):
        yield _finding(trial, reference, _environment_finding(reference, partings[0]))
    elif not partings and (obstacle or not in_loop):
        yield NotChecked("environment-differs", str(obstacle or seen.obstacle))


def _why_not_in_the_environment(trial: Trial, reference: Reference) -> str | None:
    if why := trial.out_of_sight.get("environment-differs"):
        return why
    if trial.settings.has_environment:
        return "the entry plays in the competition's own environment"
    if trial.settings.evaluation.stand_ins:
        return "the entry plays in a stand-in"
    if not reference.is_repeatable:
        return "training's environment does not repeat itself under a seed"
    return None


def _first_problem(reference: Reference, choices: Mapping[int, Numbers]) -> str | None:
    """`choices` are the entry's, by the index of the reference's call. Returns None if they are the same policy's."""
    calls, nudged = reference.trace.calls, reference.nudged
    if share_changed(zip((call.numbers for call in calls), reference.repeated, strict=True)) > _ALLOWED_SHARE:
        nudged = []  # The policy samples from a generator that cannot be seeded, which drowns what a nudge does.
    moved = [max((distance(call.numbers, run[i]) for run in nudged), default=0) for i, call in enumerate(calls)]
    is_continuous = any(isinstance(number, float) for number in calls[0].numbers)
    usual = statistics.fmean(moved) if is_continuous else 0

    def is_alike(index: int) -> bool:
        return distance(choices[index], calls[index].numbers) <= _NUDGE_MARGIN * max(moved[index], usual)

    differing = [index for index in sorted(choices) if not is_alike(index)]
    if len(differing) <= max(1, _ALLOWED_SHARE * len(choices)):
        return None
    # Under other seeds, or other versions of a generator, the same policy still draws from the same distribution.
    clear = [index for index in choices if is_continuous or not moved[index]]
    if abs(oddness((choices[i], [run[i] for run in reference.resampled]) for i in clear)) <= BEYOND_CHANCE:
        return None
    episode, step = reference.trace.positions[differing[0]]
    return (
        f"On the same observations, {len(differing)} of {count(len(choices), 'choice')} differ from those of "
        f"{_side(reference)}. They first part at step {step + 1} of episode {episode + 1}: the entry chose "
        f"{_shown(choices[differing[0]])}, and {_side(reference)} {_shown(calls[differing[0]].numbers)}."
    )


def _mistranslated(partings: list[Parting]) -> str | None:
    for one in partings:
        if one.translated:
            return f"They first part at step {one.step} of episode {one.episode + 1}: the policy {one.translated}."
    return None


def _environment_finding(reference: Reference, parting: Parting) -> Finding:
    where = f"at step {parting.step}" if parting.step else "at the start"
    message = (
        f"Given the same seed and actions, the environments first part {where} of episode {parting.episode + 1}. "
        f"The entry's {parting.what} is {parting.seen}, and {_side(reference)}'s {parting.expected}."
    )
    # Training may have shaped its rewards, which a policy does not act on.
    severity: Severity = "warning" if parting.what == "reward" else "error"
    return Finding("environment-differs", None, message, _ENVIRONMENT_FIX, severity)


def _shown(numbers: Numbers) -> str:
    texts = [f"{number:.4g}" if isinstance(number, float) else str(number) for number in numbers[:8]]
    if not texts:
        return "nothing"
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"
