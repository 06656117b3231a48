"""Runs a `Program` in a container."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import docker
from docker.types import Mount

from packager.engines import containers
from packager.engines.model import Program, Running
from packager.engines.probe import PROBE_FILE, probe_zip
from packager.images.connection import engine_errors

_FOLDER, _SEAT = "/.rlsubmit", "/.rlsubmit-seat"
_PYTHON = 'exec "$(command -v python || command -v python3 || echo python)" "$@"'


@contextlib.contextmanager
def started(
    client: docker.DockerClient, program: Program, seat: str | None, variables: Mapping[str, str], limits: Any
) -> Iterator[Running]:
    image = program.build.location
    with engine_errors():
        start_up = client.images.get(image).attrs["Config"].get("Entrypoint") or []
        with containers.created(
            client,
            image,
            entrypoint=[*start_up, "/bin/sh", "-c", _PYTHON, "sh"],
            command=[f"{_FOLDER}/{PROBE_FILE}", *program.arguments],
            environment={"PYTHONUNBUFFERED": "1", **variables, "RLSUBMIT_SEAT": _SEAT},
            mounts=[Mount(_SEAT, seat, read_only=bool(seat), no_copy=bool(seat))],
            working_dir=(program.home or _FOLDER) if program.files else None,
            healthcheck={"test": ["NONE"]},
            **limits | {"network_mode": program.network},
        ) as container:
            files: dict[str, Path | bytes] = {
                f"{program.home or _FOLDER}/{name}": one for name, one in program.files.items()
            }
            files |= {f"{_FOLDER}/{name}": one for name, one in {PROBE_FILE: probe_zip(), **program.given}.items()}
            containers.put_files(container, "/", files, [_FOLDER] if seat else [_FOLDER, _SEAT])  # A volume is root's.
            volume = next(mount["Name"] for mount in container.attrs["Mounts"] if mount["Destination"] == _SEAT)

            def give(name: str, content: bytes) -> None:
                containers.put_files(container, _FOLDER, {name: content})

            yield replace(containers.try_to_start(container, program.output), seat=volume, give=give)
