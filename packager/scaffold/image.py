"""The Dockerfile and the lists of packages for a stack."""

from __future__ import annotations

from packaging.version import Version

from packager.evaluation.image.recipe import python_image
from packager.repo.patterns import with_lines
from packager.scaffold.stacks import Stack
from packager.settings import Settings
from packager.text.package_names import library_name
from packager.text.templating import render

PINS_MARK = "# Pinned by `rlsubmit init`."


def image_files(stack: Stack, settings: Settings, *, gpu: bool = False) -> dict[str, bytes]:
    base = settings.base_image or python_image(stack.python)
    # Even the headless builds of OpenCV used to link against GLib.
    apt = ["libglib2.0-0"] if Version(stack.version("opencv-python") or "5") < Version("4.5") else []
    # It needs apt, which another base may lack, and older builds are small enough as they are.
    strip_symbols = not settings.base_image and Version(stack.version("tensorflow") or "0") >= Version("2.16")
    dockerfile = render(
        "entry/Dockerfile",
        source="pins",
        base_image=base,
        apt=apt,
        strip_symbols=strip_symbols,
        entrypoint=settings.entrypoint,
        post_build=False,
        start=False,
    )
    resolved = [f"{PINS_MARK} Add your own packages here.", *requirement_lines(stack.resolved, gpu=gpu)]
    no_deps = ["# Installed with --no-deps: what these declare is wrong, or heavier than what requirements.txt has."]
    no_deps += requirement_lines(stack.no_deps, gpu=gpu)
    return {
        "Dockerfile": dockerfile.encode(),
        "requirements.txt": with_lines(None, resolved),
        "requirements-no-deps.txt": with_lines(None, no_deps),
    }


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
