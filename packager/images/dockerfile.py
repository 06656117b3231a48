"""The one maker of Dockerfiles: for entries, lean entries, platforms' test images and the referee."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from packager.text.templating import render


@dataclass(frozen=True)
class ImagePlan:
    base_image: str
    command: Sequence[str] = ()
    """What the image starts. Without one it holds only packages, and has neither the entry nor its user."""
    home: str = "/home/aicrowd"

    has_tools: bool = False
    """Whether it needs git, curl and wget."""
    apt: Sequence[str] = ()
    has_apt_list: bool = False

    source: str | None = None
    """A file that the evaluator would build from by itself: requirements.txt, environment.yml or Pipfile."""
    source_files: Sequence[str] = ()
    source_needs_tree: bool = False
    """Whether installing it reads other files of the entry."""
    python: str | None = None
    """The version that takes the place of the one in environment.yml."""

    pins: str | None = None
    """The list of exact versions, which is installed after the source."""
    is_lean: bool = False
    has_cpu_torch: bool = False
    strip_symbols: bool = False
    is_large: bool = False
    """Whether the pins are so many that fetching uv to install them saves time."""
    has_referee: bool = False

    own_lists: Sequence[str] = ()
    """The entrant's, which are installed after the pins."""
    own_need_tree: bool = False
    supplied: Sequence[str] = ()
    """Patterns for the lines to take out of those lists."""

    has_post_build: bool = False
    has_start: bool = False

    def dockerfile(self) -> str:
        return render("entry/Dockerfile", **vars(self))
