"""One name for a library that is published under several."""

from __future__ import annotations

import re

from packaging.utils import canonicalize_name

_BUILDS = re.compile(r"(tensorflow|opencv-python|rl-coach)-(?:cpu|gpu|macos|intel|headless|slim)")


def library_name(distribution: str) -> str:
    name = canonicalize_name(distribution)
    return build[1] if (build := _BUILDS.fullmatch(name)) else name


def has_builds(library: str) -> bool:
    return _BUILDS.fullmatch(f"{library}-cpu") is not None
