"""What `init` was asked for."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.entry.project.training_side import TrainingSide, interpreter_path
from packager.entry.reference.evaluation_command import command_words
from packager.results.errors import UsageError
from packager.settings.values import is_function_name, modules
from packager.trainers.configuration import Configuration
from packager.trainers.model import Setup
from packager.trainers.runs.choose import Choice


@dataclass(frozen=True)
class EntryOptions:
    configuration_files: Sequence[Path] = ()
    bindings: Sequence[str] = ()
    python: str | None = None
    pins: str | None = None
    """The name of a known set of versions that a trainer has."""
    create_agent: str | None = None
    script: Path | None = None
    preset: Path | None = None
    environment: str | None = None
    challenge: str | None = None
    gpu: bool = False
    policy: str | None = None
    imports: Sequence[str] = ()
    includes: Sequence[Path] = ()
    stand_ins: Sequence[Path] = ()
    command: str | None = None
    frame_stack: int | None = None
    network: str | None = None
    lean: bool | None = None
    shrink: str | None = None
    function: str | None = None
    vendor: Sequence[str] = ()
    evaluate: str | None = None

    def training_side(self) -> TrainingSide:
        """What these flags, given in the current folder, say of training."""
        for flag, value in (
            ("--create-agent", self.create_agent),
            ("--policy", self.policy),
            ("--network", self.network),
            ("--function", self.function),
        ):
            if value and not is_function_name(value):
                raise UsageError(f"{flag} {value} is not understood.", "Write it as module:function.")
        try:
            modules(list(self.imports))
        except ValueError as error:
            raise UsageError(f"--import: {error}", "For a file or a folder, use --include.") from None
        if self.evaluate:
            command_words(self.evaluate)
        names_originals = self.evaluate or any(
            (self.configuration_files, self.policy, self.create_agent, self.environment, self.script, self.preset)
        )
        return TrainingSide(
            python=interpreter_path(self.python),
            folder=str(Path.cwd()) if names_originals else None,
            configuration_files=tuple(str(path.absolute()) for path in self.configuration_files),
            bindings=tuple(self.bindings),
            create_agent=self.create_agent,
            policy=self.policy,
            environment=self.environment,
            script=str(self.script.resolve()) if self.script else None,
            preset=str(self.preset.resolve()) if self.preset else None,
            imports=tuple(self.imports),
            evaluate=self.evaluate,
            includes=tuple(map(os.path.abspath, self.includes)),
            stand_ins=tuple(map(os.path.abspath, self.stand_ins)),
        )

    def completed_by(self, side: TrainingSide) -> EntryOptions:
        """With what an earlier `init` was told."""
        return replace(
            self,
            create_agent=side.create_agent,
            policy=side.policy,
            environment=side.environment,
            script=Path(side.script) if side.script else None,
            preset=Path(side.preset) if side.preset else None,
            imports=side.imports,
        )


@dataclass(frozen=True)
class EntryRequest:
    """What an entry is planned from."""

    choice: Choice
    configuration: Configuration
    options: EntryOptions

    @property
    def setup(self) -> Setup:
        configuration = self.configuration.statements if self.configuration.order else None
        options = self.options
        return Setup(self.choice, configuration, options.environment, bool(options.preset), options.gpu)

    @property
    def needs_library(self) -> bool:
        """Whether the entry is known to play by the trainer's library."""
        run = self.choice.run
        by_trainer = (
            self.configuration.order or self.options.preset or run.format.name in run.trainer.formats_with_policy
        )
        return run.trainer.always_pinned or (bool(by_trainer) and not self.options.policy)
