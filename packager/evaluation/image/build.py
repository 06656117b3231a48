"""Builds the evaluation image from an exported commit."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import docker
from docker.utils.build import tar

from packager.evaluation.image.recipe import Recipe, text_of
from packager.evaluation.log import Log
from packager.results.errors import MachineError, SubmissionError
from packager.results.findings import Finding
from packager.settings import Settings

IMAGE_PREFIX = "rlsubmit/"
IMAGE_LABEL = "rlsubmit.image"
_GENERATED = ".rlsubmit.Dockerfile"
_NETWORK = r"Temporary failure (?:in name resolution|resolving)|Network is unreachable|dial tcp|network \w+ not found"


def ignore_patterns(tree: Path) -> list[str]:
    lines = (line.strip() for line in text_of(tree, ".dockerignore").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def build_image(
    client: docker.DockerClient,
    tree: Path,
    recipe: Recipe,
    name: str,
    settings: Settings,
    progress: Callable[[str], None],
) -> None:
    with Log("build") as log:
        if recipe.source == "Dockerfile" and recipe.needs_buildkit:
            failure = _with_buildkit(tree, name, settings, log, progress)
        else:
            failure = _with_sdk(client, tree, recipe, name, settings, log, progress)
    if failure is None:
        return
    client.ping()  # A build also ends when the engine does.
    lines = log.last_lines(12)
    message = f"The build failed at {failure}\n{lines}\nThe whole log: {log.path}"
    if "no space left on device" in lines.lower():
        raise MachineError(message, "Free disk space on the engine's machine: rlsubmit clean")
    if re.search(_NETWORK, log.last_lines(40)):
        raise MachineError(message, "The build could not reach the network. Try --build-network host.")
    fix = f"Mend that step in {recipe.source or 'the image settings'}, then pack again."
    raise SubmissionError(Finding("build-failed", recipe.source, message, fix))


def _with_sdk(
    client: docker.DockerClient,
    tree: Path,
    recipe: Recipe,
    name: str,
    settings: Settings,
    log: Log,
    progress: Callable[[str], None],
) -> str | None:
    own = recipe.source == "Dockerfile"
    dockerfile = ("Dockerfile", None) if own else (_GENERATED, recipe.dockerfile)
    step = "the start"
    # For an image that it generates, the evaluator copies everything and reads no ignore file.
    context: Any = tar(tree, exclude=ignore_patterns(tree) if own else [], dockerfile=dockerfile)
    with context:
        try:
            for item in client.api.build(
                fileobj=context,
                custom_context=True,
                dockerfile=dockerfile[0],
                tag=name,
                labels={IMAGE_LABEL: "1"},
                network_mode=settings.build_network,
                platform=settings.platform,
                rm=True,
                forcerm=True,
                decode=True,
            ):
                text = item.get("stream") or item.get("error") or ""
                log.write(text.encode(errors="replace"))
                if "error" in item:
                    return step
                if text.startswith("Step "):
                    step = " ".join(text.split())[:160]
                if text.strip():
                    progress(f"build: {step.partition(' : ')[0]}: {text.strip().splitlines()[-1].split(' : ')[-1]}")
                if text.startswith("Successfully tagged"):
                    step = ""
        except docker.errors.APIError as error:  # A Dockerfile that does not parse.
            log.write(str(error.explanation).encode())
    return step or None


def _with_buildkit(tree: Path, name: str, settings: Settings, log: Log, progress: Callable[[str], None]) -> str | None:
    """The SDK cannot speak BuildKit, so this goes through a `docker` program that can."""
    environment = {**os.environ, "DOCKER_BUILDKIT": "1"}

    def has_buildkit(program: str) -> bool:
        usage = subprocess.run([program, "build", "--help"], env=environment, capture_output=True, check=False)
        return b"--progress" in usage.stdout

    programs = (os.path.join(folder, "docker" + (".exe" if os.name == "nt" else "")) for folder in os.get_exec_path())
    program = next((p for p in programs if os.access(p, os.X_OK) and os.path.isfile(p) and has_buildkit(p)), None)
    if program is None:
        raise MachineError(
            "The Dockerfile needs BuildKit, and no docker program here has it.", "Install docker-buildx."
        )
    command = [program, "build", "--progress=plain", f"--tag={name}", f"--label={IMAGE_LABEL}=1"]
    command.append(f"--platform={settings.platform}")
    if settings.build_network:
        command.append(f"--network={settings.build_network}")
    step = "the start"
    with subprocess.Popen(
        [*command, str(tree)],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        output = process.stdout
        try:
            for line in iter(lambda: output.readline(2**16), b""):
                log.write(line)
                text = line.decode(errors="replace").strip()
                if match := re.match(r"(?:#\d+|>) (\[.*?\d+/\d+\] .*?):?$", text):
                    step = match[1][:160]
                    progress(f"build: {step}")
            process.wait()
        finally:
            process.terminate()
    return step if process.returncode else None
