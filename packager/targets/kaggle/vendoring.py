"""Packages that an archive carries in `vendor/`, because Kaggle's image is not known to have them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from packager.results.errors import MachineError, UsageError
from packager.settings import Settings
from packager.system.cache import VENDORED
from packager.system.paths import VENDOR
from packager.system.uv import run_uv
from packager.targets.kaggle.packages import on_kaggle
from packager.text.package_names import library_name

# Its image is Ubuntu 22.04.
_FOR_KAGGLE = ("--python-version=3.11", "--python-platform=x86_64-manylinux_2_35", "--only-binary=:all:")
# What tells of this machine, and what running a model never reads.
_LEFT_OUT = re.compile(
    r"bin/|\.lock$|.*__pycache__/|[^/]*\.dist-info/(?:RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_cache\.json)"
    r"|onnxruntime/(?:transformers/|quantization/|tools/|capi/libonnxruntime\.so)"
)


def _uv(arguments: list[str], settings: Settings, requirements: Sequence[str]) -> str:
    links = [f"--find-links={settings.image.wheels}"] if settings.image.wheels else []
    there = on_kaggle(settings) - {library_name(text.partition("==")[0]) for text in requirements}
    result = run_uv([arguments[0], *_FOR_KAGGLE, *links, *arguments[1:]], requirements, there)
    if not result.returncode:
        return result.stdout
    message = f"The packages to vendor cannot be had: {' '.join(result.stderr.split())[:800]}"
    if "No solution found" in message:
        raise UsageError(message, "Name packages that have a wheel for Python 3.11 on Linux.")
    raise MachineError(message, "Check the network, and run the command again.")


def with_dependencies(requirements: Sequence[str], settings: Settings) -> list[str]:
    """Exact versions of these, and of whatever they need that Kaggle lacks."""
    options = ["compile", "--no-header", "--no-annotate"]
    return _uv(options, settings, requirements).split() if requirements else []


def vendored_files(pins: Sequence[str], settings: Settings) -> dict[str, Path]:
    """By their path in the archive."""
    if not pins:
        return {}

    def fill(folder: Path) -> None:
        _uv(["install", "--no-deps", f"--target={folder / VENDOR}", "-r"], settings, pins)

    folder = VENDORED.put((sorted(pins), settings.image.wheels), fill, Path.is_dir) / VENDOR
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {f"{VENDOR}/{name}": path for name, path in files.items() if not _LEFT_OUT.match(name)}
