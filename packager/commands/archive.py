"""`check FILE` and `smoke FILE`: an archive, whoever made it. Neither needs an entry or settings."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from packager.proof.trial import Training
from packager.proof.trying import TrialOptions
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.settings import Flags, Settings, read_value
from packager.targets.archive.checking import archive_target, check_archive, settings_for_file
from packager.targets.model import require_game
from packager.text.quoting import command


@dataclass(frozen=True)
class FileOptions:
    flags: Flags
    settings_file: Path | None = None
    game: str | None = None
    function: str | None = None
    command: str | None = None
    packages: list[str] | None = None
    image: str | None = None

    def settings_for(self, path: Path) -> Settings:
        given = {
            "--environment": ("archive.game", self.game),
            "--function": ("archive.function", self.function),
            "--command": ("evaluation.command", self.command),
            "--package": ("archive.packages", self.packages),
            "--image": ("image.base", self.image),
        }
        values = {key: read_value(key, value, flag) for flag, (key, value) in given.items() if value}
        return settings_for_file(path, self.settings_file, self.flags).having(values)


def check(outcome: Outcome, path: Path, options: FileOptions) -> None:
    settings = options.settings_for(path)
    listing = check_archive(outcome, path, settings, will_play=False)
    outcome.add(
        NotChecked("the weights, and that the agent plays", "check reads only the listing and the Python files")
    )
    outcome.headline = "Passed. Only `rlsubmit smoke` shows that the agent plays."
    needed = archive_target(settings).smoke_flags(listing, settings)
    if outcome.ok:
        outcome.next_command = command("rlsubmit", "smoke", path, "--profile", settings.profile, *needed)


def smoke(outcome: Outcome, path: Path, options: FileOptions, episode: Path | None) -> None:
    settings = options.settings_for(path)
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as scratch:
        trial = TrialOptions(scratch=Path(scratch), training=Training(), episode=episode)
        require_game(settings, outcome, trial)
        listing = check_archive(outcome, path, settings, will_play=True)
        if not outcome.has_errors:
            archive_target(settings).try_file(outcome, listing, settings, trial)
