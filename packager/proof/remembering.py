"""A pass is remembered by all that it rests on, so that `pack` need not play the very same entry again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec

from packager.engines.model import Build
from packager.play.reference import Reference, serialized
from packager.proof.trial import Training
from packager.results.figures import Games, Smoke
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Exhibits, Outcome, Step
from packager.settings import Settings
from packager.system.cache import VERDICTS
from packager.system.digests import digest_of

_FILE = "verdict.msgpack"
_Item = TypeVar("_Item")


class _Verdict(msgspec.Struct):
    date: str
    steps: list[Step]
    findings: list[Finding]
    not_checked: list[NotChecked]
    notes: list[str]
    smoke: Smoke | None
    games: Games | None
    agreement: float | None
    exhibits: Exhibits


def grounds(
    outcome: Outcome, files: str, build: Build, settings: Settings, training: Training, *, clip: bool
) -> object:
    """`files` is a digest of what is handed in. None if something could change unseen."""
    if settings.environment.image:
        return None
    reference = training.reference
    trained = hashlib.sha256(serialized(reference)).hexdigest() if isinstance(reference, Reference) else reference
    others = [*training.unshrunk.values(), *([Path(settings.archive.opponent)] if settings.archive.opponent else [])]
    return (
        (os.cpu_count(), os.path.abspath(outcome.subject), clip),
        files,
        build.identity,
        settings.values(),
        trained,
        training.saved_configuration,
        list(map(digest_of, others)),
    )


def prove_or_recall(outcome: Outcome, key: object, prove: Callable[[], None]) -> None:
    """`prove` fills in the outcome. Without a `key` it always does. A failure is never remembered."""
    if key and (folder := VERDICTS.find(key)):
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            _recall(outcome, msgspec.msgpack.decode((folder / _FILE).read_bytes(), type=_Verdict))
            return
    outcome.hide_secrets()
    steps, findings, gaps, notes = (list(outcome.steps), outcome.findings, outcome.not_checked, list(outcome.notes))
    prove()
    if key and not outcome.has_errors:
        outcome.hide_secrets()
        figures = outcome.figures
        agreement = getattr(figures.checkpoint, "agreement", None)
        new = _added(outcome.steps, steps), _added(outcome.findings, findings), _added(outcome.not_checked, gaps)
        verdict = _Verdict(
            time.strftime("%Y-%m-%d %H:%M"),
            *new,
            _added(outcome.notes, notes),
            figures.smoke,
            figures.games,
            agreement,
            outcome.exhibits,
        )
        with contextlib.suppress(UnicodeError):  # A file's name may be no text.
            content = msgspec.msgpack.encode(verdict)
            VERDICTS.put(key, lambda folder: (folder / _FILE).write_bytes(content))


def _added(after: list[_Item], before: list[_Item]) -> list[_Item]:
    return [one for one in after if one not in before]


def _recall(outcome: Outcome, verdict: _Verdict) -> None:
    figures = outcome.figures
    outcome.steps += [replace(step, seconds=None) for step in verdict.steps]
    outcome.add(*verdict.findings, *verdict.not_checked)
    remembered = f"Nothing was played: the same files, image, settings and reference passed on {verdict.date}."
    outcome.notes += [*verdict.notes, f"{remembered} `rlsubmit smoke` always plays."]
    figures.smoke, figures.games, figures.remembered, outcome.exhibits = (
        verdict.smoke,
        verdict.games,
        True,
        verdict.exhibits,
    )
    figures.note_shrinking(agreement=verdict.agreement)
