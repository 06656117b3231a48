"""Asks an LFS server for objects through the batch API, which downloads nothing."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import requests

from packager.repo.git import Repository
from packager.repo.pointer import Pointer
from packager.results.errors import MachineError
from packager.text.secrets import without_passwords

_BATCH = 100
_LFS_JSON = "application/vnd.git-lfs+json"
_ABSENT = (404, 410)
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Endpoint:
    address: str
    headers: Mapping[str, str] = field(default_factory=dict)
    login_for: str | None = None
    """The URL to ask git's credential helpers about, if the server wants a login."""


def http_endpoint(remote_url: str, redirected_to: str | None) -> Endpoint:
    address = redirected_to or remote_url.rstrip("/").removesuffix(".git") + ".git/info/lfs"
    is_same_host = urlsplit(remote_url).netloc == urlsplit(address).netloc
    return Endpoint(address, login_for=remote_url if is_same_host else address)


def ssh_endpoint(url: str, config: Mapping[str, str]) -> Endpoint | None:
    """Asks the host for an address and a token, as git-lfs does. None if it gives none."""
    if re.match(r"(git\+)?ssh(\+git)?://", url):
        parts = urlsplit(url)
        host, path = re.sub(r":\d*$|[][]", "", parts.netloc), parts.path
        options = ["-p", str(parts.port)] if parts.port else []
    else:
        host, _, path = url.partition(":")
        options = []
    if host.startswith("-") or path.startswith("//"):
        return None
    program = os.environ.get("GIT_SSH_COMMAND") or config.get("core.sshcommand")
    program = program or shlex.quote(os.environ.get("GIT_SSH") or "ssh")
    # Git hands its SSH command to a shell too.
    command = [
        "sh",
        "-c",
        f'{program} "$@"',
        "ssh",
        *options,
        host,
        f"git-lfs-authenticate {shlex.quote(path)} download",
    ]
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        answer = json.loads(result.stdout)
        return Endpoint(answer["href"], dict(answer.get("header") or {}))
    except (OSError, subprocess.CalledProcessError, ValueError, KeyError, TypeError):
        return None


def absent_from_server(repository: Repository, endpoint: Endpoint, pointers: list[Pointer]) -> set[Pointer] | None:
    """None if the server could not be asked this way."""
    session, held = requests.Session(), set()
    session.headers.update({**endpoint.headers, "Accept": _LFS_JSON, "Content-Type": _LFS_JSON})
    address = f"{endpoint.address.rstrip('/')}/objects/batch"
    try:
        for start in range(0, len(pointers), _BATCH):
            objects = [pointer._asdict() for pointer in pointers[start : start + _BATCH]]
            body = {"operation": "download", "transfers": ["basic"], "objects": objects}
            response = session.post(address, json=body, timeout=_TIMEOUT_SECONDS)
            if response.status_code == 401 and endpoint.login_for and not session.auth:
                session.auth = _credentials(repository, endpoint.login_for)
                response = session.post(address, json=body, timeout=_TIMEOUT_SECONDS)
            response.raise_for_status()
            for item in response.json()["objects"]:
                if error := item.get("error"):
                    _require_absence(address, error)
                elif "download" in (item.get("actions") or {}):
                    held.add(Pointer(item["oid"], item["size"]))
                else:
                    return None
    except (requests.RequestException, ValueError, KeyError, TypeError, AttributeError):
        return None
    return set(pointers) - held


def _require_absence(address: str, error: Mapping[str, object]) -> None:
    if error.get("code") not in _ABSENT:
        message = f"{without_passwords(address)} refuses to serve an object: {error.get('code')} {error.get('message')}"
        raise MachineError(message, "Check the remote's LFS quota and your access, then run the command again.")


def _credentials(repository: Repository, url: str) -> tuple[str, str] | None:
    answer = repository.attempt("credential", "fill", stdin=f"url={url}\n\n".encode()).stdout.decode(errors="replace")
    fields = dict(line.partition("=")[::2] for line in answer.splitlines())
    return (fields.get("username", ""), fields["password"]) if "password" in fields else None
