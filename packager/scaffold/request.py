"""What `init` was asked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.checkpoint.choose import Choice
from packager.project.gin import Configuration
from packager.project.training_side import TrainingSide, interpreter_path
from packager.results.errors import UsageError
from packager.settings.values import is_function_name


@dataclass(frozen=True)
class EntryOptions:
    gin_files: Sequence[Path] = ()
    gin_bindings: Sequence[str] = ()
    python: str | None = None
    pins: str | None = None
    """The name of a known set of versions, such as `dopamine-4.0.9`."""
    create_agent: str | None = None
    script: Path | None = None
    preset: Path | None = None
    environment: str | None = None
    challenge: str | None = None
    gpu: bool = False
    policy: str | None = None

    def training_side(self) -> TrainingSide:
        """What these flags, given in the current folder, say of training."""
        for flag, value in (("--create-agent", self.create_agent), ("--policy", self.policy)):
            if value and not is_function_name(value):
                raise UsageError(f"{flag} {value} is not understood.", "Write it as module:function.")
        names_originals = self.gin_files or self.policy or self.create_agent or self.environment
        return TrainingSide(
            python=interpreter_path(self.python),
            folder=str(Path.cwd()) if names_originals else None,
            gin_files=tuple(str(path.absolute()) for path in self.gin_files),
            gin_bindings=tuple(self.gin_bindings),
            create_agent=self.create_agent,
            policy=self.policy,
            environment=self.environment,
        )


@dataclass(frozen=True)
class EntryRequest:
    """What a trainer writes its script from."""

    choice: Choice
    gin: Configuration
    options: EntryOptions
