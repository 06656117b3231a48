"""Functions from a trial to findings. A new judge is a module in this folder and a line in the table."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from packager.proof.judges import (
    arrays,
    behaviour,
    chance,
    configuration,
    drift,
    ending,
    exploration,
    memory,
    policy,
    returns,
    shrink,
    shuffle,
    state,
    timing,
    unused,
    variables,
)
from packager.proof.trial import Trial, Verdicts
from packager.results.errors import SubmissionError
from packager.results.findings import Finding, NotChecked, passes
from packager.results.outcome import Outcome, Step

Judge = Callable[[Trial], Verdicts]

# These judge how the agent played, and so only once it has. Those that name a cause come before those that see a
# symptom, because the first error stops the rest from running the entry again.
JUDGES: tuple[Judge, ...] = (
    ending.judge_slips,
    ending.judge_count,
    shrink.judge_shrink,
    policy.judge_policy,
    arrays.judge_finite,
    shuffle.judge_shuffled,
    shuffle.judge_data_files,
    unused.judge_unread_files,
    arrays.judge_statistics,
    unused.judge_parts,
    state.judge_state,
    configuration.judge_configuration,
    behaviour.judge_behaviour,
    policy.judge_action_space,
    exploration.judge_exploration,
    returns.judge_score,
    chance.judge_against_chance,
    memory.judge_growth,
    ending.judge_more_episodes,
    memory.judge_headroom,
    timing.judge_timing,
    variables.judge_variables,
)
# For `compare`, which needs all its episodes, and takes the returns as they come.
FOR_MEASURING = (
    ending.judge_slips,
    policy.judge_policy,
    shuffle.judge_shuffled,
    returns.play_the_rest,
    ending.judge_more_episodes,
)


def judge(outcome: Outcome, trial: Trial, failures: list[Finding], judges: Sequence[Judge] = JUDGES) -> list[Step]:
    """Adds the findings to the outcome, and returns what was shown. `failures` say why the entry did not play."""
    if failures:
        outcome.fail(SubmissionError(*failures))
    outcome.add(*drift.judge_versions(trial))
    outcome.add(*(NotChecked(rule, why) for rule, why in trial.out_of_sight.items()))
    shown = []
    for verdict in (verdict for one in judges if not failures for verdict in one(trial)):
        if isinstance(verdict, Step):
            shown.append(verdict)
        elif isinstance(verdict, str):
            outcome.notes.append(verdict)
        else:
            outcome.add(verdict)
            trial.has_failed |= isinstance(verdict, Finding) and not passes(outcome.graded([verdict]))
    outcome.figures.note_shrinking(agreement=trial.agreement)
    return shown
