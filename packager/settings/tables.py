"""One class for each table of `rlsubmit.toml`. A field that is made with `key` is a key of that table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packager.settings import values as read
from packager.text.sizes import GB

ENGINES = {"docker": "docker_engine:DockerEngine", "local": "local_engine:LocalEngine"}
"""Each engine's class. It is imported only when it is used, so that `check` does not pay for Docker's library."""


def key(reader: Callable[[object], object], default: object = None) -> Any:
    return field(default_factory=lambda: default, metadata={"reader": reader})


@dataclass(frozen=True)
class CheckpointTable:
    paths: tuple[str, ...] = key(read.paths, ())
    """Where the needed checkpoints are. Empty when the repository does not say."""


@dataclass(frozen=True)
class SubmissionTable:
    entrypoint: str = key(read.path, "run.sh")
    home: str = key(read.line, ".")
    remote: str | None = key(read.name)
    tag_prefix: str = key(read.name, "submission-")
    policy: str | None = key(read.function)
    """The entrant's own `load`, as `module:function`."""
    lean: bool = key(read.flag, False)
    shrink: str = key(read.one_of(["none", "float16", "int8", "int4", "fit"]), "none")
    allowed_secrets: tuple[str, ...] = key(read.paths, ())


@dataclass(frozen=True)
class PolicyTable:
    network: str | None = key(read.function)
    gin_files: tuple[str, ...] = key(read.paths, ())
    create_agent: str | None = key(read.function)
    imports: tuple[str, ...] = key(read.modules, ())
    paths: tuple[str, ...] = key(read.paths, ())
    folder: str | None = key(read.path)
    frame_stack: int | None = key(read.whole)
    actions: str | None = key(read.one_of(["greedy", "sampled"]))


@dataclass(frozen=True)
class LimitsTable:
    raw_file: int | None = key(read.limit)
    lfs_file: int | None = key(read.limit)
    submission: int | None = key(read.limit)
    raw_binary: int | None = key(read.limit)
    repository: int | None = key(read.limit)
    image: int | None = key(read.limit)
    lfs_threshold: int | None = key(read.limit)
    archive: int | None = key(read.limit)


@dataclass(frozen=True)
class ArchiveTable:
    game: str | None = key(read.name)
    competition: str | None = key(read.name)
    opponent: str | None = key(read.line)
    seats: int | None = key(read.whole)
    max_steps: int | None = key(read.whole)
    configuration: Mapping[str, str] = key(read.options, {})
    """The game's options, each as JSON or as plain text."""
    function: str | None = key(read.function)
    """What the organiser's program imports."""
    vendor: tuple[str, ...] = key(read.exact_versions, ())
    packages: tuple[str, ...] = key(read.requirements, ())
    """Those that the platform is said to have."""
    exclude: tuple[str, ...] = key(read.lines, ())


@dataclass(frozen=True)
class EvaluationTable:
    engine: str = key(read.one_of(["auto", *ENGINES]), "auto")
    command: tuple[str, ...] = key(read.words, ())
    """What the smoke test starts in place of the entry point, for a kit whose evaluator imports a class."""
    stand_ins: tuple[str, ...] = key(read.paths, ())
    memory: int = key(read.memory, 10 * GB)
    timeout: float = key(read.positive, 600)
    episodes: int = key(read.whole, 3)
    seed: int | None = key(read.seed)
    action_timeout: float | None = key(read.positive)
    min_return: float | None = key(read.number)
    cpus: float | None = key(read.positive)
    gpus: str | None = key(read.gpus)
    processes: int = key(read.whole, 4096)
    variables: Mapping[str, str] = key(read.table, {})


@dataclass(frozen=True)
class ImageTable:
    base: str | None = key(read.name)
    platform: str = key(read.name, "linux/amd64")
    build_network: str | None = key(read.name)
    build_timeout: float | None = key(read.positive)
    build_memory: int | None = key(read.memory)
    build_proxy: str | None = None
    """Set by `score` alone, for a stranger's build, which reaches the network only through this."""
    wheels: Path | None = None
    """Only a flag or a variable sets it, since a folder of this machine's has no place in a commit."""


@dataclass(frozen=True)
class ContestTable:
    environment: str | None = key(read.line)
    requirements: tuple[str, ...] = key(read.lines, ())
    include: tuple[str, ...] = key(read.paths, ())
    seeds: tuple[int, ...] = key(read.seeds, ())
    seats: int | None = key(read.whole)
    hosts: tuple[str, ...] = key(read.hosts, ())
    max_steps: int | None = key(read.whole)
    load_timeout: float = key(read.positive, 120)
    memory: int = key(read.memory, GB)
    """The referee's, as is the image."""
    image: str | None = key(read.name)
    challenge_id: str | None = key(read.line)


@dataclass(frozen=True)
class EnvironmentTable:
    command: tuple[str, ...] = key(read.words, ())
    image: str | None = key(read.name)
    variables: Mapping[str, str] = key(read.table, {})
    agent_port: int | None = key(read.whole)


@dataclass(frozen=True)
class TrainingTable:
    versions: Mapping[str, str] = key(read.table, {})


@dataclass(frozen=True)
class HostTable:
    """What is known of the competition or the host. Only a profile sets these."""

    target: str = "git-tag"
    user: str | None = None
    has_classic_builder: bool = False
    needs_aicrowd_json: bool = False
    challenge: str = "your-challenge-id"
    default_python: str = "3.7"
    packages: Mapping[str, str] = field(default_factory=dict)
    """The versions that an archive's platform is known to have, by module. Empty for one that is not known."""
