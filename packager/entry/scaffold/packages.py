"""Chooses the versions for an entry's image, and combines them with the entrant's own lists."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from packager.entry.project.model import Project
from packager.entry.scaffold.image import IMAGE_FILES, OwnFiles, gpu_notes, image_files
from packager.entry.scaffold.model import Scaffold
from packager.entry.scaffold.request import EntryRequest
from packager.entry.scaffold.training_python import Wanted, stack_of
from packager.images.packages import NO_DEPS_FILE, PINS_FILE, TORCH_FILE, Line, conda_lines, lines_in, pins_file
from packager.images.recipe import python_in
from packager.images.tree_files import text_of
from packager.settings import Settings
from packager.text.package_names import library_name
from packager.trainers.model import Pins
from packager.trainers.stacks import Stack, known_stack

_PACKAGES = {"cv2": "opencv-python", "pil": "pillow", "yaml": "pyyaml", "sklearn": "scikit-learn", "google": "protobuf"}
"""Of the common modules whose package has quite another name."""


def own_files(root: Path, project: Project) -> OwnFiles:
    texts = {name: text_of(root, name) for name in IMAGE_FILES if (root / name).is_file()}
    copies = {name: one.read().decode(errors="replace") for name, one in project.copies.items() if name in IMAGE_FILES}
    return OwnFiles(copies | texts)


def _own_lines(own: OwnFiles) -> list[Line]:
    return [line for name in own.lists for line in lines_in(own.texts[name], name)]


def choose_stack(
    scaffold: Scaffold, request: EntryRequest, project: Project, own: OwnFiles, left_out: Collection[str]
) -> Stack:
    trainer, options = request.choice.run.trainer, request.options
    extra_pins, lines = trainer.extra_pins(request.setup), _own_lines(own)
    if options.python:
        by_url = [line for line in lines if not line.requirement or line.requirement.url]
        listed = {line.library for line in lines if line.library and line not in by_url}
        # A script of the entrant's own is not what the training side played, so what it imports counts as used.
        used = None if project.used is None else project.used | (project.imported if options.script else set())
        urls = library_name(" ".join(line.text for line in by_url))
        wanted = Wanted(project.imported, used, listed, urls, left_out)
        stack, notes = stack_of(options.python, trainer, wanted, extra_pins, needs_library=not options.policy)
        scaffold.notes += notes
        return stack
    if options.pins:
        return known_stack(options.pins, extra_pins)
    pins, evidence = _likeliest_pins(request, lines)
    stack = known_stack(pins.name, extra_pins)
    scaffold.notes.append(
        f"Assumed {stack.library} {stack.version(stack.library)} on Python {stack.python}, going by {evidence}. "
        "With --python, the versions that you trained with are pinned."
    )
    for name, version in request.choice.contents.versions.items():
        if stack.version(name) not in (None, version.partition("+")[0]):
            scaffold.notes.append(f"{name} {version} wrote this checkpoint, and these pins have {stack.version(name)}.")
    return stack


def _likeliest_pins(request: EntryRequest, lines: list[Line]) -> tuple[Pins, str]:
    trainer = request.choice.run.trainer
    for pins in trainer.pins:
        exact = f"=={known_stack(pins.name).version(trainer.library)}"
        if any(line.library == trainer.library and line.text.replace(" ", "").endswith(exact) for line in lines):
            return pins, "your list of packages"
    if trainer.infer_pins:
        return trainer.infer_pins(request.choice, request.configuration.statements)
    return trainer.pins[0], "the checkpoint's format"


def add_image(
    scaffold: Scaffold, root: Path, request: EntryRequest, stack: Stack, own: OwnFiles, settings: Settings
) -> None:
    options = request.options
    source = next((name for name in ("Dockerfile", own.manager, *own.lists) if name in own.texts), None)
    files = image_files(stack, settings, own, gpu=options.gpu)
    if source == "Dockerfile" and not pins_file(root):
        scaffold.notes = ["The image is built from your Dockerfile, as it stands."]
        _beside_a_dockerfile(scaffold, request, stack, own, files)
    elif source and source != "Dockerfile" and _stands_alone(root, request, stack, own, settings):
        # A Dockerfile of ours would take the place of what the evaluator builds from now.
        scaffold.notes = [f"The image is built from your {source}, so no packages were pinned."]
    else:
        scaffold.files |= files
        scaffold.notes += gpu_notes(stack) if options.gpu else []
        if (kit := python_in(root)) not in (None, stack.python):
            scaffold.notes.append(f"The image has Python {stack.python} for the agent, though your files name {kit}.")


def _stands_alone(root: Path, request: EntryRequest, stack: Stack, own: OwnFiles, settings: Settings) -> bool:
    """Whether the entrant's files are better than pins that would be a guess, or cannot be combined with any."""
    if own.manager == "environment.yml" and not any(line.library == "python" for line in conda_lines(root)):
        return True
    if request.options.python or request.options.pins:
        return False
    has_worked = (root / settings.submission.entrypoint).exists() and own.mentions(stack.library)
    return has_worked or not request.needs_library


def _beside_a_dockerfile(
    scaffold: Scaffold, request: EntryRequest, stack: Stack, own: OwnFiles, files: dict[str, bytes]
) -> None:
    """Only of an image on a plain Python is it known what it lacks."""
    versions = re.findall(r"(?im)^FROM\s+(?:\S+/)?python:(\d+\.\d+)", own.texts["Dockerfile"])
    if versions and request.options.python and versions[-1] != stack.python:
        scaffold.to_do.append(f"Your Dockerfile has Python {versions[-1]}, and training had {stack.python}. Change it.")
    if versions and request.needs_library and not own.mentions(stack.library):
        no_deps = [name for name in (NO_DEPS_FILE, TORCH_FILE) if name in files]
        scaffold.files |= {PINS_FILE: files[own.pins_file], **{name: files[name] for name in no_deps}}
        installs = "".join(f" && pip install --no-deps -r /tmp/{name}" for name in no_deps)
        scaffold.to_do.append(
            f"Your Dockerfile does not install {stack.library}. Add: COPY {PINS_FILE} {' '.join(no_deps)} /tmp/ "
            f"and then: RUN pip install -r /tmp/{PINS_FILE}{installs}"
        )


def name_missing_modules(
    scaffold: Scaffold, request: EntryRequest, project: Project, stack: Stack, own: OwnFiles
) -> None:
    """Those that are imported, and that neither the entry nor its image would have."""
    if project.used is not None:
        return  # It played.
    options = request.options
    named = {
        re.split(r"[.:]", name)[0]
        for name in (*request.configuration.imports, *options.imports, options.create_agent or "")
    }
    packages = {library_name(name) for name in (*stack.resolved, *stack.no_deps)}
    packages |= {line.library for line in _own_lines(own) if line.library}
    known = {word for name in packages for word in (name.replace("-", "_"), *name.split("-"))}
    known |= {module for module, package in _PACKAGES.items() if package in packages}
    for name in sorted(name for name in project.imported if name.lower() not in known):
        patterns = (f"{depth}/{name}{end}" for depth in ("*", "*/*") for end in (".py", "/__init__.py"))
        hint = "Add its package to requirements.txt, or give its file with --include."
        if nearby := next((path for pattern in patterns for path in Path().glob(pattern)), None):
            hint = f"If it is {nearby}, copy that into the entry's root."
        if name in named:
            scaffold.to_do.append(f"Could not find the module {name}, which the configuration imports. {hint}")
        elif "Dockerfile" in scaffold.files:  # That code may never run in evaluation.
            scaffold.notes.append(f"Could not find the module {name}, which your code imports. {hint}")
