"""The referee and the players of matches in Kaggle's games. Each player lies where Kaggle would put it."""

from __future__ import annotations

import tempfile
from collections.abc import Set
from pathlib import Path

from packager.play.participant import Participant
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.targets.archive.platform_image import build_platform_image, files_in
from packager.targets.kaggle.arena import CONTESTED_SEATS, replace_in_code
from packager.targets.kaggle.loader_rules import MAIN
from packager.targets.kaggle.packages import HOME, missing_modules, platform_for


def referee(outcome: Outcome, settings: Settings, scratch: Path) -> Participant:
    game = str(settings.archive.game)
    image = build_platform_image(outcome, platform_for(settings, game, [], set()), settings, [], _below(scratch))
    orders = {"kind": "kaggle.matches", "contested": CONTESTED_SEATS.get(game, [])}
    return Participant(image.settings, image.build, orders)


def player(
    outcome: Outcome, settings: Settings, folder: Path, scratch: Path, added: Set[str] = frozenset()
) -> Participant:
    platform = platform_for(settings, None, [folder], added)
    image = build_platform_image(outcome, platform, settings, [folder], _below(scratch))

    def mended(exception: str) -> Participant | None:
        with_the_game = platform_for(settings, settings.archive.game, [], set())
        missing = missing_modules(with_the_game, exception, image.modules)
        return player(outcome, settings, folder, scratch, added | missing) if missing else None

    if image.engine.name == "local":
        replace_in_code(folder, f"{HOME}/agent", str(folder))
        return Participant(image.settings, image.build, _seat_at(str(folder / MAIN)), mended=mended)
    files = {f"agent/{name}": path for name, path in files_in([folder], folder).items()}
    return Participant(image.settings, image.build, _seat_at(f"{HOME}/agent/{MAIN}"), files, HOME, mended)


def _seat_at(path: str) -> dict[str, object]:
    return {"kind": "kaggle.seat", "path": path}


def _below(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch))
