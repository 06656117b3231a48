"""The files of a lean image, and of the image that exports."""

from __future__ import annotations

import re
from pathlib import Path

from packager.entry.scaffold.image import any_spelling, requirement_lines, system_packages
from packager.images.dockerfile import ImagePlan
from packager.images.packages import EXPORT_FILE, FRAMEWORKS, LEAN_FILE, OWN_LISTS, packages_of
from packager.images.recipe import image_command, python_image
from packager.images.tree_files import reads_the_tree, text_of
from packager.settings import Settings
from packager.text.package_names import library_name
from packager.text.seal import sealed

LEAN_NOTICE = "# Written by `rlsubmit pack --lean`, which replaces this file only if you have not edited it."
_BEFORE_THE_ENTRY = re.compile(r"^USER aicrowd\nCMD ", re.MULTILINE)
_CONVERTERS = f"""USER root
COPY {EXPORT_FILE} /tmp/
RUN pip list --format=freeze > /tmp/installed.txt \\
 && pip install --no-cache-dir -c /tmp/installed.txt -r /tmp/{EXPORT_FILE}
"""


def with_converters(dockerfile: str) -> str:
    """They change none of its packages. In `init`'s Dockerfile they come before the weights, and stay cached."""
    if match := _BEFORE_THE_ENTRY.search(dockerfile):
        return dockerfile[: match.start()] + _CONVERTERS + dockerfile[match.start() :]
    return f"{dockerfile}\n{_CONVERTERS}"


def lean_files(root: Path, python: str, pins: dict[str, str], settings: Settings) -> dict[str, bytes]:
    own = packages_of(root).own
    # A kit's evaluator may need what its local script does not, and no index has a package from a URL or a path.
    unindexed = " ".join(line.text for line in own if not line.requirement or line.requirement.url)
    lists = [
        name for name in OWN_LISTS if any(line.file == name for line in own) or reads_the_tree(text_of(root, name))
    ]
    lists = lists if settings.evaluation.command or unindexed else []
    pins = {name: version for name, version in pins.items() if name not in library_name(unindexed)}
    supplied = {*FRAMEWORKS.values(), "opencv-python"} if "opencv-python-headless" in pins else set(FRAMEWORKS.values())
    dockerfile = ImagePlan(
        base_image=settings.image.base or python_image(python),
        apt=system_packages(pins.get("opencv-python-headless")),
        has_apt_list=(root / "apt.txt").is_file(),
        has_tools="git+" in unindexed or (root / "postBuild").is_file(),
        pins=LEAN_FILE,
        is_lean=True,
        own_lists=lists,
        own_need_tree=any(reads_the_tree(text_of(root, name)) for name in lists),
        supplied=[any_spelling(library) for library in sorted(supplied)],
        command=image_command(settings),
        has_post_build=(root / "postBuild").is_file(),
        has_start=(root / "start").is_file(),
    ).dockerfile()
    listed = "".join(f"{line}\n" for line in requirement_lines(pins, gpu=False))
    return {"Dockerfile": sealed(LEAN_NOTICE, dockerfile).encode(), LEAN_FILE: sealed(LEAN_NOTICE, listed).encode()}
