"""Keeps a stranger's Dockerfile from having the engine fetch for it.

`RUN` steps have only the network that the build is given. But `ADD URL`, `FROM` and `COPY --from` are fetched by the
engine itself, on its machine's network, and so is what a base image asks for with `ONBUILD`. The builder is sent the
Dockerfile as it was read here, one instruction to a line, so that the two cannot read it differently.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

import docker
from docker.auth import INDEX_NAME, resolve_repository_name
from docker.models.images import Image

from packager.images.credentials import credentials_for
from packager.images.recipe import Recipe, instructions
from packager.results.errors import MachineError, SubmissionError
from packager.results.findings import Finding
from packager.settings import Settings

_INSTRUCTION = re.compile(r"([A-Za-z]+)[ \t]+(.*[^\\\s])")
_FLAGS = re.compile(r"""((?:--[a-z]+=(?:[\w.:/@${}+-]+|"[\w.:${}-]+")[ \t]+)*)([^-\s].*)""")
_FROM = re.compile(r"(\S+)(?:\s+as\s+(\S+))?", re.IGNORECASE)
_IMAGE = re.compile(r"\w[\w.:/@-]*", re.ASCII)
_URL = re.compile(r"https?://([\w.:-]+)(?:/[\w./%+=?&@~-]*)?", re.ASCII)
_WORD = re.compile(r'"[^"\\]*"|[^\s,[\]]+')
_OFFLINE = re.compile(r"dial tcp|Temporary failure|no such host|toomanyrequests|Client\.Timeout")


def vetted(client: docker.DockerClient, recipe: Recipe, settings: Settings) -> Recipe:
    """Also pulls its base images."""
    reader = _Reader(client, recipe, settings)
    lines = [reader.vetted(line.strip()) for line in instructions(recipe.dockerfile).split("\n") if line.strip()]
    return replace(recipe, dockerfile="\n".join(lines) + "\n", is_rebased=True)


def _may_be_an_entrants(image: Image) -> bool:
    """The layers of a build have no name."""
    names = [*image.tags, *(image.attrs.get("RepoDigests") or ())]
    return not names or any(name.startswith("rlsubmit/scored:") for name in names)


@dataclass
class _Reader:
    client: docker.DockerClient
    recipe: Recipe
    settings: Settings
    arguments: dict[str, str] = field(default_factory=dict)
    """Those before the first FROM, which a FROM may use."""
    stages: list[str] = field(default_factory=list)

    def vetted(self, line: str) -> str:
        name, rest = self._parts(_INSTRUCTION, line, line)
        if name.upper() == "ONBUILD":
            return f"{name} {self.vetted(rest)}"
        if name.upper() == "ARG" and not self.stages:
            key, _, value = rest.partition("=")
            self.arguments[key] = self._expanded(value.strip("\"'"))
        if name.upper() not in ("FROM", "COPY", "ADD"):
            return line
        flags, rest = self._parts(_FLAGS, rest, line)
        for image in re.findall(r"--from=(\S+)", flags):
            if not image.isdigit():
                self._fetch(image.strip('"'))
        if name.upper() == "ADD":
            self._require_local_sources(rest)
        return f"{name} {flags}{self._begin_stage(rest, line)}" if name.upper() == "FROM" else line

    def _parts(self, pattern: re.Pattern[str], text: str, line: str) -> tuple[str, ...]:
        if match := pattern.fullmatch(text):
            return match.groups("")
        raise self._refusal(f"This line is not one that Docker's classic builder is known to read: {line[:120]}")

    def _expanded(self, text: str) -> str:
        variable = r"\$(?:(\w+)|\{(\w+)(?::-([^}]*))?})"
        return re.sub(variable, lambda match: self.arguments.get(match[1] or match[2]) or match[3] or "", text)

    def _begin_stage(self, text: str, line: str) -> str:
        image, stage = self._parts(_FROM, text, line)
        image = self._expanded(image).strip("\"'")
        for trigger in [] if image == "scratch" else self._fetch(image):
            if trigger.upper().startswith(("FROM", "ONBUILD")) or self.vetted(trigger.strip()) != trigger.strip():
                raise self._refusal(f"The base image {image} has an ONBUILD step that cannot be checked.")
        self.stages.append(stage.lower())
        return f"{image} AS {stage}" if stage else image

    def _require_local_sources(self, text: str) -> None:
        for source in (word.strip('"') for word in _WORD.findall(text)[:-1]):
            url = _URL.fullmatch(source)
            if re.search(r"[:$\\]", source) and not (url and url[1].lower() in self.settings.contest.hosts):
                message = f"ADD {source[:120]} may be a download, which the engine would make from its own network. "
                raise self._refusal(f"{message}Download in a RUN step, or use COPY.")

    def _fetch(self, image: str) -> list[str]:
        """Returns its ONBUILD steps."""
        if not _IMAGE.fullmatch(image):
            raise self._refusal(f"{image[:120]!r} is not the name of an image.")
        if image.lower() in self.stages:
            return []
        try:
            found = self.client.images.get(image)
        except docker.errors.NotFound:
            self._pull(image)
            found = self.client.images.get(image)
        if _may_be_an_entrants(found):
            raise self._refusal(f"{image} may be another entrant's image, or a part of one.")
        return list((found.attrs.get("Config") or {}).get("OnBuild") or [])

    def _pull(self, image: str) -> None:
        # Whoever runs a registry can redirect the engine to any address.
        registry, name = resolve_repository_name(image)
        is_listed = registry.lower() in self.settings.contest.hosts
        if registry != INDEX_NAME and not is_listed:
            raise self._refusal(f"{image} is in the registry {registry}, which contest.hosts does not list.")
        # With the organiser's login, an entrant could name one of the organiser's private images.
        login = credentials_for(image) if is_listed or "/" not in name.removeprefix("library/") else {}
        try:
            self.client.images.pull(image, platform=self.settings.image.platform, auth_config=login)
        except docker.errors.APIError as error:
            message = f"{image} cannot be pulled: {error.explanation}"
            if _OFFLINE.search(message):
                raise MachineError(message, "Check the engine's network, and run the command again.") from None
            raise self._refusal(message) from None

    def _refusal(self, message: str) -> SubmissionError:
        return SubmissionError(Finding("build-failed", self.recipe.source, message, "Change that line."))
