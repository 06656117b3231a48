"""The referee and the players for `compare`, whose versions are the user's own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packager.contest.hall import OWN_GAMES
from packager.contest.plain_image import build_plain_image, packages_of_game
from packager.engines import open_engine
from packager.entry.project.model import MAX_FILE_BYTES
from packager.images.packages import installed_packages
from packager.images.recipe import SOURCES
from packager.play.participant import Participant
from packager.repo.folder import files_below, snapshot_of
from packager.results.errors import UsageError
from packager.results.outcome import Outcome
from packager.settings import SETTINGS_FILE, Settings, load_settings
from packager.settings.values import is_function_name
from packager.system.digests import digest_of
from packager.system.paths import LOADER_FILE, is_below, read_if_present
from packager.system.python_imports import gather, named_files
from packager.targets import is_a_platforms_game, target_of
from packager.text.sizes import GB

_REFEREE_MEMORY = 4 * GB
_KIND = {"kind": OWN_GAMES}


@dataclass(frozen=True)
class Version:
    name: str
    identity: str
    """The digest of its files, or the name of a built-in agent."""
    folder: Path | None
    """Our copy. None for a built-in agent."""


@dataclass(frozen=True)
class Stage:
    referee: Participant
    builders: Mapping[str, Callable[[], Participant]]
    """By each player's identity."""
    code: object
    """What tells this game from another of its name."""
    source: str = ""
    """Whose copy of the game is played, if that is not plain."""


def stage_for(outcome: Outcome, settings: Settings, versions: list[Version], scratch: Path) -> Stage:
    """`outcome` is told of the builds."""
    folders = {one.identity: one.folder for one in versions if one.folder}
    for_the_referee = settings.having({"evaluation.memory": _REFEREE_MEMORY, "evaluation.cpus": None})
    games = target_of(settings).games
    if not (games and is_a_platforms_game(str(settings.archive.game))):
        return _Zoo(outcome, settings, versions, scratch).stage(for_the_referee)
    for one in versions:
        if one.folder and not (one.folder / games.main).is_file():
            fix = f"Put it there, not in a folder. An entry gets one from: rlsubmit init --profile {settings.profile}"
            raise UsageError(f"{one.name} has no {games.main} at its root.", fix)
    builders = {
        key: functools.partial(games.player, outcome, settings, folder, scratch) for key, folder in folders.items()
    }
    return Stage(games.referee(outcome, for_the_referee, scratch), builders, None)


class _Zoo:
    """A game of PettingZoo's. Its referee runs in the image of the first entry, which has what the game needs."""

    def __init__(self, outcome: Outcome, settings: Settings, versions: list[Version], scratch: Path) -> None:
        self.outcome, self.settings, self.scratch = outcome, settings, scratch
        self.versions = [one for one in versions if one.folder]
        self.game = str(settings.archive.game)
        self.player = functools.cache(self._player)

    def stage(self, for_the_referee: Settings) -> Stage:
        builders = {one.identity: functools.partial(self.player, one) for one in self.versions}
        here, entries = self._code_in(Path()), [one for one in self.versions if _is_an_entry(one)]
        entry = next((one for one in entries if one.folder and self._code_in(one.folder)), next(iter(entries), None))
        if not (entry and entry.folder):
            plain = self._plain(for_the_referee)
            return Stage(
                Participant(for_the_referee, plain.build, _KIND, here), builders, (_digests(here), self._packages)
            )
        own, player = self._code_in(entry.folder), self.player(entry)
        limits = {"evaluation.memory": _REFEREE_MEMORY, "evaluation.cpus": None}
        packages = installed_packages(entry.folder)
        library = [line.text for line in (*packages.pinned, *packages.own) if line.library == "pettingzoo"]
        if _differs(here, own):
            referee = Participant(player.settings.having(limits), player.build, _KIND, here)
            return Stage(referee, builders, (_digests(here), library), "as this folder has it" if own else "")
        referee = Participant(player.settings.having(limits), player.build, {**_KIND, **player.orders})
        code = (_digests(own | _data_in(entry.folder)), library)
        return Stage(referee, builders, code, "" if here else f"as {entry.name} has it")

    def _code_in(self, folder: Path) -> dict[str, Path]:
        """The game's own modules and the data that they name, by the paths that they are imported from."""
        module = [self.game.partition(":")[0]] if is_function_name(self.game) else []
        paths = load_settings(read_if_present(folder / SETTINGS_FILE)).policy.paths
        files = gather(module, [folder, *(folder / path for path in paths)], whole_packages=True).files
        for place in set(files.values()):
            named = named_files(place, [path for path in files if files[path] == place])
            files |= {path: place for path in named if path.stat().st_size <= MAX_FILE_BYTES}
        return {path.relative_to(place).as_posix(): path for path, place in files.items()}

    @property
    def _packages(self) -> list[str]:
        return list(
            dict.fromkeys([*self.settings.archive.packages, "numpy", "pettingzoo", *packages_of_game(self.game)])
        )

    def _plain(self, settings: Settings) -> Participant:
        tree = self.scratch / "plain" / "referee"
        return Participant(settings, build_plain_image(settings, None, self._packages, tree, self.outcome.progress), {})

    def _player(self, version: Version) -> Participant:
        folder = version.folder
        assert folder
        if not _is_an_entry(version):
            files = {
                f"player/{path.relative_to(folder).as_posix()}": path for path in folder.rglob("*") if path.is_file()
            }
            return Participant(self.settings, self._plain(self.settings).build, {"homes": ["player"]}, files)
        own = load_settings(read_if_present(folder / SETTINGS_FILE))
        given = {"evaluation": self.settings.evaluation, "image": self.settings.image}
        settings = own.having(given).having({"evaluation.variables": own.evaluation.variables})
        engine = open_engine(settings)
        build = engine.build(snapshot_of(folder, version.identity), folder, self.outcome.progress)
        return Participant(settings, build, {"homes": [".", settings.submission.home]})


def _is_an_entry(version: Version) -> bool:
    """One with an image of its own."""
    folder = version.folder
    return bool(folder and (folder / LOADER_FILE).is_file() and any((folder / name).is_file() for name in SOURCES))


def _differs(here: Mapping[str, Path], in_the_entry: Mapping[str, Path]) -> bool:
    """A named file that the entry lacks may be for training alone."""
    needed = {name: path for name, path in here.items() if name in in_the_entry or name.endswith(".py")}
    return not set(_digests(needed)) <= set(_digests(in_the_entry))


def _data_in(entry: Path) -> dict[str, Path]:
    """All that its game might read by a name that it computes."""
    checkpoints = load_settings(read_if_present(entry / SETTINGS_FILE)).checkpoint.paths
    files = {path.relative_to(entry).as_posix(): path for path in files_below(entry) if path.suffix != ".py"}
    return {name: path for name, path in files.items() if not any(is_below(name, one) for one in checkpoints)}


def _digests(files: Mapping[str, Path]) -> list[tuple[str, str | None]]:
    return sorted((name, digest_of(path)) for name, path in files.items())
