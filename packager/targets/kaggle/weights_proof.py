"""Do an archive's weights choose its actions? Its recorded observations are put to it again, with them and altered."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packager.checkpoint import alter
from packager.play.trace import Numbers
from packager.proof.action_statistics import BEYOND_CHANCE, oddness, share_changed
from packager.proof.judges.shuffle import ALTERATIONS, CLEAR_EFFECT, NOISE
from packager.results.findings import Finding, NotChecked, Severity
from packager.results.outcome import Step
from packager.targets.archive.models import Model
from packager.targets.kaggle.games import Replay, remedy_for
from packager.targets.kaggle.loader_rules import FIND_THE_FOLDER
from packager.text.phrases import count, listing

Verdict = Finding | NotChecked | Step
_MOST_MODELS = 4
_FIX = "Make the actions come from the weights, and remove any fallback."


@dataclass(frozen=True)
class Replayer:
    replay: Callable[[Sequence[dict[str, Any]], Mapping[str, Path], list[int], bool], list[Replay]]
    """Takes the calls, files to replace, a seed for each loading, and whether to look for hidden exceptions."""
    files: Set[str]
    scratch: Path


def judge_weights(models: list[Model], calls: list[dict[str, Any]], replayer: Replayer) -> Iterator[Verdict]:
    if len(models) > _MOST_MODELS:
        yield NotChecked(
            listing(model.name for model in models[_MOST_MODELS:]), f"only {_MOST_MODELS} models are tried"
        )
    first, again, reloaded = replayer.replay(calls, {}, [0, 0, 1], True)
    if _changed(first, again) <= NOISE < _changed(first, reloaded):
        message = f"{_changed(first, reloaded):.0%} of its actions depend on the seed that torch has while it loads: "
        message += "weights that act are random, and not the file's."
        yield Finding("policy-not-used", None, message + _hidden(first), "Load every layer, with strict=True.")
        return
    verdicts = [_judge_model(model, calls, (first, again), replayer) for model in models[:_MOST_MODELS]]
    # Beside a model that acts, another may be a reserve, or have been left in by mistake.
    is_spare = not first.caught and any(isinstance(verdict, Step) for verdict in verdicts)
    for verdict in verdicts:
        severity: Severity = "warning" if is_spare else "error"
        yield replace(verdict, severity=severity) if isinstance(verdict, Finding) else verdict


def judge_other_data(names: list[str], calls: list[dict[str, Any]], replayer: Replayer) -> Iterator[Verdict]:
    """For an archive without a known model. A file was never read if nothing changes when it holds nonsense."""
    yield NotChecked("the weights", "the archive has none of a known format, as a heuristic bot need not")
    if not names:
        return
    first, again = replayer.replay(calls, {}, [0, 0], True)
    (replayer.scratch / "nonsense").write_bytes(b"\xff")
    (without,) = replayer.replay(calls, dict.fromkeys(names, replayer.scratch / "nonsense"), [0], True)
    is_same = not (_changed(first, without) and _stands_out(without.answers, (first, again)))
    if is_same and len(without.answers) == len(first.answers) and without.caught == first.caught:
        signs = ("__file__", *(name.rpartition("/")[2] for name in names))
        severity: Severity = "error" if any(sign in text for sign in signs for text in first.caught) else "warning"
        message = f"Its code names {listing(names)}, and it plays no differently without.{_hidden(first)}"
        fix = remedy_for("\n".join(first.caught), replayer.files, f"Check the path. {FIND_THE_FOLDER}")
        yield Finding("policy-not-used", names[0], message, fix, severity)


def _changed(one: Replay, other: Replay) -> float:
    return share_changed(zip(one.answers, other.answers, strict=False))


def _hidden(replay: Replay) -> str:
    return f" It hid this exception:\n{replay.caught[-1]}" if replay.caught else ""


def _stands_out(altered: list[Numbers], committed: tuple[Replay, Replay]) -> bool:
    steps = zip(altered, zip(*(replay.answers for replay in committed), strict=False), strict=False)
    return _changed(*committed) <= NOISE or oddness(steps) > BEYOND_CHANCE


def _judge_model(
    model: Model, calls: list[dict[str, Any]], committed: tuple[Replay, Replay], replayer: Replayer
) -> Verdict:
    if model.contents.is_opaque or not (model.contents.policy and model.format.write_altered):
        return _judge_without(model, calls, committed, replayer)
    effects = []
    for alteration in ALTERATIONS:
        with tempfile.TemporaryDirectory(dir=replayer.scratch) as folder:
            (altered,) = replayer.replay(calls, model.altered(alteration, Path(folder, "weights")), [0], False)
        if altered.answers:
            effects.append(_changed(committed[0], altered))
            if effects[-1] >= CLEAR_EFFECT and _stands_out(altered.answers, committed):
                return Step(
                    "shuffle", f"altering {model.name} changes {effects[-1]:.0%} of {count(len(calls), 'action')}"
                )
            if not effects[-1] and committed[0].caught:
                break  # The exception says why.
    if not effects:
        return NotChecked(f"that {model.name} chooses the actions", "it does not play with shuffled weights")
    if max(effects) and _changed(*committed) <= NOISE and not committed[0].caught:
        return NotChecked(f"how much {model.name} matters", f"only {max(effects):.1%} of the actions change with it")
    return _unused(model, "shuffled or negated", committed[0], replayer)


def _judge_without(
    model: Model, calls: list[dict[str, Any]], committed: tuple[Replay, Replay], replayer: Replayer
) -> Verdict:
    with tempfile.TemporaryDirectory(dir=replayer.scratch) as folder:
        if model.contents.is_opaque:
            files = model.altered(alter.blanked, Path(folder, "weights"))
        else:
            files = {model.name: Path(folder, "empty")}
            files[model.name].touch()
        (blank,) = replayer.replay(calls, files, [0], False)
    if blank.answers and not (_changed(committed[0], blank) and _stands_out(blank.answers, committed)):
        return _unused(model, "blanked", committed[0], replayer)
    why = "it does not play the same without that file, but weights of this kind cannot be shuffled"
    return NotChecked(f"that {model.name} chooses the actions", why)


def _unused(model: Model, how: str, replay: Replay, replayer: Replayer) -> Finding:
    message = f"It plays no differently when these weights are {how}.{_hidden(replay)}"
    return Finding("policy-not-used", model.name, message, remedy_for("\n".join(replay.caught), replayer.files, _FIX))
