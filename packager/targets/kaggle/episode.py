"""`smoke --episode`: puts the observations of an episode that Kaggle has recorded to an archive, seat by seat."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from packager.play.readings import Variant
from packager.results.errors import UsageError
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome, Step
from packager.targets.kaggle.arena import Arena
from packager.targets.kaggle.calls import episode_of
from packager.targets.kaggle.events import Answer
from packager.targets.kaggle.loader_rules import MAIN
from packager.targets.kaggle.seats import remedy_for
from packager.text.phrases import count, duration
from packager.text.sizes import GB, format_size

_MOST_BYTES = GB
_FAILED = ("ERROR", "INVALID", "TIMEOUT")
_BANK = "remainingOverageTime"
_DOWNLOAD = "Give the replay that Kaggle offers for an episode, or a .json file that --replays has kept."


class _State(msgspec.Struct):
    status: str
    observation: dict[str, Any]
    action: Any = None


class _Specification(msgspec.Struct):
    observation: dict[str, Any]


class Episode(msgspec.Struct):
    name: str
    configuration: dict[str, Any]
    specification: _Specification
    steps: list[list[_State]]
    info: dict[str, Any] = {}

    def team(self, position: int) -> str:
        names = self.info.get("TeamNames")
        return f" ({names[position]})" if isinstance(names, list) and position < len(names) else ""


@dataclass(frozen=True)
class _Turn:
    step: int
    observation: dict[str, Any]
    after: _State
    """It holds the action that was taken."""

    @property
    def overrun(self) -> float:
        return float(self.observation[_BANK] - self.after.observation.get(_BANK, self.observation[_BANK]))


def read_episode(path: Path) -> Episode:
    if not path.is_file():
        raise UsageError(f"The episode {path} is not a file.", "Check the path.")
    if path.stat().st_size > _MOST_BYTES:
        raise UsageError(f"The episode {path} is larger than {format_size(_MOST_BYTES)}.", _DOWNLOAD)
    try:
        content = json.loads(path.read_bytes())
        # Kaggle's interfaces wrap it in several ways.
        while wrapper := next((key for key in ("result", "replay", "environment") if key in content), None):
            content = json.loads(content[wrapper]) if isinstance(content[wrapper], str) else content[wrapper]
        episode = msgspec.convert(content, Episode)
    except (ValueError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path} is not the replay of a Kaggle episode: {error}", _DOWNLOAD) from None
    if len(episode.steps) < 2 or len(set(map(len, episode.steps))) != 1:
        raise UsageError(f"{path} has no step that every seat took part in.", _DOWNLOAD)
    return episode


def _as_seen(own: dict[str, Any], first: dict[str, Any], schemas: Mapping[str, Any]) -> dict[str, Any]:
    """A replay has the shared fields only in the first seat's observation, and also has fields that no agent sees."""
    seen = dict(own)
    for key, schema in schemas.items():
        if not isinstance(schema, dict):
            continue
        if schema.get("hidden"):
            seen.pop(key, None)
        elif schema.get("shared") and key in first:
            seen[key] = first[key]
        elif isinstance(own.get(key), dict) and isinstance(first.get(key), dict):
            seen[key] = _as_seen(own[key], first[key], schema.get("properties", {}))
    return seen


def _turns(episode: Episode, position: int) -> Iterator[_Turn]:
    for step, (states, later) in enumerate(zip(episode.steps, episode.steps[1:], strict=False)):
        if states[position].status == "ACTIVE":
            seen = _as_seen(states[position].observation, states[0].observation, episode.specification.observation)
            yield _Turn(step, {"step": step, _BANK: 60, **seen}, later[position])


def try_episode(outcome: Outcome, arena: Arena, episode: Episode, files: Set[str]) -> None:
    configuration = {"actTimeout": 6, **episode.configuration}
    findings: list[Finding] = []
    steps, is_one_the_same = [], False
    for position in range(len(episode.steps[0])):
        if not (turns := list(_turns(episode, position))):
            continue
        calls = [{"observation": one.observation, "configuration": configuration, "seed": one.step} for one in turns]
        orders = {"sittings": [[episode_of(calls)]], "variants": [Variant().orders], "shows_actions": True}
        (answers,) = arena.ask(f"answering for seat {position + 1}", orders)[1].answers
        arena.add_missing_packages([answers[-1].error or ""])
        pairs, seat = list(zip(turns, answers, strict=False)), f"seat {position + 1}{episode.team(position)}"
        difference = next((pair for pair in pairs if _differs(*pair)), None)
        is_one_the_same |= difference is None
        steps.append(Step(f"seat {position + 1}", _summary(pairs, difference) + episode.team(position)))
        findings += _judge_seat(seat, turns, pairs, difference, configuration["actTimeout"], files)
    outcome.steps += steps
    outcome.add(*findings)
    if not is_one_the_same:
        message = (
            "From no seat does the archive act as the episode records. The lines for the seats say where they part."
        )
        fix = "Unless the agent draws at random or goes by the clock, another version of it played this episode, "
        fix += "or its weights did not load there."
        outcome.add(Finding("behaviour-differs", None, message, fix, "warning"))
    outcome.add(NotChecked("that its actions are legal, and come from its weights", "no game was played"))


def _differs(turn: _Turn, answer: Answer) -> bool:
    is_comparable = answer.shown is not None and not (turn.after.status in _FAILED and turn.after.action is None)
    return is_comparable and answer.action != turn.after.action and bool(answer.action or turn.after.action)


def _summary(pairs: list[tuple[_Turn, Answer]], difference: tuple[_Turn, Answer] | None) -> str:
    turn, answer = max(pairs, key=lambda pair: pair[1].seconds)
    acts = f"acts as recorded on {count(sum(one.shown is not None for _, one in pairs), 'step')}"
    if difference:
        recorded = repr(difference[0].after.action)[:200]
        acts = (
            f"first acts otherwise at step {difference[0].step}: {difference[1].shown}, and the record has {recorded}"
        )
    return f"{acts}; step {turn.step} is its slowest, at {duration(answer.seconds)}"


def _judge_seat(
    seat: str,
    turns: list[_Turn],
    pairs: list[tuple[_Turn, Answer]],
    difference: tuple[_Turn, Answer] | None,
    act_timeout: float,
    files: Set[str],
) -> Iterator[Finding]:
    last, answer = pairs[-1]
    where = f"At step {last.step} of {seat}"
    if answer.is_late:
        left = duration(act_timeout + last.observation[_BANK])
        message = f"{where}, it takes {duration(answer.seconds)}, and had {left} left."
        yield Finding("timed-out", MAIN, message, "Make it act faster.")
    elif answer.error:
        parted = f" It had acted otherwise than the record since step {difference[0].step}." if difference else ""
        yield Finding(
            "agent-crashed",
            MAIN,
            f"{where}, it raises an exception.{parted}\n{answer.error}",
            remedy_for(answer.error, files),
        )
    elif turns[-1].after.status in _FAILED and not difference:
        yield _recorded_failure(where, pairs)
    elif slow := [(turn, one) for turn, one in pairs[1:] if one.seconds > act_timeout]:
        turn, one = max(slow, key=lambda pair: pair[1].seconds)
        message = f"At step {turn.step} of {seat}, it takes {duration(one.seconds)} of {duration(act_timeout)}."
        yield Finding(
            "slow-action", MAIN, message, "Make that step cheaper, or it drains the time for overruns.", "warning"
        )


def _recorded_failure(where: str, pairs: list[tuple[_Turn, Answer]]) -> Finding:
    """For a seat that acted as the archive does until it failed, where the archive does not."""
    last, answer = pairs[-1]
    message = f"{where}, the record ends {last.after.status}. "
    message += f"Here the archive answers {answer.shown} in {duration(answer.seconds)}."
    if last.after.status == "TIMEOUT":
        turn, one = max(pairs, key=lambda pair: pair[0].overrun)
        if turn.overrun > 0:
            message += f" The record's step {turn.step} overran by {duration(turn.overrun)}, "
            message += f"and takes {duration(one.seconds)} here."
        return Finding(
            "slow-action",
            MAIN,
            message,
            "If that seat was yours, make it faster: Kaggle's machines are slower.",
            "warning",
        )
    if last.after.status == "INVALID" and answer.action == last.after.action is not None:
        return Finding(
            "invalid-action", MAIN, f"{message} That is the action that the game refused.", "Return a legal action."
        )
    fix = "If that seat was yours, read its log on Kaggle. Its machine may lack memory or a package."
    return Finding("behaviour-differs", MAIN, message, fix, "warning")
