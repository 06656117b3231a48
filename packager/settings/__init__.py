"""`rlsubmit.toml`. A flag beats the environment, which beats the file, which beats the profile."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, TypedDict

from packager.results.errors import UsageError
from packager.results.findings import FIXED_RULES, RULES
from packager.settings import tables
from packager.settings import values as read
from packager.settings.profiles import PROFILES
from packager.text.decoding import TextError, decode
from packager.text.phrases import suggestion

SETTINGS_FILE = "rlsubmit.toml"
SETTINGS_VERSION = 1
DEFAULT_CHECKPOINT = "checkpoints"


class Flags(TypedDict, total=False):
    """The settings that are also flags, as they were typed. None means that the flag was not given.

    Each is a variable too: RLSUBMIT_ and the name in capitals.
    """

    profile: str | None
    remote: str | None
    engine: str | None
    memory: str | None
    timeout: str | None
    episodes: str | None
    seed: str | None
    min_return: str | None
    cpus: str | None
    gpus: str | None
    platform: str | None
    build_network: str | None
    wheels: str | None
    lean: bool | None
    shrink: str | None
    opponent: str | None
    seats: str | None
    max_steps: str | None
    configuration: Sequence[str] | None


@dataclass(frozen=True)
class Settings:
    profile: str = "aicrowd"
    checkpoint: tables.CheckpointTable = field(default_factory=tables.CheckpointTable)
    submission: tables.SubmissionTable = field(default_factory=tables.SubmissionTable)
    policy: tables.PolicyTable = field(default_factory=tables.PolicyTable)
    limits: tables.LimitsTable = field(default_factory=tables.LimitsTable)
    archive: tables.ArchiveTable = field(default_factory=tables.ArchiveTable)
    evaluation: tables.EvaluationTable = field(default_factory=tables.EvaluationTable)
    image: tables.ImageTable = field(default_factory=tables.ImageTable)
    contest: tables.ContestTable = field(default_factory=tables.ContestTable)
    environment: tables.EnvironmentTable = field(default_factory=tables.EnvironmentTable)
    training: tables.TrainingTable = field(default_factory=tables.TrainingTable)
    host: tables.HostTable = field(default_factory=tables.HostTable)
    rules: Mapping[str, str] = field(default_factory=dict)

    def values(self) -> dict[str, Any]:
        """Every value, by a key such as `evaluation.memory`."""
        values: dict[str, Any] = {}
        for name, table in vars(self).items():
            inner = vars(table) if is_dataclass(table) else {"": table}
            values |= {f"{name}.{key}".rstrip("."): value for key, value in inner.items()}
        return values

    def having(self, values: Mapping[str, Any]) -> Settings:
        """These settings with other values for some keys."""
        changed = dict(vars(self))
        for key, value in values.items():
            table, _, name = key.partition(".")
            changed[table] = replace(changed[table], **{name: value}) if name else value
        return Settings(**changed)

    @property
    def is_archive(self) -> bool:
        return self.host.target != tables.HostTable.target

    @property
    def has_environment(self) -> bool:
        return bool(self.environment.command or self.environment.image)

    @property
    def plays_elsewhere(self) -> bool:
        """Whether the smoke test's environment is known not to be training's."""
        return self.has_environment or bool(self.evaluation.stand_ins)

    @property
    def script(self) -> str:
        """The file that the smoke test starts, as far as the settings tell."""
        scripts = (word.removeprefix("./") for word in self.evaluation.command if word.endswith((".py", ".sh")))
        return next(scripts, self.submission.entrypoint)


KEYS: dict[str, Callable[[object], object]] = {"profile": read.one_of(PROFILES)} | {
    f"{name}.{one.name}": one.metadata["reader"]
    for name, table in vars(Settings()).items()
    if is_dataclass(table)
    for one in fields(table)
    if one.metadata
}
"""The keys of the file, each with its reader."""
_SECTIONS = {key.split(".")[0] for key in KEYS if "." in key} | {"rules"}
_READERS = {**KEYS, "image.wheels": read.folder}
_TABLES_OF_FLAGS = {
    **dict.fromkeys(("remote", "lean", "shrink"), "submission."),
    **dict.fromkeys(("platform", "build_network", "wheels"), "image."),
    **dict.fromkeys(("opponent", "seats", "max_steps", "configuration"), "archive."),
    "profile": "",
}
"""Any other flag is a key of `evaluation`."""


def stored_values(data: bytes | None, file: str = SETTINGS_FILE) -> dict[str, Any]:
    """What a settings file itself says, by key."""
    return {} if data is None else _parse(data, file)


def load_settings(data: bytes | None, flags: Flags | None = None, file: str = SETTINGS_FILE) -> Settings:
    """Combines a settings file's bytes, if there are any, with the environment and the flags. Errors name `file`."""
    values = stored_values(data, file)
    for name in Flags.__annotations__:
        key, variable = _TABLES_OF_FLAGS.get(name, "evaluation.") + name, f"RLSUBMIT_{name.upper()}"
        origin, value = f"--{name.replace('_', '-')}", (flags or {}).get(name)
        if value in (None, (), []):
            origin, value = variable, os.environ.get(variable) or None
        if value is not None:
            given = read_value(key, value, origin)
            values[key] = values.get(key, {}) | given if isinstance(given, dict) else given
    profile = PROFILES[values.get("profile", Settings.profile)]
    for key in ("evaluation.variables", "environment.variables"):
        values[key] = {**profile.get(key, {}), **values.get(key, {})}
    return Settings().having(profile | values)


def read_value(key: str, value: object, origin: str) -> Any:
    """Reads a value as the file's `key` would be read. `origin` says where it was typed, such as a flag."""
    return _read(_READERS[key], value, origin)


def with_values(data: bytes | None, values: Mapping[str, object]) -> bytes:
    """A settings file with other values for keys such as `checkpoint.paths`, and with its comments kept."""
    import tomlkit

    document = tomlkit.parse(f"version = {SETTINGS_VERSION}\n" if data is None else decode(data))
    for key, value in values.items():
        section, _, name = key.partition(".")
        document.setdefault(section, {})[name] = value
    return tomlkit.dumps(document).encode()


def with_checkpoints(data: bytes | None, paths: tuple[str, ...]) -> bytes:
    return with_values(data, {"checkpoint.paths": list(paths)})


def _read(reader: Callable[[object], object], value: object, origin: str) -> object:
    try:
        return reader(value)
    except ValueError as error:
        raise UsageError(f"{origin}: {error}", "Correct that value.") from None


def _parse(data: bytes, file: str) -> dict[str, Any]:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        text = decode(data)
        document = tomlkit.parse(text).unwrap()
    except (TextError, TOMLKitError, RecursionError) as error:
        fix = 'Correct it and save it as UTF-8. Text and sizes go in straight quotes: memory = "10GB"'
        raise UsageError(f"{file} cannot be read: {error}", fix) from None

    version = document.pop("version", SETTINGS_VERSION)
    if _read(read.whole, version, _place(file, text, "version")) != SETTINGS_VERSION:
        raise UsageError(
            f"{file} has format version {version}, and this rlsubmit reads up to {SETTINGS_VERSION}.",
            "Upgrade rlsubmit.",
        )
    values: dict[str, Any] = {"rules": {}}
    for key, value in _flatten(document):
        place = _place(file, text, key)
        if key.startswith("rules."):
            rule = key.removeprefix("rules.")
            if rule not in RULES:
                raise UsageError(f"{place}: there is no such rule.", suggestion(rule, RULES))
            if rule in FIXED_RULES:
                raise UsageError(f"{place}: this rule is always an error.", "Remove the line.")
            values["rules"][rule] = _read(read.one_of(["off", "warning", "error"]), value, place)
        elif key in KEYS:
            values[key] = read_value(key, value, place)
        else:
            elsewhere = [known for known in KEYS if known.rpartition(".")[2] == key.rpartition(".")[2]]
            hint = suggestion(elsewhere[0] if elsewhere else key, [*KEYS, *_SECTIONS, "version"])
            raise UsageError(f"{place}: there is no such setting.", hint)
    return values


def _flatten(document: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for key, value in document.items():
        if key in _SECTIONS and isinstance(value, dict):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield key, value


def _place(file: str, text: str, key: str) -> str:
    """`rlsubmit.toml, line 4: evaluation.memory`. The TOML library keeps no positions."""
    section, _, name = key.rpartition(".")
    header = re.search(rf"^[ \t]*\[[ \t]*{re.escape(section)}[ \t]*[].]", text, re.MULTILINE)
    pattern = re.compile(rf"^[^#\n]*?(?<![\w-]){re.escape(name)}[\"']?[ \t]*[=\].]", re.MULTILINE)
    match = pattern.search(text, header.start() if header else 0)
    line = f", line {text.count(chr(10), 0, match.start()) + 1}" if match else ""
    return f"{file}{line}: {key}"
