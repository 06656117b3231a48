"""Sorts files of any name into models, each model's parts, and their saves in order.

What a file holds counts for more than what it is called. Where two readings remain, the saves get different `series`,
and the entrant is asked which she means.
"""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from packager.checkpoint.model import Iteration
from packager.checkpoint.names import Name, read_name
from packager.repo.patterns import is_plain_checkpoint_file

STEP_KEYS = (
    *("global_step", "num_timesteps", "env_steps", "total_steps", "timestep", "timesteps", "steps", "step"),
    *("train_step", "iteration", "update", "episode", "epoch"),
)
"""Under which a checkpoint may record how far training was. The finest comes first."""
_ACTING_PARTS = ("actor", "policy", "pi", "", "online", "local", "q", "qnet", "qf", "w")
_MOST_OPENED = 40
"""Of a longer series whose names give an order, only so many files are looked into."""
_MARK_ORDER = {"best": 0, "": 1, "last": 2}


@dataclass(frozen=True)
class Glance:
    """What a look into a file shows."""

    shapes: frozenset[tuple[str, tuple[int, ...]]] | None = None
    """Of its matrices, by name. None if they cannot be seen."""
    step: int | None = None


@dataclass(frozen=True)
class Save:
    """A file, with the others that it lists."""

    files: tuple[str, ...]
    look: Callable[[], Glance] = Glance
    missing: tuple[str, ...] = ()

    @property
    def prefix(self) -> str:
        return self.files[0].partition("/")[0]

    @functools.cached_property
    def name(self) -> Name:
        return read_name(self.prefix)

    @functools.cached_property
    def glance(self) -> Glance:
        return self.look()

    def as_iteration(self, number: int | None = None) -> Iteration:
        named = self.name.steps[-1] if self.name.steps else None
        if number is None:
            number = (self.glance.step or 0) if named is None else named
        in_lfs = tuple(name for name in self.files if not is_plain_checkpoint_file(name))
        return Iteration(number, self.prefix, self.files, in_lfs, self.missing, named_step=named, mark=self.name.mark)


def matrices(shapes: Iterable[tuple[str, tuple[int, ...]]]) -> frozenset[tuple[str, tuple[int, ...]]]:
    """Those that stay the same from one save of a model to the next."""
    growing = ("buffer", "replay", "memory", "history", "reward", "return", "loss")
    return frozenset(one for one in shapes if len(one[1]) > 1 and not any(word in one[0].lower() for word in growing))


def is_one_series(iterations: list[Iteration]) -> bool:
    return len({one.series for one in iterations}) == 1


def iterations_of(saves: Sequence[Save]) -> list[Iteration]:
    """Each model's are together, oldest first."""
    wanted = [one for one in saves if not one.name.is_for_training] or saves
    models: dict[tuple[str, ...], list[Save]] = defaultdict(list)
    for one in wanted:
        models[one.name.model].append(one)
    if len(models) == 2 and () in models and all(one.name.mark for one in models[()]):
        models = {(): list(wanted)}  # A bare best.pt belongs to the only other model.
    return [iteration for _, members in sorted(models.items()) for iteration in _of_one_model(members)]


def together(iterations: Sequence[Iteration]) -> Iteration:
    """The first gives its name and its number."""
    files, weights, missing = (
        tuple(name for one in iterations for name in getattr(one, field)) for field in ("files", "weights", "missing")
    )
    return replace(iterations[0], files=files, weights=weights, missing=missing)


def _of_one_model(saves: list[Save]) -> list[Iteration]:
    parts: dict[tuple[str, ...], list[Save]] = defaultdict(list)
    for one in saves:
        parts[one.name.part].append(one)
    acting, *others = (parts[part] for part in sorted(parts, key=_how_likely_to_act))
    if () in parts and acting is not parts[()] and acting[0].glance.shapes == parts[()][0].glance.shapes:
        return _apart(saves)  # Such as policy.pt and model.pt, of which either may be the one.
    beside = [_in_order(members) for members in others]
    return [together([one, *(own for part in beside for own in _saved_with(one, part))]) for one in _in_order(acting)]


def _how_likely_to_act(part: tuple[str, ...]) -> tuple[int, int, tuple[str, ...]]:
    ranks = [_ACTING_PARTS.index(word) for word in part or [""] if word in _ACTING_PARTS]
    return min(ranks, default=len(_ACTING_PARTS)), len(part), part


def _saved_with(iteration: Iteration, part: list[Iteration]) -> list[Iteration]:
    """A part that was saved only once, with no step, goes with each iteration."""
    alike = [one for one in part if (one.named_step, one.mark) == (iteration.named_step, iteration.mark)]
    return alike or [one for one in part if len(part) == 1 and one.named_step is None and not one.mark]


def _apart(saves: Sequence[Save]) -> list[Iteration]:
    best = _best_of(saves) if _agree(saves) and len({one.name.part for one in saves}) == 1 else None
    iterations = (replace(one.as_iteration(), series=one.prefix, is_best=one is best) for one in saves)
    return sorted(iterations, key=lambda one: (one.number, one.prefix))


def _in_order(saves: list[Save]) -> list[Iteration]:
    named = _steps_in_names(saves)
    sample = saves[:: len(saves) // _MOST_OPENED + 1] if named else saves
    if not _agree(sample):
        return _apart(saves)
    recorded = _steps_in_contents(sample)
    is_plain = named is not None and _is_plain(saves, named)
    # The names' numbers are those that she knows, so they are kept where the contents tell nothing else.
    names_suffice = is_plain and len(named or ()) == len(saves) and _order_alike(named or {}, recorded or {})
    steps = None if names_suffice or not recorded else _steps_in_contents(saves)
    if _contradict(saves, named, steps) if steps else not is_plain:
        return _apart(saves)
    known, best = steps or named or {}, _best_of(saves)

    def place(one: Save) -> tuple[float, int]:
        unknown = float("inf") if one.name.mark == "last" else -1
        return known.get(one.prefix, unknown), _MARK_ORDER[one.name.mark]

    iterations = []
    for one in sorted(saves, key=place):
        iteration = replace(one.as_iteration(known.get(one.prefix, 0)), series=saves[0].prefix, is_best=one is best)
        iterations.append(replace(iteration, named_step=(named or {}).get(one.prefix, iteration.named_step)))
    return iterations


def _contradict(saves: Sequence[Save], named: dict[str, int] | None, recorded: dict[str, int]) -> bool:
    """Whether names that plainly give steps have another order than the contents, as when two runs shared a folder."""
    labelled = {one.prefix: named[one.prefix] for one in saves if named and one.name.are_steps_labelled}
    return not _order_alike(labelled, recorded)


def _agree(saves: Sequence[Save]) -> bool:
    return len(saves) == 1 or len({one.glance.shapes for one in saves} - {None}) <= 1


def _steps_in_names(saves: Sequence[Save]) -> dict[str, int] | None:
    """Of those that have one. None if the numbers in the names give no order, or two."""
    numbered = [one for one in saves if one.name.steps]
    width = min((len(one.name.steps) for one in numbered), default=0)
    columns = [{one.prefix: one.name.steps[at] for one in numbered} for at in range(-width, 0)]
    varying = [column for column in columns if len(set(column.values())) > 1] or columns[-1:] or [{}]
    if not all(_order_alike(*pair) for pair in itertools.combinations(varying, 2)):
        return None
    return next((column for column in varying if _are_distinct(saves, column)), None)


def _steps_in_contents(saves: Sequence[Save]) -> dict[str, int] | None:
    steps = {one.prefix: one.glance.step for one in saves if one.glance.step is not None}
    return steps if len(steps) == len(saves) and _are_distinct(saves, steps) else None


def _are_distinct(saves: Sequence[Save], steps: dict[str, int]) -> bool:
    places = [(steps[one.prefix], one.name.mark) for one in saves if one.prefix in steps]
    return len(set(places)) == len(places)


def _order_alike(one: dict[str, int], other: dict[str, int]) -> bool:
    pairs = sorted((one[name], other[name]) for name in one.keys() & other.keys())
    return all(earlier[1] <= later[1] for earlier, later in itertools.pairwise(pairs))


def _is_plain(saves: Sequence[Save], named: dict[str, int]) -> bool:
    """Whether the names alone place every save."""
    marks = [one.name.mark for one in saves if one.prefix not in named]
    if sum(one.name.mark == "last" for one in saves) > 1:
        return False
    if len(set(marks)) < len(marks) or ("" in marks and (named or "last" in marks)):
        return False
    return len(saves) == 1 or not all(one.name.is_players_number for one in saves)


def _best_of(saves: Sequence[Save]) -> Save | None:
    scored = [one for one in saves if one.name.score is not None]
    marked = [one for one in saves if one.name.mark == "best"]
    if len(marked) == 1:
        return marked[0]
    if scored and not all(one.name.is_score_dashed for one in scored):
        return max(scored, key=lambda one: (one.name.score, one.name.steps))
    return max(marked, key=lambda one: one.name.steps) if marked and all(one.name.steps for one in marked) else None
