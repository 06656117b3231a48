"""Builds the image and runs the entry point in it, under the cap and without a network."""

from __future__ import annotations

import contextlib
import itertools
import posixpath
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import docker
from docker.types import DeviceRequest

from packager.engines import containers, docker_program, watch
from packager.engines.job import Job
from packager.engines.model import Build, Output, Program, Running
from packager.images.build import IMAGE_PREFIX, build_image, unpacked_size
from packager.images.connection import connect, engine_errors
from packager.images.credentials import credentials_for
from packager.images.recipe import recipe_for
from packager.repo.snapshot import Snapshot
from packager.results.errors import MachineError
from packager.results.figures import Image
from packager.results.findings import Finding, NotChecked
from packager.settings import Settings
from packager.text.sizes import GB, format_size

_FOLDER = "/.rlsubmit"
_MEMORY_FOR_THE_REST = 3 * GB
_LEAST_NEIGHBOUR_MEMORY = 2 * GB
_LAUNCH = f"""
for python in python3 python /opt/conda/bin/python /srv/conda/bin/python /usr/bin/python3; do
  if "$python" -I -S -c 'import sys; assert sys.version_info >= (3, 6)' 2>/dev/null; then
    exec "$python" -I -S {_FOLDER}/watch.py "$1"
  fi
done
echo 'The image has no Python 3.6 or newer on its PATH.' >&2
exit 127
"""


class DockerEngine:
    name = "docker"
    build_step = "build"

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.client = connect()

    def build(self, snapshot: Snapshot, tree: Path, progress: Callable[[str], None]) -> Build:
        recipe, limit = recipe_for(tree, self.settings), self.settings.limits.image
        entry = "-".join(re.findall("[a-z0-9]+", snapshot.repository.root.name.lower()[:60])) or "entry"
        name = f"{IMAGE_PREFIX}{entry}:{str(snapshot.commit)[:12]}"
        user = self.settings.host.user
        with engine_errors():
            for container in containers.abandoned(self.client):
                containers.remove(container)
            build_image(self.client, snapshot, tree, recipe, name, self.settings, progress)
            # The containerd store unpacks an image of another platform only for its first container.
            with containers.created(self.client, name, command=["true"], network_mode="none") as container:
                size, identity = unpacked_size(self.client, name), str(self.client.images.get(name).id)
                accounts = containers.read_file(container, "/etc/passwd").splitlines() if user else []
        has_user = any(line.startswith(f"{user}:".encode()) for line in accounts)
        findings: list[Finding | NotChecked] = []
        if recipe.source != "Dockerfile":
            why = f"ours is made from {recipe.source or 'no list of packages'} on another base; a Dockerfile pins it"
            findings.append(NotChecked("the evaluator's own image", why))
        if self.settings.host.has_classic_builder and recipe.buildkit_syntax:
            message = f"`{recipe.buildkit_syntax}` needs BuildKit, and AIcrowd's repo2docker uses the classic builder."
            fix = "Write that step without it, unless the competition says that it has BuildKit."
            findings.append(Finding("buildkit-needed", recipe.source, message, fix, "warning"))
        if user and not has_user:
            message = f"The evaluator starts the entry point as the user {user}, and the image has no such user."
            fix = f"Add to the Dockerfile, before it copies the entry: RUN useradd --create-home --uid 1001 {user}"
            findings.append(Finding("user-missing", recipe.source, message, fix))
        if limit is not None and size > limit:
            message = f"The image has {format_size(size)}, and the limit is {format_size(limit)}."
            findings.append(
                Finding("image-too-large", recipe.source, message, "Use CPU packages and a slim base image.")
            )
        summary, image = f"{name}, {format_size(size)}", Image(name, size, recipe.source)
        return Build(tree, name, summary, tuple(findings), image, identity, user if has_user else None)

    def limits_not_enforced(self) -> list[NotChecked]:
        with engine_errors():
            return limits_not_enforced(self.client.info(), self.settings)

    @contextlib.contextmanager
    def start_entry(
        self, build: Build, settings: Settings, job: Job, events: Output, output: Output
    ) -> Iterator[Running]:
        image, home, launch = build.location, settings.submission.home, ["/bin/sh", "-c", _LAUNCH, "sh"]
        with engine_errors():
            start_up = self.client.images.get(image).attrs["Config"].get("Entrypoint") or []
            argument = job.for_supervisor(settings, start_up, home, _FOLDER)
            options = self._options(build) | {"environment": job.variables(settings, _FOLDER, build.tree)}
            with containers.created(self.client, image, entrypoint=launch, command=[argument], **options) as agent:
                own_files = {"watch.py": Path(watch.__file__).read_bytes(), **job.own_files()}
                containers.put_files(
                    agent, "/", {f"{_FOLDER}/{name}": one for name, one in own_files.items()}, [_FOLDER]
                )
                working_folder = agent.attrs["Config"].get("WorkingDir") or "/"
                containers.put_files(agent, posixpath.join(working_folder, job.entry_folder or home), job.files)
                yield containers.start(agent, events, output)

    @contextlib.contextmanager
    def start_environment(self, build: Build, entry: Running, output: Output) -> Iterator[Running]:
        environment = self.settings.environment
        image = environment.image or build.location
        if not self.client.images.list(image):
            self.client.images.pull(image, auth_config=credentials_for(image))
        with containers.created(
            self.client,
            image,
            command=list(environment.command) or None,
            environment=dict(environment.variables),
            network_mode=f"container:{entry.container}",
            pids_limit=self.settings.evaluation.processes,
        ) as container:
            yield containers.try_to_start(container, output)

    def _options(self, build: Build) -> dict[str, Any]:
        settings = self.settings
        gpus = settings.evaluation.gpus and DeviceRequest(
            count=-1 if settings.evaluation.gpus == "all" else int(settings.evaluation.gpus), capabilities=[["gpu"]]
        )
        return {
            "network_mode": "none",
            "mem_limit": settings.evaluation.memory,
            # Without this the container gets as much again in swap.
            "memswap_limit": settings.evaluation.memory,
            "pids_limit": settings.evaluation.processes,
            "nano_cpus": int((settings.evaluation.cpus or 0) * 1e9),
            "device_requests": [gpus] if gpus else None,
            "user": build.user,
        }

    def start(self, program: Program, seat: str | None = None) -> contextlib.AbstractContextManager[Running]:
        limits = self._options(program.build)
        return docker_program.started(self.client, program, seat, self.settings.evaluation.variables, limits)

    def memory(self) -> int:
        with engine_errors():
            return int(self.client.info()["MemTotal"])

    def neighbour(self) -> DockerEngine | None:
        with engine_errors():
            info, limits = self.client.info(), self.settings.evaluation
        left = info["MemTotal"] - limits.memory - _MEMORY_FOR_THE_REST
        if left < _LEAST_NEIGHBOUR_MEMORY or not info.get("MemoryLimit") or info["NCPU"] < 2 or limits.gpus:
            return None
        return DockerEngine(self.settings.having({"evaluation.memory": min(left, limits.memory)}))

    def discard(self, build: Build) -> None:
        with engine_errors(), contextlib.suppress(docker.errors.APIError):  # Another build may rest on a layer.
            layers = self.client.images.get(build.location).history()
            self.client.images.remove(build.location, noprune=True)
            for above, layer in itertools.pairwise(layers):
                if layer["Tags"] or re.search(r"\b(?:COPY|ADD) ", above["CreatedBy"]):
                    break
                self.client.images.remove(layer["Id"], noprune=True)

    def shell(self, build: Build) -> int:
        image, program = build.location, shutil.which("docker")
        if program is None:
            raise MachineError("--shell needs the docker program.", "Install the Docker command-line client.")
        command = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"]
        with engine_errors():
            options = self._options(build) | {"stdin_open": True, "tty": sys.stdin.isatty(), "detach": False}
            variables = dict(self.settings.evaluation.variables)
            with containers.created(self.client, image, command=command, environment=variables, **options) as shell:
                return subprocess.run(
                    [program, "start", "--attach", "--interactive", str(shell.id)], check=False
                ).returncode


def limits_not_enforced(info: dict[str, Any], settings: Settings) -> list[NotChecked]:
    cap, gaps = format_size(settings.evaluation.memory), []
    if not info.get("MemoryLimit"):
        gaps.append(
            NotChecked(f"the {cap} cap", "this engine cannot limit memory; only the measured peak was compared")
        )
    elif not info.get("SwapLimit"):
        gaps.append(NotChecked("the limit on swap", "this engine cannot limit it, so the agent could exceed the cap"))
    if info.get("MemTotal", 0) < settings.evaluation.memory:
        why = f"this engine has only {format_size(info.get('MemTotal', 0))}, so an agent may fail here that would fit"
        gaps.append(NotChecked(f"the whole {cap} cap", why))
    return gaps
