"""Does the entry choose as the training side did, in an environment that answers alike?"""

from __future__ import annotations

from dataclasses import dataclass, replace

from packager.play.reference import Reference
from packager.play.trace import Numbers, Parting, TraceEvents
from packager.proof.action_statistics import share_changed
from packager.proof.choices import Choices, likeness
from packager.proof.differences import differences
from packager.proof.trial import Trial, Verdicts
from packager.results.errors import UsageError
from packager.results.findings import Finding, NotChecked, Severity
from packager.results.outcome import Step
from packager.text.phrases import count

_RULE = "behaviour-differs"
_SIDES = {"trainer": "training", "evaluation": "your evaluation", "policy": "the training side"}
_AGREEMENTS = {
    "trainer": "as in training",
    "evaluation": "as in training, by your evaluation",
    "policy": "the same as on the training side",
}
_NOT_INDEPENDENT = NotChecked(
    "that the policy is loaded and fed rightly",
    "the same code played on both sides; to compare with your own evaluation script, give `rlsubmit init` --evaluate",
)
_HARMLESS = ("reward", "time limit")
"""Training may have shaped its rewards or cut its episodes short, and a policy acts on neither."""
_BEHAVIOUR_FIX = "Give the entry the configuration, the code and the versions of training."
_EVALUATION_FIX = (
    "Make `load` and --environment do what your evaluation does: the same wrappers, preprocessing, normaliser, "
    "network and choice of action."
)
_ENVIRONMENT_FIX = (
    "Use training's environment and wrappers. If the competition's is meant to differ, "
    'put environment-differs = "off" under [rules] in rlsubmit.toml.'
)


@dataclass(frozen=True)
class _Comparison:
    verdicts: list[Finding | NotChecked | Step]
    agrees: bool = False


def judge_behaviour(trial: Trial) -> Verdicts:
    reference = trial.training.reference
    if not isinstance(reference, Reference):
        yield from filter(None, [reference])
        return
    if reference.is_of_full_entry:
        yield NotChecked(_RULE, "only the full entry was compared; give `rlsubmit pack` --python")
    elif not reference.is_independent and trial.has_own_loop:
        yield _NOT_INDEPENDENT
    elif not reference.is_independent:
        yield replace(_NOT_INDEPENDENT, why="the same code played on both sides")
    if not trial.has_failed:
        yield from trial.once(_compare).verdicts


def is_confirmed(trial: Trial) -> bool:
    """Whether the entry plays as other code than its own `load` did."""
    reference = trial.training.reference
    return isinstance(reference, Reference) and reference.is_independent and trial.once(_compare).agrees


def _side(reference: Reference) -> str:
    return "the full entry" if reference.is_of_full_entry else _SIDES[reference.source]


def _finding(trial: Trial, reference: Reference, finding: Finding) -> Finding:
    """Adds what differs between the two sides. If the other side is the full entry, the export is to blame."""
    message = finding.message + differences(reference, trial, _side(reference))
    if reference.is_of_full_entry:
        return Finding("export-differs", None, message, "Pack it without --lean.")
    return replace(finding, message=message)


def _choices_in_the_loop(reference: Reference, seen: TraceEvents) -> dict[int, Numbers]:
    """The steps that a wrapper takes while it resets are no choices."""
    steps = enumerate(zip(reference.trace.positions, reference.trace.steps, strict=True))
    return {index: seen.followed[at] for index, (at, step) in steps if at in seen.followed and step.role != "reset"}


def _compare(trial: Trial) -> _Comparison:
    reference = trial.training.reference
    assert isinstance(reference, Reference)
    obstacle = _why_not_in_the_environment(trial, reference)
    # Shrinking changes some choices, which its own judge weighs.
    player = trial.player.having(trial.training.unshrunk) if trial.training.unshrunk else trial.player
    seen = player.beside(reference, in_environment=not obstacle)
    asked = {index: numbers for answers in seen.answers[:1] for index, numbers in enumerate(answers)}
    in_loop = _choices_in_the_loop(reference, seen)
    partings = [] if obstacle and in_loop else sorted(seen.partings, key=_by_importance)
    if reference.source == "evaluation" and not (in_loop or partings):
        message = f"The entry could not be compared with your evaluation: {seen.obstacle}."
        raise UsageError(message, "Have it play in the same kind of environment, or pack with --no-reference.")

    def entry_samples() -> bool:
        again = _choices_in_the_loop(reference, player.beside(reference, in_environment=True, seed_offset=1))
        return share_changed((in_loop[index], again[index]) for index in in_loop.keys() & again.keys()) > 0

    likenesses = [(made, likeness(Choices(reference, made), entry_samples)) for made in (asked, in_loop) if made]
    problems = (_problem(reference, made, one.differing) for made, one in likenesses if one.differing)
    verdicts: list[Finding | NotChecked | Step] = []
    if problem := next(problems, None) or _mistranslated(partings):
        fix = _EVALUATION_FIX if reference.source == "evaluation" else _BEHAVIOUR_FIX
        verdicts.append(_finding(trial, reference, Finding(_RULE, None, problem, fix)))
    elif likenesses:
        is_greedier = any(one.takes_the_likeliest for _, one in likenesses)
        agreement = _agreement(reference, [*asked, *in_loop], is_greedier)
        if isinstance(agreement, Step) and trial.training.unshrunk:
            agreement.figure += ", before shrinking"
        verdicts.append(agreement)
    elif not partings:
        verdicts.append(NotChecked(_RULE, str(seen.obstacle)))

    if partings and not _mistranslated(partings):
        verdicts.append(_finding(trial, reference, _environment_finding(reference, partings[0])))
    elif not partings and (obstacle or not in_loop):
        verdicts.append(NotChecked("environment-differs", str(obstacle or seen.obstacle)))
    return _Comparison(verdicts, agrees=any(isinstance(one, Step) for one in verdicts))


def _by_importance(parting: Parting) -> tuple[bool, int, int]:
    return parting.what in _HARMLESS, parting.episode, parting.step


def _agreement(reference: Reference, indices: list[int], takes_the_likeliest: bool) -> Finding | Step:
    if takes_the_likeliest:
        message = "Your evaluation samples its actions, and the entry takes the likeliest of that same policy."
        fix = "That often scores more, and sometimes much less. To play as your evaluation does, sample in `load` too."
        return Finding(_RULE, None, message, fix, "warning")
    steps = reference.trace.steps
    observations = count(sum(steps[index].role == "choice" for index in set(indices)), "observation")
    agreement = "as in the full entry" if reference.is_of_full_entry else _AGREEMENTS[reference.source]
    return Step("choices", f"{agreement}, on {observations}")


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


def _problem(reference: Reference, made: dict[int, Numbers], differing: list[int]) -> str:
    (episode, step), side = reference.trace.positions[differing[0]], _side(reference)
    return (
        f"On the same observations, {len(differing)} of {count(len(made), 'choice')} differ from those of {side}. "
        f"They first part at step {step + 1} of episode {episode + 1}: the entry chose "
        f"{_shown(made[differing[0]])}, and {side} {_shown(reference.choices[differing[0]])}."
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
    severity: Severity = "warning" if parting.what in _HARMLESS else "error"
    return Finding("environment-differs", None, message, _ENVIRONMENT_FIX, severity)


def _shown(numbers: Numbers) -> str:
    texts = [f"{number:.4g}" if isinstance(number, float) else str(number) for number in numbers[:8]]
    if not texts:
        return "nothing"
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"
