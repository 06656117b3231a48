"""Packages that an archive carries in `vendor/`, because Kaggle's image is not known to have them."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from packager.results.errors import MachineError, UsageError
from packager.settings import Settings
from packager.system.cache import VENDORED
from packager.system.paths import VENDOR
from packager.targets.kaggle.packages import on_kaggle
from packager.text.package_names import library_name

# Its image is Ubuntu 22.04.
_FOR_KAGGLE = ("--python-version=3.11", "--python-platform=x86_64-manylinux_2_35", "--only-binary=:all:", "--no-config")
# What tells of this machine, and what running a model never reads.
_LEFT_OUT = re.compile(
    r"bin/|\.lock$|.*__pycache__/|[^/]*\.dist-info/(?:RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_cache\.json)"
    r"|onnxruntime/(?:transformers/|quantization/|tools/|capi/libonnxruntime\.so)"
)


def _uv(arguments: list[str], settings: Settings, requirements: Sequence[str]) -> str:
    links = [f"--find-links={settings.image.wheels}"] if settings.image.wheels else []
    command = [
        sys.executable,
        "-I",
        "-m",
        "uv",
        "pip",
        *arguments,
        *_FOR_KAGGLE,
        *links,
        f"--python={sys.executable}",
        "--quiet",
    ]
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as folder:
        Path(folder, "wanted.txt").write_text("\n".join(requirements))
        there = on_kaggle(settings) - {library_name(text.partition("==")[0]) for text in requirements}
        Path(folder, "there.txt").write_text("".join(f"{name} ; sys_platform == 'none'\n" for name in there))
        result = subprocess.run(command, capture_output=True, cwd=folder, text=True, errors="replace", check=False)
    if not result.returncode:
        return result.stdout
    message = f"The packages to vendor cannot be had: {' '.join(result.stderr.split())[:800]}"
    if "No solution found" in message:
        raise UsageError(message, "Name packages that have a wheel for Python 3.11 on Linux.")
    raise MachineError(message, "Check the network, and run the command again.")


def with_dependencies(requirements: Sequence[str], settings: Settings) -> list[str]:
    """Exact versions of these, and of whatever they need that Kaggle lacks."""
    options = ["compile", "wanted.txt", "--overrides=there.txt", "--no-header", "--no-annotate"]
    return _uv(options, settings, requirements).split() if requirements else []


def vendored_files(pins: Sequence[str], settings: Settings) -> dict[str, Path]:
    """By their path in the archive."""
    if not pins:
        return {}

    def fill(folder: Path) -> None:
        _uv(["install", "-r", "wanted.txt", "--no-deps", f"--target={folder / VENDOR}"], settings, pins)

    folder = VENDORED.put((sorted(pins), settings.image.wheels), fill, Path.is_dir) / VENDOR
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {f"{VENDOR}/{name}": path for name, path in files.items() if not _LEFT_OUT.match(name)}
