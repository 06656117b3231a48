"""`rlsubmit.toml`. A flag beats the environment, which beats the file, which beats the profile."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from packager.results.errors import UsageError
from packager.results.findings import FIXED_RULES, RULES
from packager.settings import values as read
from packager.settings.profiles import PROFILES
from packager.text.decoding import TextError, decode
from packager.text.phrases import suggestion
from packager.text.sizes import GB

SETTINGS_FILE = "rlsubmit.toml"
SETTINGS_VERSION = 1
DEFAULT_CHECKPOINT = "checkpoints"
ENGINES = {"docker": "docker_engine:DockerEngine", "local": "local_engine:LocalEngine"}
"""Each engine's class. It is imported only when it is used, so that `check` does not pay for Docker's library."""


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
    opponent: str | None


@dataclass(frozen=True)
class Settings:
    profile: str = "aicrowd"
    checkpoints: tuple[str, ...] = ()
    """Where the needed checkpoints are. Empty when the repository does not say."""
    entrypoint: str = "run.sh"
    home: str = "."
    remote: str | None = None
    tag_prefix: str = "submission-"
    policy: str | None = None
    """The entrant's own `load`, as `module:function`."""
    network: str | None = None
    lean: bool = False
    allowed_secrets: tuple[str, ...] = ()
    gin_files: tuple[str, ...] = ()
    create_agent: str | None = None
    imports: tuple[str, ...] = ()
    import_paths: tuple[str, ...] = ()
    training_folder: str | None = None
    frame_stack: int | None = None
    actions: str | None = None
    max_raw_file: int | None = None
    max_lfs_file: int | None = None
    max_raw_binary: int | None = None
    max_submission: int | None = None
    max_repository: int | None = None
    max_image: int | None = None
    lfs_threshold: int | None = None
    max_archive: int | None = None

    game: str | None = None
    competition: str | None = None
    opponent: str | None = None
    imported_function: str | None = None
    """What a Codabench organiser's program imports."""
    vendored: tuple[str, ...] = ()
    present_packages: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    contest_environment: str | None = None
    contest_requirements: tuple[str, ...] = ()
    contest_files: tuple[str, ...] = ()
    contest_seeds: tuple[int, ...] = ()
    contest_hosts: tuple[str, ...] = ()
    max_steps: int | None = None
    load_timeout: float = 120
    referee_memory: int = GB
    referee_image: str | None = None
    required_challenge: str | None = None

    engine: str = "auto"
    command: tuple[str, ...] = ()
    """What the smoke test starts in place of the entry point, for a kit whose evaluator imports a class."""
    stand_ins: tuple[str, ...] = ()
    memory: int = 10 * GB
    timeout: float = 600
    episodes: int = 3
    seed: int | None = None
    action_timeout: float | None = None
    min_return: float | None = None
    cpus: float | None = None
    gpus: str | None = None
    processes: int = 4096
    variables: Mapping[str, str] = field(default_factory=dict)
    base_image: str | None = None
    platform: str = "linux/amd64"
    build_network: str | None = None
    build_timeout: float | None = None
    build_memory: int | None = None
    build_proxy: str | None = None
    """Set by `score` alone, for a stranger's build, which reaches the network only through this."""
    wheels: Path | None = None
    environment_command: tuple[str, ...] = ()
    environment_image: str | None = None
    environment_variables: Mapping[str, str] = field(default_factory=dict)
    environment_port: int | None = None
    training_versions: Mapping[str, str] = field(default_factory=dict)
    rules: Mapping[str, str] = field(default_factory=dict)
    # Only a profile sets these.
    target: str = "git-tag"
    user: str | None = None
    has_classic_builder: bool = False
    needs_aicrowd_json: bool = False
    challenge: str = "your-challenge-id"
    default_python: str = "3.7"
    platform_packages: Mapping[str, str] = field(default_factory=dict)
    """The versions that an archive's platform is known to have, by module. Empty for one that is not known."""

    @property
    def is_archive(self) -> bool:
        return self.target != Settings.target

    @property
    def has_environment(self) -> bool:
        return bool(self.environment_command or self.environment_image)

    @property
    def plays_elsewhere(self) -> bool:
        """Whether the smoke test's environment is known not to be training's."""
        return self.has_environment or bool(self.stand_ins)

    @property
    def script(self) -> str:
        """The file that the smoke test starts, as far as the settings tell."""
        scripts = (word.removeprefix("./") for word in self.command if word.endswith((".py", ".sh")))
        return next(scripts, self.entrypoint)


# The file's key: the field that it sets, and its reader.
KEYS: dict[str, tuple[str, Callable[[object], object]]] = {
    "profile": ("profile", read.one_of(*PROFILES)),
    "checkpoint.paths": ("checkpoints", read.paths),
    "submission.entrypoint": ("entrypoint", read.path),
    "submission.home": ("home", read.line),
    "submission.remote": ("remote", read.name),
    "submission.tag_prefix": ("tag_prefix", read.name),
    "submission.policy": ("policy", read.function),
    "submission.lean": ("lean", read.flag),
    "submission.allowed_secrets": ("allowed_secrets", read.paths),
    "policy.network": ("network", read.function),
    "policy.gin_files": ("gin_files", read.paths),
    "policy.create_agent": ("create_agent", read.function),
    "policy.imports": ("imports", read.modules),
    "policy.paths": ("import_paths", read.paths),
    "policy.folder": ("training_folder", read.path),
    "policy.frame_stack": ("frame_stack", read.whole),
    "policy.actions": ("actions", read.one_of("greedy", "sampled")),
    "limits.raw_file": ("max_raw_file", read.limit),
    "limits.lfs_file": ("max_lfs_file", read.limit),
    "limits.submission": ("max_submission", read.limit),
    "limits.raw_binary": ("max_raw_binary", read.limit),
    "limits.repository": ("max_repository", read.limit),
    "limits.image": ("max_image", read.limit),
    "limits.lfs_threshold": ("lfs_threshold", read.limit),
    "limits.archive": ("max_archive", read.limit),
    "archive.game": ("game", read.name),
    "archive.competition": ("competition", read.name),
    "archive.opponent": ("opponent", read.line),
    "archive.function": ("imported_function", read.function),
    "archive.vendor": ("vendored", read.exact_versions),
    "archive.packages": ("present_packages", read.requirements),
    "archive.exclude": ("excluded", read.lines),
    "evaluation.engine": ("engine", read.one_of("auto", *ENGINES)),
    "evaluation.command": ("command", read.words),
    "evaluation.stand_ins": ("stand_ins", read.paths),
    "evaluation.memory": ("memory", read.memory),
    "evaluation.timeout": ("timeout", read.positive),
    "evaluation.episodes": ("episodes", read.whole),
    "evaluation.seed": ("seed", read.seed),
    "evaluation.action_timeout": ("action_timeout", read.positive),
    "evaluation.min_return": ("min_return", read.number),
    "evaluation.cpus": ("cpus", read.positive),
    "evaluation.gpus": ("gpus", read.gpus),
    "evaluation.processes": ("processes", read.whole),
    "evaluation.variables": ("variables", read.table),
    "image.base": ("base_image", read.name),
    "image.platform": ("platform", read.name),
    "image.build_network": ("build_network", read.name),
    "image.build_timeout": ("build_timeout", read.positive),
    "image.build_memory": ("build_memory", read.memory),
    "contest.environment": ("contest_environment", read.line),
    "contest.requirements": ("contest_requirements", read.lines),
    "contest.include": ("contest_files", read.paths),
    "contest.seeds": ("contest_seeds", read.seeds),
    "contest.hosts": ("contest_hosts", read.hosts),
    "contest.max_steps": ("max_steps", read.whole),
    "contest.load_timeout": ("load_timeout", read.positive),
    "contest.memory": ("referee_memory", read.memory),
    "contest.image": ("referee_image", read.name),
    "contest.challenge_id": ("required_challenge", read.line),
    "environment.command": ("environment_command", read.words),
    "environment.image": ("environment_image", read.name),
    "environment.variables": ("environment_variables", read.table),
    "environment.agent_port": ("environment_port", read.whole),
    "training.versions": ("training_versions", read.table),
}
_SECTIONS = {key.split(".")[0] for key in KEYS if "." in key} | {"rules"}
# A folder of this machine's has no place in a commit, so it has no key.
_READERS = {**dict(KEYS.values()), "wheels": read.folder}


def stored_values(data: bytes | None) -> dict[str, Any]:
    """What a settings file itself says, by the names of `Settings`."""
    return {} if data is None else _parse(data)


def load_settings(data: bytes | None, flags: Flags | None = None) -> Settings:
    """Combine a settings file's bytes, if there is one, with the environment and the flags."""
    values = stored_values(data)
    for name in Flags.__annotations__:
        variable = f"RLSUBMIT_{name.upper()}"
        origin, value = f"--{name.replace('_', '-')}", (flags or {}).get(name)
        if value is None:
            origin, value = variable, os.environ.get(variable) or None
        if value is not None:
            values[name] = _read(_READERS[name], value, origin)
    profile = PROFILES[values.get("profile", Settings.profile)]
    for name in ("variables", "environment_variables"):
        values[name] = {**profile.get(name, {}), **values.get(name, {})}
    return Settings(**{**profile, **values})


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


def _parse(data: bytes) -> dict[str, Any]:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        text = decode(data)
        document = tomlkit.parse(text).unwrap()
    except (TextError, TOMLKitError, RecursionError) as error:
        fix = 'Correct it and save it as UTF-8. Text and sizes go in straight quotes: memory = "10GB"'
        raise UsageError(f"{SETTINGS_FILE} cannot be read: {error}", fix) from None

    version = document.pop("version", SETTINGS_VERSION)
    if _read(read.whole, version, _place(text, "version")) != SETTINGS_VERSION:
        raise UsageError(
            f"{SETTINGS_FILE} has format version {version}, and this rlsubmit reads up to {SETTINGS_VERSION}.",
            "Upgrade rlsubmit.",
        )
    values: dict[str, Any] = {"rules": {}}
    for key, value in _flatten(document):
        place = _place(text, key)
        if key.startswith("rules."):
            rule = key.removeprefix("rules.")
            if rule not in RULES:
                raise UsageError(f"{place}: there is no such rule.", suggestion(rule, RULES))
            if rule in FIXED_RULES:
                raise UsageError(f"{place}: this rule is always an error.", "Remove the line.")
            values["rules"][rule] = _read(read.one_of("off", "warning", "error"), value, place)
        elif key in KEYS:
            name, reader = KEYS[key]
            values[name] = _read(reader, value, place)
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


def _place(text: str, key: str) -> str:
    """`rlsubmit.toml, line 4: evaluation.memory`. The TOML library keeps no positions."""
    section, _, name = key.rpartition(".")
    header = re.search(rf"^[ \t]*\[[ \t]*{re.escape(section)}[ \t]*[].]", text, re.MULTILINE)
    pattern = re.compile(rf"^[^#\n]*?(?<![\w-]){re.escape(name)}[\"']?[ \t]*[=\].]", re.MULTILINE)
    match = pattern.search(text, header.start() if header else 0)
    line = f", line {text.count(chr(10), 0, match.start()) + 1}" if match else ""
    return f"{SETTINGS_FILE}{line}: {key}"
