"""Runs the arena: the probe's program in which Kaggle's own runner starts an archive, in a game or by itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from packager.engines.job import Job
from packager.engines.probe import PROBE_FILE, write_probe
from packager.play.recording import Recording
from packager.play.refusals import usage_error
from packager.proof.diagnosis import last_exception
from packager.results.errors import MachineError, SubmissionError
from packager.results.figures import Replay
from packager.results.findings import Finding
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.targets.archive.platform_image import PlatformImage, build_platform_image, files_in
from packager.targets.kaggle.events import ArenaEvents, Game
from packager.targets.kaggle.packages import HOME, missing_modules, platform_for
from packager.text.phrases import count
from packager.text.sizes import GB, format_size

_MOST_SEATS = 4
_REFEREE_MEMORY = 2 * GB
CONTESTED_SEATS = {"hungry_geese": [4], "mab": [2]}
"""These games take other numbers too, which no competition has used."""


class PackagesAdded(Exception):
    """The image lacked packages that Kaggle has. It has them now, so whatever was played must be played again."""


class Arena:
    def __init__(
        self, outcome: Outcome, settings: Settings, folders: Sequence[Path], scratch: Path, *, has_game: bool = True
    ) -> None:
        """`folders` hold the unpacked archives, ours first. The limits of the settings are each seat's."""
        self.outcome, self.settings, self.folders, self.scratch = outcome, settings, folders, scratch
        self.game = settings.archive.game if has_game else None
        self.added: set[str] = set()
        self._reported = (list(outcome.steps), outcome.findings, outcome.not_checked)
        self.image = self._build()
        if self.image.engine.name == "local":  # There the archives cannot lie where Kaggle puts them.
            for folder in folders:
                replace_in_code(folder, HOME, str(self.image.build.tree))
        self.files = files_in(folders, scratch) | {PROBE_FILE: write_probe(scratch)}
        self.is_live = False

    def _build(self) -> PlatformImage:
        evaluation = self.settings.evaluation
        self.platform = platform_for(self.settings, self.game, self.folders, self.added)
        for_all_seats = {
            "evaluation.memory": evaluation.memory * _MOST_SEATS + _REFEREE_MEMORY,
            "evaluation.cpus": None if self._seats_act_at_once else evaluation.cpus,
            "evaluation.variables": {"PYTHONHASHSEED": "0", **evaluation.variables},
        }
        settings = self.settings.having(for_all_seats)
        return build_platform_image(self.outcome, self.platform, settings, self.folders, self.scratch)

    @property
    def _seats_act_at_once(self) -> bool:
        """Each is then held to whole cores of its own. A part of a core can only be given to the container."""
        return (self.settings.evaluation.cpus or 1) >= 1

    def play(
        self, plan: str, games: int, seed: int, replaced: Mapping[str, Path] | None = None, **more: object
    ) -> tuple[Recording, ArenaEvents]:
        archive = self.settings.archive
        orders = {
            **{name: getattr(archive, name) for name in ("game", "configuration", "opponent", "seats", "max_steps")},
            "contested": CONTESTED_SEATS.get(str(archive.game), []),
            "plan": plan,
            "games": games,
            "seed": seed,
            "memory": self.settings.evaluation.memory,
            "cpus": self.settings.evaluation.cpus,
            "at_once": self._seats_act_at_once,
            "replays": self.outcome.save_replay and ("failed" if plan == "more" else "all"),
        }
        return self._run("playing", orders | more, replaced or {}, {})

    def ask(
        self,
        purpose: str,
        orders: Mapping[str, object],
        replaced: Mapping[str, Path] | None = None,
        probe: Mapping[str, object] | None = None,
    ) -> tuple[Recording, ArenaEvents]:
        """`replaced` are files to put in the place of the archive's, and `probe` the orders that any run may have."""
        return self._run(purpose, {**orders, "memory": self.settings.evaluation.memory}, replaced or {}, probe or {})

    def add_missing_packages(self, exceptions: Sequence[str]) -> None:
        if new := missing_modules(self.platform, "\n".join(exceptions), self.added | self.image.modules):
            self.added |= new
            steps, self.outcome.findings, self.outcome.not_checked = self._reported
            self.outcome.steps = list(steps)
            self.image = self._build()
            raise PackagesAdded

    def _run(
        self, purpose: str, orders: Mapping[str, object], replaced: Mapping[str, Path], probe: Mapping[str, object]
    ) -> tuple[Recording, ArenaEvents]:
        replays: list[tuple[Game, dict[str, bytes]]] = []

        def on_game(game: Game, replay: dict[str, bytes]) -> None:
            replays.extend([(game, replay)] if replay else [])
            if self.is_live:
                played = f"{game.result} from seat {(game.position or 0) + 1} of {len(game.seats)}"
                self.outcome.say(
                    f"episode {len(events.games)}: return {game.reward:g} in {count(game.steps, 'step')}, {played}"
                )

        def tick() -> None:
            self.outcome.progress(f"smoke: {purpose}{events.so_far}")
            while replays:  # Here, and not in the thread that reads the events, so that a failure to write is seen.
                self._save_replay(*replays.pop(0))

        events, files = (
            ArenaEvents(on_game),
            {**self.files, **{f"agent/{name}": path for name, path in replaced.items()}},
        )
        job = Job(1, self.settings.evaluation.timeout, {"arena": orders, **probe}, files=files)
        recording = self.image.play(job, events, tick, ("python", PROBE_FILE, "kaggle.arena"))
        tick()
        self._require_ended_well(purpose, recording, events)
        return recording, events

    def _save_replay(self, game: Game, files: dict[str, bytes]) -> None:
        assert self.outcome.save_replay
        seat = "itself" if game.position is None else f"seat-{game.position + 1}-of"
        name = f"{self.game}-seed-{game.seed}-{seat}-{len(game.seats)}"
        paths = [str(self.outcome.save_replay(name + ending, content)) for ending, content in sorted(files.items())]
        game.replay = paths[0]
        number, result = (None, None) if game.position is None else (game.position + 1, game.result)
        status = game.first_to_fail.status if game.first_to_fail else "DONE"
        replay = Replay(game.seed, len(game.seats), number, status, result, paths)
        # A game that is played again, in an image with more packages, takes the place of the first.
        self.outcome.figures.replays = [
            *(one for one in self.outcome.figures.replays or () if one.files != paths),
            replay,
        ]

    def _require_ended_well(self, purpose: str, recording: Recording, events: ArenaEvents) -> None:
        evaluation = self.settings.evaluation
        if events.refusal:
            raise usage_error(events.refusal, str(self.game))
        if recording.timed_out:
            message = f"The agent was still {purpose}{events.so_far} after {evaluation.timeout:g} s."
            raise SubmissionError(
                Finding("timed-out", None, message, "Raise --timeout, or lower --episodes or --max-steps.")
            )
        if events.is_out_of_memory or recording.out_of_memory:
            message = f"A seat needed more than the cap of {format_size(evaluation.memory)}."
            raise SubmissionError(Finding("out-of-memory", None, message, "Make the agent use less memory."))
        if events.game_failure or not events.is_done:
            cause = events.game_failure or last_exception(recording.log.tail()) or recording.log.last_lines(8)
            message = f"The game {self.settings.archive.game} does not run here, so the agent was not judged.\n{cause}"
            fix = "Check any --configuration. A game that needs the network cannot be played. "
            fix += "If it lacks a package, name that with --package."
            raise MachineError(f"{message}\nIts log: {recording.log.path}", fix)


def described(game: Game) -> str:
    seats = len(game.seats)
    where = (
        f"Against itself in {count(seats, 'seat')}"
        if game.position is None
        else f"From seat {game.position + 1} of {seats}"
    )
    return f"{where}, with seed {game.seed}"


def replace_in_code(folder: Path, old: str, new: str) -> None:
    for path in filter(Path.is_file, folder.rglob("*.py")):
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
