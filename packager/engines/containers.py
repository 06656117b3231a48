"""Creates unprivileged containers, and removes them on every route."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import socket
import tarfile
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import docker
import psutil
from docker.models.containers import Container
from docker.types import LogConfig

from packager.archives.writing import add_file, add_folder
from packager.engines.model import NOT_STARTED, Ending, Output, Running
from packager.images.connection import ENGINE_ERRORS
from packager.system.interrupts import uninterrupted

OWNER_LABEL = "rlsubmit.owner"
_CLOCK_SLACK_SECONDS = 2
"""Two readings of a process's start differ by rounding."""


def _started_at(process: psutil.Process) -> int:
    # Since boot, because a step of the wall clock shifts the absolute time.
    return round(process.create_time() - psutil.boot_time())


def _owner() -> str:
    """Names this process. Its start tells it from a later one with the same id."""
    return f"{socket.gethostname()}/{os.getpid()}/{_started_at(psutil.Process())}"


def _is_gone(owner: str) -> bool:
    """Whether the label names a process of this machine that no longer runs."""
    host, _, pid_and_start = owner.partition("/")
    if host != socket.gethostname():
        return False
    try:
        pid, started_at = map(int, pid_and_start.split("/"))
        process = psutil.Process(pid)
        is_another = abs(_started_at(process) - started_at) > _CLOCK_SLACK_SECONDS
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except (psutil.Error, ValueError):
        return True


def abandoned(client: docker.DockerClient) -> list[Container]:
    """Containers of an rlsubmit on this machine that was killed before it could remove them."""
    ours = client.containers.list(all=True, filters={"label": OWNER_LABEL}, ignore_removed=True)
    return [container for container in ours if _is_gone(container.labels[OWNER_LABEL])]


def remove(container: Container) -> None:
    with contextlib.suppress(*ENGINE_ERRORS):  # With the engine gone, the next run removes it.
        container.remove(force=True, v=True)


@contextlib.contextmanager
def created(client: docker.DockerClient, image: str, **options: Any) -> Iterator[Container]:
    container = None
    try:
        with uninterrupted():
            container = client.containers.create(
                image,
                labels={OWNER_LABEL: _owner()},
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                # We read the output as it comes. The engine's own log would grow without bound.
                log_config=LogConfig(type="none"),
                **options,
            )
        yield container
    finally:
        if container is not None:
            with uninterrupted():
                remove(container)


def start(container: Container, out: Output, err: Output) -> Running:
    frames: Any = container.attach(stream=True, demux=True)

    def pump() -> None:
        with contextlib.suppress(*ENGINE_ERRORS, OSError, ValueError):
            for standard, error in frames:
                if standard:
                    out(standard)
                if error:
                    err(error)

    @functools.cache
    def final_code() -> int:
        return int(container.wait(timeout=30)["StatusCode"])

    def exit_code(seconds: float) -> int | None:
        thread.join(seconds)
        return None if thread.is_alive() else final_code()

    def stop() -> Ending:
        if was_running := thread.is_alive():
            with contextlib.suppress(docker.errors.APIError):  # It may just have ended.
                container.kill()
        code = final_code()
        thread.join(5)
        container.reload()
        return Ending(code, bool(container.attrs["State"]["OOMKilled"]), was_running)

    thread = threading.Thread(target=pump, daemon=True)
    thread.start()
    container.start()
    return Running(exit_code, stop, str(container.id))


def try_to_start(container: Container, output: Output) -> Running:
    """An image without a shell, a command or its own user ends at once, with the engine's words as its output."""
    try:
        return start(container, output, output)
    except docker.errors.APIError as error:
        output(str(error.explanation).encode())
        return Running(lambda seconds: NOT_STARTED, lambda: Ending(NOT_STARTED, False, was_running=False))


def put_files(
    container: Container, folder: str, files: Mapping[str, Path | bytes], open_folders: Sequence[str] = ()
) -> None:
    """Copies files in through the API, which also reaches a remote engine. The image stays as it is.

    Names are below `folder`. Any user may write to the `open_folders`.
    """
    if not files:
        return
    with tempfile.TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name in open_folders:
                add_folder(tar, name.lstrip("/"), 0o777)
            for name, content in files.items():
                add_file(tar, name.lstrip("/"), content)
        archive.seek(0)
        container.put_archive(folder, archive)


def read_file(container: Container, path: str) -> bytes:
    """Empty for a file that is absent."""
    try:
        archive = io.BytesIO(b"".join(container.get_archive(path)[0]))
    except docker.errors.NotFound:
        return b""
    with tarfile.open(fileobj=archive) as tar:
        files = [tar.extractfile(member) for member in tar if member.isfile()]
        return b"".join(file.read() for file in files if file)
