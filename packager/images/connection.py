"""Finds the Docker engine, as the `docker` command would."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import docker
import docker.errors
import requests
import urllib3
from docker.context import ContextAPI
from docker.utils.utils import kwargs_from_env

from packager.results.errors import MachineError
from packager.text.secrets import without_passwords

ENGINE_ERRORS = (
    docker.errors.DockerException,
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    ConnectionError,
)
_PATIENCE_SECONDS = 600


def connect() -> docker.DockerClient:
    address = os.environ.get("DOCKER_HOST")
    try:
        options: dict[str, Any] = dict(kwargs_from_env())
        if not address:
            name = os.environ.get("DOCKER_CONTEXT")
            context = ContextAPI.get_context(name) if name else ContextAPI.get_current_context()
            if context is None:
                raise MachineError("The Docker context does not exist.", "Choose one with: docker context use NAME")
            address = context.Host
            options = {"base_url": address, "tls": context.TLSConfig or False}
        client = docker.DockerClient(timeout=10, use_ssh_client=str(address).startswith("ssh:"), **options)
        client.ping()
    except (*ENGINE_ERRORS, ValueError) as error:
        where = without_passwords(str(address)).replace("http+unix://", "unix://")
        if "Permission" in str(error):
            fix = 'Join the docker group (sudo usermod -aG docker "$USER") and log in again, or use --engine local.'
            raise MachineError(f"You may not use the Docker socket {where}.", fix) from None
        fix = "Start Docker, or set DOCKER_HOST. To test without an image, use --engine local."
        raise MachineError(f"No Docker engine answers at {where}.", fix) from None
    client.api.timeout = _PATIENCE_SECONDS
    return client


@contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        fix = "Mend that and run the command again. `rlsubmit doctor` shows what the engine has."
        raise MachineError(f"The Docker engine refused: {error.explanation}", fix) from None
    except ENGINE_ERRORS:
        raise MachineError("The Docker engine stopped answering.", "Start it and run the command again.") from None
