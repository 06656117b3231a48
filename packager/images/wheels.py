"""`--wheels`: packages that are taken from a folder, and not from their index.

They are installed into a copy of the base image, which then takes its place. pip finds them satisfied and asks no
index, and no layer holds a wheel.
"""

from __future__ import annotations

import hashlib
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from packager.images.packages import image_markers, installed_packages
from packager.images.recipe import Recipe
from packager.results.errors import UsageError
from packager.settings import Settings
from packager.text.package_names import library_name

_PYTHON_BASE = re.compile(r"^(FROM\s+(?:--\S+\s+)*)((?:\S+/)?python:\S+)", re.IGNORECASE | re.MULTILINE)
# As the generated Dockerfile does, this leaves out what torch has for building and testing itself.
_INSTALLING = """FROM {base}
COPY *.whl /wheels/
RUN pip install --no-cache-dir --no-index --no-deps --ignore-installed --root /installed /wheels/*.whl \\
 && cd /installed/usr/local/lib/python*/site-packages && rm -rf torch/include torch/test torch/bin/*test*
FROM {base}
COPY --from=0 /installed /
"""


@dataclass(frozen=True)
class Wheel:
    path: Path
    name: str
    version: Version

    @property
    def library(self) -> str:
        return library_name(self.name)


def wheels_for(tree: Path, recipe: Recipe, settings: Settings) -> list[Wheel]:
    """Those in the folder that the entry's lists ask for, or that these need, and that fit the image."""
    if settings.image.wheels is None or recipe.python is None:
        return []
    offered = offered_wheels(settings, recipe.python)
    packages, markers = installed_packages(tree), image_markers(recipe.python, settings.image.platform)
    pending = [line.requirement for line in (*packages.pinned, *packages.own) if line.requirement]
    chosen: dict[str, Wheel] = {}
    for wanted in pending:  # It grows.
        name = canonicalize_name(wanted.name)
        if name in chosen or (wanted.marker and not wanted.marker.evaluate(markers)):
            continue
        if fitting := [one for one in offered if one.name == name and wanted.specifier.contains(one.version, True)]:
            chosen[name] = fitting[-1]
            pending += [one for one in _requirements(fitting[-1]) if all(one.name != other.name for other in pending)]
    return list(chosen.values())


def offered_wheels(settings: Settings, python: str) -> list[Wheel]:
    """Those that fit the image, the newest last."""
    fitting = _fitting(settings.image.wheels, python, settings.image.platform) if settings.image.wheels else ()
    return sorted(fitting, key=lambda wheel: wheel.version)


def _fitting(folder: Path, python: str, platform: str) -> Iterator[Wheel]:
    version, machine = tuple(map(int, python.split("."))), "aarch64" if "arm64" in platform else "x86_64"
    for path in sorted(folder.glob("*.whl")):
        try:
            name, number, _, tags = parse_wheel_filename(path.name)
        except (InvalidWheelFilename, InvalidVersion):
            continue
        linux = [tag.platform for tag in tags if re.fullmatch(rf"(?:many)?linux.*_{machine}", tag.platform)] or ["any"]
        interpreter = "cp{}{}".format(*version)
        known: set[Tag] = {*cpython_tags(version, platforms=linux), *compatible_tags(version, interpreter, linux)}
        if tags & known:
            yield Wheel(path, name, number)


def _requirements(wheel: Wheel) -> list[Requirement]:
    try:
        with zipfile.ZipFile(wheel.path) as archive:
            (name,) = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
            metadata = BytesHeaderParser().parsebytes(archive.read(name))
        return [Requirement(text) for text in metadata.get_all("Requires-Dist", [])]
    except (zipfile.BadZipFile, ValueError, InvalidRequirement) as error:
        raise UsageError(f"{wheel.path} is not a whole wheel: {error}", "Download it again, or remove it.") from None


def base_with_wheels(recipe: Recipe, wheels: list[Wheel], platform: str) -> tuple[str, str]:
    """Returns a tag that stands for these wheels on the recipe's base, and the Dockerfile that installs them."""
    bases = _PYTHON_BASE.findall(recipe.dockerfile)
    if not bases:
        message = "--wheels needs an image that starts FROM python:X.Y, and this one does not."
        raise UsageError(message, "Leave --wheels out, and unset RLSUBMIT_WHEELS.")
    dockerfile = _INSTALLING.format(base=bases[-1][1])
    files = [(wheel.path.name, wheel.path.stat().st_size, wheel.path.stat().st_mtime_ns) for wheel in wheels]
    return hashlib.sha256(ascii((dockerfile, sorted(files), platform)).encode()).hexdigest()[:12], dockerfile


def rebased(recipe: Recipe, image: str) -> Recipe:
    base = _PYTHON_BASE.findall(recipe.dockerfile)[-1][1]
    dockerfile = _PYTHON_BASE.sub(lambda match: match[1] + image if match[2] == base else match[0], recipe.dockerfile)
    return replace(recipe, dockerfile=dockerfile, is_rebased=True)
