"""What a file's name alone tells."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Literal

Mark = Literal["", "best", "last"]
_MARKS: dict[str, Mark] = {"best": "best", "final": "last", "last": "last", "latest": "last"}
_ENDING = re.compile(r"(?:\.(?:pth|pt|weights|safetensors|bin|index))*\.[A-Za-z]\w*$")
_TOKEN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|(?P<number>\d+(?:\.\d+)?(?:e[-+]?0?\d)?)(?P<factor>[kKM](?![a-z]))?")
_FACTORS = {"k": 1000, "m": 1_000_000}
_GENERIC = re.compile(r"models?|ckpt|chkpt|checkpoints?|weights?|params|saved?|state|dict|net|network|at|with|so|far")
_STEP = re.compile(r"(?:time|env|global|total)?steps?|ep|eps|epochs?|episodes?|it|iter\w*|frames?|updates?|gen\w*")
_UNIT = re.compile(r"(?:time)?steps|episodes|epochs|iters|iterations|frames|updates")
_HIGHER_IS_BETTER = re.compile(r"r|rew|rewards?|ret|returns?|score|acc|accuracy|win|winrate|rate|elo|avg|mean")
_SCORE = re.compile(rf"{_HIGHER_IS_BETTER.pattern}|loss|val|eval")
_IDENTITY = re.compile(r"seed|s|p|run|v|version|fold|trial|rank|lr|gamma|hidden")
_PART = re.compile(
    r"actor|policy|pi|critics?|value|vf|q|qf|qnet|target|online|local|encoder|decoder|head|body|rnn|alpha|discriminator"
)
_LAYER = re.compile(r"w|b|layer|fc|dense|conv|bias|kernel")
_FOR_TRAINING = re.compile(r"opt|optim\w*|scheduler|rng|args|replay|buffer|memory")


def is_desktop_litter(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in (".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")


@dataclass(frozen=True)
class Name:
    """What the name of a saved model says, as in `ppo_actor_ep500_reward-12.pt`."""

    model: tuple[str, ...]
    """The words that tell it from another model."""
    part: tuple[str, ...]
    """The words that tell it from the same model's other files."""
    steps: tuple[int, ...]
    """The numbers that may be its step."""
    are_steps_labelled: bool
    mark: Mark
    score: float | None
    is_score_dashed: bool
    """Whether the dash before its score may be a minus sign or a separator."""
    is_players_number: bool

    @property
    def is_for_training(self) -> bool:
        return any(map(_FOR_TRAINING.fullmatch, self.model))


@functools.lru_cache(2**14)
def read_name(name: str) -> Name:
    stem = _ENDING.sub("", name)
    model, part = [], []
    labelled: list[int] = []
    plain: list[int] = []
    mark: Mark = ""
    score, is_dashed, is_players = None, False, False
    tokens = list(_TOKEN.finditer(stem))
    for at, token in enumerate(tokens):
        word = token[0].lower()
        if not token["number"]:
            mark = _MARKS.get(word, mark)
            if _PART.fullmatch(word) or _LAYER.fullmatch(word):
                part.append(word)
            elif not (word in _MARKS or _GENERIC.fullmatch(word) or _STEP.fullmatch(word) or _SCORE.fullmatch(word)):
                model.append(word)
            continue
        before = tokens[at - 1] if at and not tokens[at - 1]["number"] else None
        label, gap = (before[0].lower(), stem[before.end() : token.start()]) if before else ("", " ")
        unit = tokens[at + 1][0].lower() if at + 1 < len(tokens) else ""
        number = float(token["number"]) * _FACTORS.get((token["factor"] or "").lower(), 1)
        if _SCORE.fullmatch(label):
            if _HIGHER_IS_BETTER.fullmatch(label):
                score, is_dashed = -number if gap.endswith("-") else number, gap == "-"
        elif _IDENTITY.fullmatch(label):
            model.append(word)
        elif _numbers_a_part(label, gap, number):
            part.append(word)
        elif number.is_integer() and number < 2**63:
            exact = int(word) if word.isdigit() else int(number)
            (labelled if _STEP.fullmatch(label) or _UNIT.fullmatch(unit) else plain).append(exact)
            is_players = label in ("agent", "player") and number < 10
    return Name(tuple(model), tuple(part), tuple(labelled or plain), bool(labelled), mark, score, is_dashed, is_players)


def _numbers_a_part(label: str, gap: str, number: float) -> bool:
    """As in `layer_3`, `q1` and `critic_2`."""
    is_twin = label in ("critic", "q", "qf") and number in (1, 2)
    return is_twin or bool(
        (_LAYER.fullmatch(label) and number < 100) or (_PART.fullmatch(label) and not gap and number < 10)
    )
