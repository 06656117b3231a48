"""Does the agent stay clear of the memory cap?"""

from __future__ import annotations

from collections.abc import Iterator

from packager.evaluation.judges.trial import Trial
from packager.results.findings import Finding, NotChecked
from packager.text.sizes import format_size

HEADROOM = 0.85


def judge_headroom(trial: Trial) -> Iterator[Finding | NotChecked]:
    recording = trial.recording
    peak, cap = recording.peak, recording.settings.memory
    if peak is None:
        yield NotChecked("the peak memory", "the container cannot read its own cgroup")
    elif peak > HEADROOM * cap:
        message = f"The peak of {format_size(peak)} is {peak / cap:.0%} of the cap. A longer run may exceed it."
        yield Finding("low-memory-headroom", None, message, "Make the agent use less memory.", "warning")
