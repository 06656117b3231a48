"""The Dockerfile and the lists of packages for a stack."""

from __future__ import annotations

from packaging.version import Version

from packager.repo.patterns import with_lines
from packager.scaffold.stacks import Stack
from packager.settings import Settings
from packager.text.package_names import library_name
from packager.text.templating import render

PINS_MARK = "# Pinned by `rlsubmit init`."


def image_files(stack: Stack, settings: Settings, *, gpu: bool = False) -> dict[str, bytes]:
    base = settings.base_image or f"python:{stack.python}-slim"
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
    )
    resolved = [f"{PINS_MARK} Add your own packages here.", *requirement_lines(stack.resolved, gpu=gpu)]
    no_deps = ["# Installed with --no-deps: what these declare is wrong, or heavier than what requirements.txt has."]
    no_deps += requirement_lines(stack.no_deps, gpu=gpu)
    return {
        "Dockerfile": dockerfile.encode(),
        "requirements.txt": with_lines(None, resolved),
        "requirements-no-deps.txt": with_lines(None, no_deps),
    }


def requirement_lines(pins: dict[str, str], *, gpu: bool) -> list[str]:
    lines = []
    for name, version in sorted(pins.items()):
        modern = library_name(name) == "tensorflow" and Version(version).release >= (2, 1)
        if library_name(name) == "tensorflow" and gpu:
            lines.append(f"tensorflow[and-cuda]=={version}" if modern else f"tensorflow-gpu=={version}")
        elif modern:
            # The CPU build exists for x86-64 only. Elsewhere the plain one is a CPU build.
            lines.append(f'tensorflow-cpu=={version}; platform_machine == "x86_64"')
            lines.append(f'tensorflow=={version}; platform_machine != "x86_64"')
        else:
            lines.append(f"{'jax[cuda12]' if gpu and name == 'jax' else name}=={version}")
    return lines
