"""The Dockerfile and the lists of packages for a stack."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from packager.images.dockerfile import ImagePlan
from packager.images.packages import NO_DEPS_FILE, OWN_LISTS, PINS_FILE, PINS_MARK, TORCH_FILE, lines_of
from packager.images.recipe import CONDA_BASE, SOURCES, image_command, python_image
from packager.images.tree_files import reads_the_tree
from packager.repo.patterns import with_lines
from packager.settings import Settings
from packager.text.package_names import has_builds, library_name
from packager.trainers.stacks import Stack

TORCH_BUILDS = frozenset({"torch", "torchvision", "torchaudio"})
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
IMAGE_FILES = (*SOURCES, *OWN_LISTS, PINS_FILE, "Pipfile.lock", "apt.txt", "postBuild", "start")


def image_sources(root: Path) -> set[str]:
    """The entry's files that its image is built from, with the lists that its lists name."""
    lists = (line.file for name in OWN_LISTS for line in lines_of(root, name))
    return {name for name in (*IMAGE_FILES, *lists) if (root / name).is_file()}


@dataclass(frozen=True)
class OwnFiles:
    """What the entrant and her kit say of the image."""

    texts: Mapping[str, str] = field(default_factory=dict)
    """By name, for those of `IMAGE_FILES` that the entry has or is about to get."""

    @property
    def lists(self) -> list[str]:
        return [name for name in OWN_LISTS if name in self.texts and not self.texts[name].startswith(PINS_MARK)]

    @property
    def manager(self) -> str | None:
        """The file of conda or pipenv, which the evaluator would prefer to any list."""
        return next((name for name in ("environment.yml", "Pipfile") if name in self.texts), None)

    @property
    def pins_file(self) -> str:
        return PINS_FILE if OWN_LISTS[0] in self.lists or PINS_FILE in self.texts else OWN_LISTS[0]

    def mentions(self, library: str) -> bool:
        return re.search(rf"(?i)(?<![\w-]){any_spelling(library)}(?!\w)", "\n".join(self.texts.values())) is not None


def any_spelling(library: str) -> str:
    """A pattern for any spelling and any build of it."""
    return library.replace("-", "[-_.]") + ("(-cpu|-gpu|-headless|-slim)?" if has_builds(library) else "")


def image_files(
    stack: Stack, settings: Settings, own: OwnFiles | None = None, *, gpu: bool = False
) -> dict[str, bytes]:
    own = own or OwnFiles()
    advice = "Your own lists are installed after it." if own.lists else "Add your own packages here."
    torch = {name: version for name, version in stack.no_deps.items() if name in TORCH_BUILDS}
    resolved = [f"{PINS_MARK} {advice}", *requirement_lines(stack.resolved | (torch if gpu else {}), gpu=gpu)]
    no_deps = ["# Installed with --no-deps: what these declare is wrong, or heavier than what requirements.txt has."]
    no_deps += requirement_lines({name: v for name, v in stack.no_deps.items() if name not in torch}, gpu=gpu)
    files = {
        "Dockerfile": _dockerfile(stack, settings, own, has_cpu_torch=bool(torch) and not gpu).encode(),
        own.pins_file: with_lines(None, resolved),
        NO_DEPS_FILE: with_lines(None, no_deps),
    }
    if torch and not gpu:
        head = [
            "# The CPU build. The usual index has only the one for CUDA, of several GB.",
            f"--index-url {CPU_INDEX}",
        ]
        files[TORCH_FILE] = with_lines(None, [*head, *requirement_lines(torch, gpu=False)])
    return files


def _dockerfile(stack: Stack, settings: Settings, own: OwnFiles, *, has_cpu_torch: bool) -> str:
    base = CONDA_BASE if own.manager == "environment.yml" else python_image(stack.python)
    lists = "\n".join(own.texts[name] for name in own.lists)
    managed = own.texts.get(own.manager or "", "")
    supplied = {library_name(name) for name in stack.no_deps} | set(
        filter(has_builds, map(library_name, stack.resolved))
    )
    is_large = Version(stack.version("tensorflow") or "0") >= Version("2.16")
    return ImagePlan(
        base_image=settings.image.base or base,
        python=stack.python,
        apt=system_packages(stack.version("opencv-python")),
        has_apt_list="apt.txt" in own.texts,
        has_tools="git+" in lists or bool(own.manager) or "postBuild" in own.texts,
        source=own.manager,
        source_files=[name for name in (own.manager, "Pipfile.lock") if name and name in own.texts],
        source_needs_tree=reads_the_tree(managed) or "path" in managed,
        pins=own.pins_file,
        has_cpu_torch=has_cpu_torch,
        # It needs apt, which another base may lack, and older builds are small enough as they are.
        strip_symbols=is_large and not settings.image.base,
        is_large=is_large,
        own_lists=own.lists,
        own_need_tree=reads_the_tree(lists),
        supplied=[any_spelling(library) for library in sorted(supplied)],
        command=image_command(settings),
        has_post_build="postBuild" in own.texts,
        has_start="start" in own.texts,
    ).dockerfile()


def system_packages(opencv: str | None) -> list[str]:
    """Even the headless builds of OpenCV used to link against GLib."""
    return ["libglib2.0-0"] if opencv and Version(opencv) < Version("4.5") else []


def _brings_cuda(tensorflow: str) -> bool:
    return Version(tensorflow).release >= (2, 14)


def gpu_notes(stack: Stack) -> list[str]:
    version = stack.version("tensorflow")
    if version is None or _brings_cuda(version):
        return []
    return [
        f"pip cannot install CUDA for TensorFlow {version}, so this image would use no GPU. "
        "Base the Dockerfile on an image that has the CUDA and cuDNN of that version."
    ]


def requirement_lines(pins: dict[str, str], *, gpu: bool) -> list[str]:
    lines = []
    for name, version in sorted(pins.items()):
        modern = library_name(name) == "tensorflow" and Version(version).release >= (2, 1)
        if library_name(name) == "tensorflow" and gpu:
            package = "tensorflow[and-cuda]" if _brings_cuda(version) else "tensorflow" if modern else "tensorflow-gpu"
            lines.append(f"{package}=={version}")
        elif modern:
            # The CPU build exists for x86-64 only. Elsewhere the plain one is a CPU build.
            lines.append(f'tensorflow-cpu=={version}; platform_machine == "x86_64"')
            lines.append(f'tensorflow=={version}; platform_machine != "x86_64"')
        else:
            lines.append(f"{'jax[cuda12]' if gpu and name == 'jax' else name}=={version}")
    return lines
