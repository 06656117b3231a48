"""`doctor`: what this machine has and lacks, and how to get it."""

from __future__ import annotations

import os
import re
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packager.engines.docker_engine import limits_not_enforced
from packager.images.connection import connect, engine_errors
from packager.repo.candidate import SET_IDENTITY, has_identity
from packager.repo.git import Repository, at, find_repository
from packager.repo.lfs_setup import INSTALL_LFS
from packager.results.errors import MachineError, UsageError
from packager.results.figures import (
    MachineCheck,
)
from packager.results.outcome import Outcome
from packager.settings import SETTINGS_FILE, Settings, load_settings
from packager.system import protection
from packager.system.paths import read_if_present
from packager.text.sizes import GB, format_size

_ROOM_FOR_AN_IMAGE = 8 * GB


def doctor(outcome: Outcome, path: Path, *, accept_risk: bool = False) -> None:
    if accept_risk:
        protection.allow_unprotected()
    try:
        repository = find_repository(path)
    except (UsageError, MachineError):
        repository = at(Path.cwd())
    settings = load_settings(read_if_present(repository.root / SETTINGS_FILE))
    readings = [*_git(repository), *_engine(settings), _protection()]
    readings += [
        _disk("disk, repository", repository.root, GB),
        _disk("disk, temporary", Path(tempfile.gettempdir()), GB),
    ]
    outcome.figures.checks = readings
    outcome.table = [("check", "state", "detail"), *((r.name, r.state, r.detail) for r in readings)]
    outcome.notes += [f"{reading.name}: {reading.fix}" for reading in readings if reading.state == "warning"]
    outcome.headline = "This machine can pack a submission."
    if missing := [reading for reading in readings if reading.state == "missing"]:
        raise MachineError(
            f"This machine lacks {', '.join(r.name for r in missing)}.", " ".join(r.fix for r in missing)
        )


def judge_git(version_line: str, platform: str) -> Iterator[MachineCheck]:
    version = tuple(map(int, re.findall(r"\d+", version_line)[:2]))
    yield MachineCheck("git", "ok" if version >= (2, 31) else "missing", version_line, "Install git 2.31 or newer.")
    if (platform == "win32" or "windows" in version_line) and version < (2, 34):
        fix = "Install Git for Windows 2.34 or newer."
        yield MachineCheck("files over 4 GiB", "warning", "this git cuts them short on checkout", fix)
    else:
        yield MachineCheck("files over 4 GiB", "ok", "only Git for Windows before 2.34 cuts them short")


def _git(repository: Repository) -> Iterator[MachineCheck]:
    try:
        yield from judge_git(repository.text("--version"), sys.platform)
    except MachineError as error:
        yield MachineCheck("git", "missing", "not installed", error.fix)
        return
    if not has_identity(repository):
        yield MachineCheck("git identity", "warning", "not set, so pack cannot commit", SET_IDENTITY)
    lfs = repository.maybe("lfs", "version")
    yield MachineCheck("git-lfs", "ok" if lfs else "missing", (lfs or "not installed").split(" (")[0], INSTALL_LFS)
    config = repository.config()
    if "git-lfs" in config.get("filter.lfs.process", "") + config.get("filter.lfs.clean", ""):
        yield MachineCheck("LFS filters", "ok", "configured")
    else:
        yield MachineCheck(
            "LFS filters", "warning", "not configured, so `git add` commits raw files", "git lfs install"
        )


def _engine(settings: Settings) -> Iterator[MachineCheck]:
    try:
        with engine_errors():
            info = connect().info()
    except MachineError as error:
        yield MachineCheck("Docker engine", "warning", error.message, error.fix)
        return
    yield MachineCheck(
        "Docker engine",
        "ok",
        f"{info['ServerVersion']}, {info['Architecture']}, cgroup v{info.get('CgroupVersion', '?')}",
    )
    if gaps := limits_not_enforced(info, settings):
        fix = "Give the engine more memory, and turn on its memory and swap accounting."
        yield MachineCheck("engine memory", "warning", "; ".join(gap.why for gap in gaps), fix)
    else:
        yield MachineCheck(
            "engine memory",
            "ok",
            f"{format_size(info['MemTotal'])}, for a cap of {format_size(settings.evaluation.memory)}",
        )
    if info.get("Name") == socket.gethostname() and os.access(info["DockerRootDir"], os.F_OK):
        yield _disk("disk, engine", Path(info["DockerRootDir"]), _ROOM_FOR_AN_IMAGE)


def _protection() -> MachineCheck:
    name = "protection of your files"
    if found := protection.available_protection():
        return MachineCheck(name, "ok", f"{found.name}: when rlsubmit runs your code, {found.effect}")
    if protection.is_unprotected_allowed():
        fix = f"To take that back, delete {protection.consent_file()}"
        return MachineCheck(name, "warning", "none, and you have allowed your code to run without", fix)
    fix = "Code that saves when it is imported could overwrite your checkpoint. "
    fix += f"To accept that risk: {protection.ALLOW_UNPROTECTED}"
    return MachineCheck(name, "warning", "none, so --python and the local engine are refused", fix)


def _disk(name: str, path: Path, wanted: int) -> MachineCheck:
    free = shutil.disk_usage(path).free
    fix = f"Free at least {format_size(wanted)}. `rlsubmit clean` removes old images."
    return MachineCheck(name, "ok" if free >= wanted else "warning", f"{format_size(free)} free in {path}", fix)
