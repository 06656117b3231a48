"""Builds the evaluation image from an exported commit.

AIcrowd builds with Docker's classic builder, so that is used wherever it works. BuildKit is used for a Dockerfile that
needs it, and on the containerd image store, where the classic builder ignores the platform.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import docker

from packager.images.connection import ENGINE_ERRORS
from packager.images.context import write_context, write_files
from packager.images.credentials import registry_header
from packager.images.recipe import Recipe
from packager.images.untrusted import vetted
from packager.images.wheels import base_with_wheels, rebased, wheels_for
from packager.repo.snapshot import Snapshot
from packager.results.errors import BuildFailed, MachineError, RlsubmitError
from packager.settings import Settings
from packager.system.log import Log
from packager.text.sizes import format_size

IMAGE_PREFIX = "rlsubmit/"
IMAGE_LABEL = "rlsubmit.image"
_NETWORK = r"Temporary failure (?:in name resolution|resolving)|Network is unreachable|dial tcp|network \w+ not found"
_USER_ID = "1001"


@dataclass(frozen=True)
class _Order:
    name: str
    recipe: Recipe
    context: IO[bytes]
    dockerfile: str
    settings: Settings
    log: Log
    progress: Callable[[str], None]
    started: float = field(default_factory=time.monotonic)

    def is_overdue(self) -> bool:
        """Says so in the log."""
        limit = self.settings.image.build_timeout
        if limit is None or time.monotonic() < self.started + limit:
            return False
        self.log.write(f"\nThe build was stopped after {limit:g} s.\n".encode())
        return True

    @property
    def arguments(self) -> dict[str, str]:
        """repo2docker passes the user's name and id to every Dockerfile."""
        user = self.settings.host.user
        arguments = {"NB_USER": user, "NB_UID": _USER_ID} if user and "NB_U" in self.recipe.dockerfile else {}
        if proxy := self.settings.image.build_proxy:
            arguments |= dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy)
        return arguments


def build_image(
    client: docker.DockerClient,
    snapshot: Snapshot,
    tree: Path,
    recipe: Recipe,
    name: str,
    settings: Settings,
    progress: Callable[[str], None],
) -> None:
    if settings.image.build_proxy:
        recipe = vetted(client, recipe, settings)
    if wheels := wheels_for(tree, recipe, settings):
        tag, dockerfile = base_with_wheels(recipe, wheels, settings.image.platform)
        base, files = f"{IMAGE_PREFIX}with-wheels:{tag}", [wheel.path for wheel in wheels]
        if not client.images.list(base):
            write = functools.partial(write_files, files, dockerfile)
            _build(client, write, tree, Recipe(None, dockerfile, recipe.python), base, settings, progress)
        recipe = rebased(recipe, base)
    _build(client, functools.partial(write_context, snapshot, tree, recipe), tree, recipe, name, settings, progress)


def _build(
    client: docker.DockerClient,
    write: Callable[[IO[bytes]], str],
    tree: Path,
    recipe: Recipe,
    name: str,
    settings: Settings,
    progress: Callable[[str], None],
) -> None:
    """`write` writes the build's context, and returns the Dockerfile's name in it."""
    program, folder = _buildkit_program(client, tree, recipe, settings)
    with Log("build") as log, tempfile.TemporaryFile(dir=tree.parent) as context:
        order = _Order(name, recipe, context, write(context), settings, log, progress)
        failed_step = _with_buildkit(program, order, folder) if program else _with_classic_builder(client, order)
    if failed_step is None:
        return
    client.ping()  # A build also ends when the engine does.
    raise _failure(failed_step, recipe, settings, log)


def _buildkit_program(
    client: docker.DockerClient, tree: Path, recipe: Recipe, settings: Settings
) -> tuple[str | None, Path | None]:
    """The `docker` program to build with, unless the classic builder does, and the folder if it takes no archive."""
    if settings.image.build_proxy:
        return None, None  # BuildKit cannot be kept to a container's network, or to a memory cap.
    program = _docker_with(b"buildx") if recipe.buildkit_syntax or _has_containerd_store(client) else None
    if program or not recipe.buildkit_syntax:
        return program, None
    # Before buildx, `docker` had a BuildKit client of its own. Newer engines take no archive from it.
    if not recipe.is_rebased and (program := _docker_with(b"--progress")):
        return program, tree
    raise MachineError("The Dockerfile needs BuildKit, and no docker program here has it.", "Install docker-buildx.")


def _failure(failed_step: str, recipe: Recipe, settings: Settings, log: Log) -> RlsubmitError:
    lines = log.last_lines(12)
    if settings.image.build_memory and "non-zero code: 137" in lines:
        lines += (
            f"\nIt was killed, most likely at the build's memory cap of {format_size(settings.image.build_memory)}."
        )
    if settings.image.build_proxy and recipe.buildkit_syntax:
        lines += f"\n`{recipe.buildkit_syntax}` needs BuildKit, and entries are built with the classic builder."
    cause = f"The build failed at {failed_step}\n{lines}"
    message = f"{cause}\nThe whole log: {log.path}"
    if "no space left on device" in lines.lower():
        return MachineError(message, "Free disk space on the engine's machine: rlsubmit clean")
    if re.search(_NETWORK, log.last_lines(40)) and not settings.image.build_proxy:
        return MachineError(message, "The build could not reach the network. Try --build-network host.")
    if re.search(r"exec format error|does not (provide|match) the specified platform", lines):
        platform = settings.image.platform
        fix = f"Install docker-buildx and emulation for {platform}, as Docker Desktop has, or give --platform."
        return MachineError(message, fix)
    fix = f"Mend that step in {recipe.source or 'the image settings'}, then run the command again."
    return BuildFailed(recipe.source, cause, fix, log.path, log.tail())


def unpacked_size(client: docker.DockerClient, name: str) -> int:
    """On the containerd store an image's own `Size` is that of its compressed layers."""
    if _has_containerd_store(client):
        with contextlib.suppress(docker.errors.NotFound):  # It was never unpacked.
            layers = client.images.get(name).history()
            return int(sum([layer["Size"] for layer in layers]))
    return int(client.images.get(name).attrs["Size"])


def _has_containerd_store(client: docker.DockerClient) -> bool:
    return "containerd.snapshotter" in str(client.info().get("DriverStatus"))


def _with_classic_builder(client: docker.DockerClient, order: _Order) -> str | None:
    """Returns the step that failed, if one did."""
    is_trusted, cap = not order.settings.image.build_proxy, order.settings.image.build_memory
    credentials = registry_header(order.recipe.dockerfile) if is_trusted else {}
    client.api._set_auth_headers = lambda headers: headers.update(credentials)  # type: ignore[attr-defined]
    step = "the start"
    try:
        for item in client.api.build(
            fileobj=order.context,
            custom_context=True,
            dockerfile=order.dockerfile,
            tag=order.name,
            labels={IMAGE_LABEL: "1"},
            buildargs=order.arguments,
            network_mode=order.settings.image.build_network,
            platform=order.settings.image.platform,
            container_limits={"memory": cap, "memswap": cap} if cap else None,
            use_config_proxy=is_trusted,  # The proxies in Docker's settings may hold a password.
            rm=True,
            forcerm=True,
            decode=True,
            timeout=order.settings.image.build_timeout,  # type: ignore[arg-type]
        ):
            text = item.get("stream") or item.get("error") or ""
            order.log.write(text.encode(errors="replace"))
            if "error" in item or order.is_overdue():
                return step
            if text.startswith("Step "):
                step = " ".join(text.split())[:160]
            if text.strip():
                order.progress(f"build: {step.partition(' : ')[0]}: {text.strip().splitlines()[-1].split(' : ')[-1]}")
            if text.startswith("Successfully tagged"):
                step = ""
    except docker.errors.APIError as error:  # A Dockerfile that does not parse.
        order.log.write(str(error.explanation).encode())
    except ENGINE_ERRORS:
        if not order.is_overdue():
            raise
    return step or None


def _buildkit_environment() -> dict[str, str]:
    return {**os.environ, "DOCKER_BUILDKIT": "1"}


def _docker_with(word: bytes) -> str | None:
    """A `docker` program whose help for `build` has this word. The SDK cannot speak BuildKit, nor can all of these."""
    for folder in os.get_exec_path():
        program = os.path.join(folder, "docker.exe" if os.name == "nt" else "docker")
        if os.path.isfile(program) and os.access(program, os.X_OK):
            usage = subprocess.run([program, "build", "--help"], env=_buildkit_environment(), capture_output=True)
            if usage.returncode == 0 and b"--progress" in usage.stdout and word in usage.stdout:
                return program
    return None


def _with_buildkit(program: str, order: _Order, folder: Path | None) -> str | None:
    """Builds from the folder, or else from the order's archive. Returns the step that failed, if one did."""
    command = [program, "build", "--progress=plain", f"--tag={order.name}", f"--label={IMAGE_LABEL}=1"]
    command += [f"--file={order.dockerfile}", f"--platform={order.settings.image.platform}"]
    command += [f"--build-arg={name}={value}" for name, value in order.arguments.items()]
    if order.settings.image.build_network:
        command.append(f"--network={order.settings.image.build_network}")
    step = "the start"
    with subprocess.Popen(
        [*command, str(folder or "-")],
        cwd=folder,
        env=_buildkit_environment(),
        stdin=order.context,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        output, alarm = process.stdout, threading.Timer(order.settings.image.build_timeout or 0, process.terminate)
        if order.settings.image.build_timeout:
            alarm.start()
        try:
            for line in iter(lambda: output.readline(2**16), b""):
                order.log.write(line)
                text = line.decode(errors="replace").strip()
                if match := re.match(r"(?:#\d+|>) (\[.*?\d+/\d+\] .*?):?$", text):
                    step = match[1][:160]
                    order.progress(f"build: {step}")
            process.wait()
        finally:
            alarm.cancel()
            process.terminate()
    if process.returncode and not order.is_overdue() and process.returncode < 0:
        raise MachineError("The docker program was killed before the build had finished.", "Run the command again.")
    return step if process.returncode else None
