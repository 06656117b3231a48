"""Does the entry still play without the variables that only rlsubmit sets?"""

from __future__ import annotations

from dataclasses import replace

from packager.proof.diagnosis import last_exception
from packager.proof.judges.ending import judge_ending
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding
from packager.text.phrases import listing
from packager.trainers import CODE_ENDINGS

_START_UP_SECONDS = 10


def judge_variables(trial: Trial) -> Verdicts:
    first = trial.recording
    if trial.has_failed or not trial.has_own_loop:
        return
    mentions = _mentions(trial, set(first.job.own_variables(trial.settings, "")))
    if not mentions:
        return
    # Naming one proves nothing, as it may be read with a default. Only a run without it shows.
    job = replace(first.job, unset=frozenset(mentions), timeout=2 * first.duration + _START_UP_SECONDS)
    bare = trial.run_again("without rlsubmit's variables", job)
    if bare.timed_out:
        return
    problem = None
    if mentions.keys().isdisjoint({"RLSUBMIT_EVIDENCE", "RLSUBMIT_PROBE"}):
        problem = next((finding.message for finding in judge_ending(replace(trial, recording=bare))), None)
    elif bare.exit_code:  # Without those, the probe reports nothing.
        problem = last_exception(bare.log.tail()) or f"The entry exited with code {bare.exit_code}."
    if problem:
        message = (
            f"The entry fails without {listing(mentions)}, which rlsubmit sets and the evaluator does not.\n{problem}"
        )
        fix = "Do not depend on it. For the number of episodes, call rlsubmit_eval.episodes(DEFAULT)."
        yield Finding("variable-needed", next(iter(mentions.values())), message, fix, "warning")


def _mentions(trial: Trial, names: set[str]) -> dict[str, str]:
    """Those of the variables that the entry's code names, each with one file that does."""
    sources = trial.snapshot.code(trial.snapshot.entries, (*CODE_ENDINGS, trial.settings.script))
    return {name: path for path, source in sources for name in sorted(names) if name.encode() in source}
