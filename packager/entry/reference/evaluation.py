"""Records a reference from the entrant's own evaluation script.

The script is watched at its innermost environment, and stopped once there is enough. It is then made to follow its own
trace under other seeds, which shows whether it samples.
"""

from __future__ import annotations

import contextlib
import math
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packager.entry.project.training_side import Observed, TrainingSide
from packager.entry.reference.cache import Look
from packager.entry.reference.evaluation_command import filled_in
from packager.entry.reference.process import Played, Program, failure_of
from packager.play.events import Event
from packager.play.reference import OTHER_SEEDS, REFERENCE_VERSION, Reference
from packager.play.trace import Numbers, Trace, TraceEpisode
from packager.proof.action_statistics import share_changed
from packager.results.errors import UsageError
from packager.settings import Settings
from packager.system.digests import digest_of
from packager.text.phrases import listing
from packager.trainers.runs.choose import Choice
from packager.trainers.runs.statistics import is_named_like_statistics

_CHOICES, _CHOICES_IN_AN_EPISODE, _FEWEST_CHOICES = 1000, 500, 300
_RECORDING_SECONDS = 30
_RETURNS, _RETURNS_SECONDS = 10, 2
"""Once the trace is full, the script may play on for this long, to finish so many episodes."""
_WEIGHTS_ENDINGS = (".pt", ".pth", ".ckpt", ".safetensors", ".msgpack", ".h5", ".keras", ".onnx", ".eqx")
_MEND = "Check that the command works by itself, from the folder in which you ran init."
# Nobody sees its windows, and it must not log a run to her account.
_VARIABLES = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "MPLBACKEND": "Agg", "WANDB_MODE": "disabled"}
_SITE_CUSTOMIZE = """import os
import sys

sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
if sys.version_info >= (3, 6):
    sys.path.append(os.environ["RLSUBMIT_PROBE"])
    __import__("_rlsubmit.probe.training_side.evaluation")
ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = ours
"""


@dataclass
class _Watcher:
    """What one start of the script did, in order."""

    weights: set[str]
    has_opened_weights: bool = False
    has_used_the_entrys_load: bool = False
    before_loading: set[int] = field(default_factory=set)
    """The episodes that were played before that, such as a check of the environment."""
    choices: int = 0
    full_at: float | None = None

    def _on_looked(self, event: Event) -> None:
        path = os.path.realpath(event["name"]) if event["kind"] == "read" else None
        self.has_opened_weights |= any(one == path or one.startswith(f"{path}{os.sep}") for one in self.weights)

    def _on_entrys_load(self, event: Event) -> None:
        self.has_used_the_entrys_load = True

    def _on_trace_step(self, event: Event) -> None:
        self.choices += event["role"] == "choice"
        if not self.has_opened_weights:
            self.before_loading.add(event["episode"])

    @property
    def skipped(self) -> set[int]:
        return self.before_loading if self.has_opened_weights else set()

    def has_enough(self, played: Played) -> bool:
        if self.full_at is None and (played.trace.is_complete or self.choices >= _CHOICES):
            self.full_at = time.monotonic()
        if self.full_at is None:
            return False
        return len(played.trace.returns) >= _RETURNS or time.monotonic() > self.full_at + _RETURNS_SECONDS


@dataclass
class Evaluation:
    side: TrainingSide
    choice: Choice
    words: list[str]
    seed: int
    timeout: float
    environment_class: str = ""
    starts: list[tuple[Played, _Watcher]] = field(default_factory=list)

    @staticmethod
    def of(side: TrainingSide, choice: Choice, settings: Settings) -> Evaluation:
        if settings.archive.game:
            message = "--evaluate follows an environment with reset and step, and this entry plays a platform's game."
            raise UsageError(message, 'Run init again with --evaluate "", which forgets it.')
        words = filled_in(str(side.evaluate), str(side.python), choice)
        return Evaluation(side, choice, words, settings.evaluation.seed or 0, settings.evaluation.timeout)

    def record(self, progress: Callable[[str], None]) -> tuple[Reference, Observed, set[Look]]:
        """Also returns what the script read, and all that it looked at."""
        with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
            program = self._program(Path(name).resolve())
            progress("reference: running your evaluation")
            trace, returns = self._record_trace(program)
            recorded = [step.numbers for step in trace.steps]
            progress("reference: running your evaluation under other seeds")
            again, is_repeatable = self._follow(program, trace, OTHER_SEEDS[0])
            resampled = [again]
            if share_changed(pair for pair in zip(recorded, again, strict=True) if pair[1]):
                resampled += [self._follow(program, trace, offset)[0] for offset in OTHER_SEEDS[1:]]
        first = self.starts[0][0]
        reference = Reference(
            version=REFERENCE_VERSION,
            iteration=0,
            weights=[],
            by_trainer=False,
            trace=trace,
            is_repeatable=is_repeatable,
            repeated=recorded,
            resampled=resampled,
            nudged=[],
            configuration={},
            files={},
            versions=first.versions,
            returns=returns,
        )
        looks = {look for look in first.looks if not Path(look.name).is_relative_to(program.scratch)}
        return reference, first.observed(program.scratch), looks

    def _program(self, scratch: Path) -> Program:
        (scratch / "sitecustomize.py").write_text(_SITE_CUSTOMIZE)
        paths = {"PYTHONPATH": str(scratch), "PATH": os.path.dirname(str(self.side.python))}
        paths = {name: os.pathsep.join(filter(None, (path, os.environ.get(name)))) for name, path in paths.items()}
        return Program(self.side, self.words, scratch, self.timeout, _VARIABLES | paths)

    @property
    def _weights(self) -> set[str]:
        return {os.path.realpath(self.choice.run.folder.path / name) for name in self.choice.iteration.weights}

    def _start(self, program: Program, orders: dict[str, Any], until: Callable[[Played, _Watcher], bool]) -> Played:
        folders = (self.side.folder or ".", self.choice.run.base, self.choice.run.folder.path)
        standing = {
            "innermost": True,
            "project_folders": [os.path.realpath(str(folder)) for folder in folders],
            "environment_class": self.environment_class,
            "policy": self.side.policy or "",
            "deadline": math.ceil(2 * self.timeout),
        }
        watcher = _Watcher(self._weights)
        played = program.run(orders | standing, watcher, lambda played: until(played, watcher))
        self.starts.append((played, watcher))
        return played

    def _record_trace(self, program: Program) -> tuple[Trace, list[float]]:
        """A script that plays only a few short episodes is started again, on new seeds."""
        episodes: list[TraceEpisode] = []
        returns, seed, deadline = [], self.seed, math.inf
        record = {"steps": _CHOICES, "in_an_episode": _CHOICES_IN_AN_EPISODE, "seconds": _RECORDING_SECONDS}
        while sum(map(_choices_in, episodes)) < _FEWEST_CHOICES and time.monotonic() < deadline:
            deadline = min(deadline, time.monotonic() + _RECORDING_SECONDS)
            played = self._start(
                program, {"seed": seed, "record": record}, lambda played, seen: seen.has_enough(played)
            )
            watcher, trace = self.starts[-1][1], played.trace.recorded
            kept = {
                index: one for index, one in trace.episodes.items() if _choices_in(one) and index not in watcher.skipped
            }
            self._require_success(played, watcher, has_played=bool(kept))
            episodes += [kept[index] for index in sorted(kept)]
            returns += [
                total for index, total in played.trace.returns.items() if index in kept and math.isfinite(total)
            ]
            seed += max(trace.episodes) + 1
        return Trace(self.seed, trace.environment, is_innermost=True).of(episodes), returns

    def _require_success(self, played: Played, watcher: _Watcher, *, has_played: bool) -> None:
        assert played.log
        if watcher.full_at is None and (played.exit_code or played.has_timed_out):
            raise failure_of(played, "Your evaluation", self.timeout, _MEND)
        if played.trace.obstacle or not has_played:
            why = played.trace.obstacle or "it took no step in an environment with reset and step methods"
            fix = f"{_MEND} rlsubmit cannot follow a game of PettingZoo's, or an environment that is compiled with JAX "
            fix += 'or served by another program. For those, run init again with --evaluate "".'
            raise UsageError(f"Your evaluation gave no trace: {why}.\nIts log: {played.log.path}", fix)
        if watcher.has_used_the_entrys_load:
            message = f"Your evaluation calls {self.side.policy}, so it cannot show that this function is right."
            raise UsageError(message, 'Give a script that loads the agent by itself. Or run init with --evaluate "".')
        if not watcher.has_opened_weights and (others := self._other_weights(played)):
            chosen = self.choice.run.folder.where(self.choice.iteration.prefix)
            message = f"Your evaluation opened {listing(others)}, and not the chosen weights, {chosen}."
            fix = "Pass {checkpoint} to it in --evaluate. Or pack the weights that it opens, with RUN or --iteration."
            raise UsageError(message, fix)

    def _other_weights(self, played: Played) -> list[str]:
        """Empty if it opened a copy of the chosen ones."""
        endings = (*_WEIGHTS_ENDINGS, *filter(None, (Path(name).suffix for name in self._weights)))
        run = self.choice.run
        of_the_run = {os.path.abspath(run.folder.path / name) for one in run.iterations for name in one.weights}
        opened = [path for path in played.files if path.endswith(endings) or path in of_the_run]
        opened = [path for path in opened if not is_named_like_statistics(os.path.basename(path))]
        chosen = {digest_of(Path(path)) for path in self._weights} if opened else set()
        return [] if any(digest_of(Path(path)) in chosen for path in opened) else list(map(self._shown, opened))

    def _shown(self, path: str) -> str:
        with contextlib.suppress(ValueError):  # On Windows, it may be on another drive.
            path = os.path.relpath(path, self.side.folder or ".")
        return Path(path).as_posix()

    def only_read_by_it(self, script: Observed, entry: Observed) -> list[str]:
        run, iteration = self.choice.run, self.choice.iteration
        packed = {os.path.abspath(run.folder.path / name) for name in (*iteration.files, *self.choice.statistics)}
        apart = (path for path in script.files if path not in packed and path not in entry.files)
        return [self._shown(path) for path in apart if not path.endswith(".py")]

    def _follow(self, program: Program, trace: Trace, offset: int) -> tuple[list[Numbers], bool]:
        """Returns its choices under other seeds, and whether its environment answered as before."""
        left, has_parted = list(trace.episodes), False
        choices: dict[tuple[int, int], Numbers] = {}
        first = len(self.starts[0][1].skipped)
        while left:
            orders = trace.of((trace.episodes[index] for index in left), first).to_follow(substitute=True)
            wanted = len(left)

            def has_followed(played: Played, watcher: _Watcher, wanted: int = wanted) -> bool:
                return len(played.trace.episodes_followed) == wanted

            played = self._start(program, orders | {"offset": offset, "moved": offset}, has_followed)
            choices |= {(left[at - first], step): one for (at, step), one in played.trace.followed.items()}
            has_parted |= any(one.what != "time limit" for one in played.trace.partings)
            if not played.trace.followed:
                raise failure_of(played, "Under other seeds, your evaluation", self.timeout, _MEND)
            begun = {at - first for at, _ in played.trace.followed}
            left = [index for at, index in enumerate(left) if at not in begun]
        return [choices.get(position, []) for position in trace.positions], not has_parted


def _choices_in(episode: TraceEpisode) -> int:
    return sum(step.role == "choice" for step in episode.steps)
