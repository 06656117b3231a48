"""The content of every file that `init` may write."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packager.checkpoint.choose import Choice
from packager.evaluation.image.recipe import SOURCES
from packager.project import gin, modules
from packager.repo.patterns import attribute_line, checkpoint_attributes, with_lines
from packager.results.errors import UsageError
from packager.scaffold.image import PINS_MARK, gpu_notes, image_files
from packager.scaffold.request import EntryOptions, EntryRequest
from packager.scaffold.runtime import runtime_source
from packager.scaffold.stacks import Stack, known_stack
from packager.scaffold.training_python import stack_of
from packager.settings import SETTINGS_FILE, SETTINGS_VERSION, Settings, with_values
from packager.settings.values import is_function_name
from packager.submission.placement import Placement
from packager.system.paths import RUNTIME_FILE
from packager.text.templating import render
from packager.trainers.model import policy_script


@dataclass
class Scaffold:
    """The files that an entry should have, and what to tell the user about them."""

    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, str | list[str]] = field(default_factory=dict)
    """What `load_policy` needs, also from a settings file that the entry already has."""

    def add(self, path: str, text: str) -> None:
        self.files[path] = text.encode()


def plan_entry(root: Path, choice: Choice, placement: Placement, settings: Settings, options: EntryOptions) -> Scaffold:
    scaffold = Scaffold()
    request = EntryRequest(choice, gin.collect(options.gin_files, options.gin_bindings, Path.cwd()), options)
    for path, text in request.gin.files.items():
        scaffold.add(path, text)
    own_code = _add_own_code(scaffold, root, request)
    stack = _choose_stack(scaffold, request, own_code.libraries)
    _add_entry_point(scaffold, root, request, stack, settings)
    _add_image(scaffold, root, placement, stack, settings, gpu=options.gpu)
    scaffold.notes += _modules_not_found(request, stack, own_code.libraries)

    if settings.needs_aicrowd_json:
        values = {"challenge": options.challenge or settings.challenge, "description": choice.run.format.title}
        scaffold.add("aicrowd.json", render("entry/aicrowd.json", gpu=options.gpu, **values))
    settings_text = render(
        "entry/rlsubmit.toml",
        version=SETTINGS_VERSION,
        profile=settings.profile,
        checkpoints=[placement.folder],
        gpu=options.gpu,
        versions=stack.recorded,
    )
    policy_settings = {
        "submission.policy": options.policy,
        "policy.gin_files": request.gin.order,
        "policy.create_agent": options.create_agent,
    }
    scaffold.settings = {key: value for key, value in policy_settings.items() if value}
    scaffold.files[SETTINGS_FILE] = with_values(settings_text.encode(), scaffold.settings)
    attributes = [attribute_line(settings.entrypoint, "text eol=lf"), *checkpoint_attributes(placement.folder)]
    scaffold.files[".gitattributes"] = with_lines(None, attributes)
    scaffold.files[".gitignore"] = with_lines(None, ["__pycache__/", ".venv/", *placement.ignore_lines()])
    return scaffold


def _add_own_code(scaffold: Scaffold, root: Path, request: EntryRequest) -> modules.Modules:
    options, names = request.options, request.gin.imports
    places = [root, Path.cwd(), *(path.parent for path in request.gin.sources)]
    functions = [name for name in (options.policy, options.create_agent, options.environment) if name]
    names += [name.partition(":")[0] for name in functions if is_function_name(name)]
    for script in filter(None, (options.script, options.preset)):
        names += modules.imports_of(gin.read_source(script).encode())
        places.insert(1, script.resolve().parent)
    if options.preset:
        scaffold.add("preset.py", gin.read_source(options.preset))
    found = modules.gather(names, places)
    if options.policy and options.policy.partition(":")[0].partition(".")[0] in found.libraries and not options.python:
        message = f"The module of --policy {options.policy} is not in {Path.cwd()}."
        raise UsageError(message, "Run this from the folder that holds it.")
    scaffold.files |= found.files
    return found


def _modules_not_found(request: EntryRequest, stack: Stack, libraries: set[str]) -> Iterator[str]:
    """Notes on what the configuration imports, and neither the entry nor its image would have."""
    named = [*request.gin.imports, *filter(None, [request.options.create_agent])]
    packages = {
        word for name in (*stack.resolved, *stack.no_deps) for word in (name.replace("-", "_"), *name.split("-"))
    }
    for name in sorted({re.split(r"[.:]", name)[0] for name in named} & libraries - packages):
        nearby = [
            path
            for depth in ("*", "*/*")
            for end in (".py", "/__init__.py")
            for path in Path().glob(f"{depth}/{name}{end}")
        ]
        hint = f"If it is {nearby[0]}, copy that into the entry's root." if nearby else "Commit it, or pin its package."
        yield f"Could not find the module {name}, which the configuration imports. {hint}"


def _choose_stack(scaffold: Scaffold, request: EntryRequest, imported: set[str]) -> Stack:
    trainer, options = request.choice.run.trainer, request.options
    extra_pins = trainer.extra_pins(request)
    if options.python:
        stack, notes = stack_of(options.python, trainer, imported, extra_pins, needs_library=not options.policy)
        scaffold.notes += notes
        return stack
    if options.pins:
        return known_stack(options.pins, extra_pins)
    pins, evidence = trainer.pins[0], "the checkpoint's format"
    if trainer.infer_pins:
        pins, evidence = trainer.infer_pins(request.choice, request.gin.statements)
    stack = known_stack(pins.name, extra_pins)
    scaffold.notes.append(
        f"Assumed {stack.library} {stack.version(stack.library)} on Python {stack.python}, going by {evidence}. "
        "With --python, the versions that you trained with are pinned."
    )
    for name, version in request.choice.contents.versions.items():
        if stack.version(name) not in (None, version):
            scaffold.notes.append(f"{name} {version} wrote this checkpoint, and these pins have {stack.version(name)}.")
    return stack


def _add_entry_point(scaffold: Scaffold, root: Path, request: EntryRequest, stack: Stack, settings: Settings) -> None:
    run, entry_point = request.choice.run, root / settings.entrypoint
    if request.options.script:
        scaffold.add("run.py", gin.read_source(request.options.script))
    elif script := _script(request, stack):
        # Beside an entry point of the entrant's own, it would only be a file that nothing starts.
        if not entry_point.exists() or b"run.py" in entry_point.read_bytes():
            scaffold.add("run.py", script)
    elif not entry_point.exists() and not (root / "run.py").exists():
        if request.options.policy:
            fix = "Add --environment NAME or MODULE:FUNCTION, or your own script with --entry FILE."
            raise UsageError("--policy does not say which environment to play in.", fix)
        raise run.trainer.script_needs(run.format)
    variables = {"TF_CPP_MIN_LOG_LEVEL": "1", **run.trainer.variables(request, stack)}
    depth = settings.entrypoint.count("/")
    scaffold.add(settings.entrypoint, render("entry/run.sh", variables=variables, script="run.py", depth=depth))
    scaffold.add(RUNTIME_FILE, runtime_source([run.trainer.runtime]))


def _script(request: EntryRequest, stack: Stack) -> str | None:
    if request.options.policy and request.options.environment:
        return policy_script(request)
    return request.choice.run.trainer.script(request, stack)


def _add_image(
    scaffold: Scaffold, root: Path, placement: Placement, stack: Stack, settings: Settings, *, gpu: bool
) -> None:
    present = [name for name in SOURCES if (root / name).is_file()]
    pinned_by_us = "requirements.txt" in present and (root / "requirements.txt").read_bytes().startswith(
        PINS_MARK.encode()
    )
    if present and not pinned_by_us:
        # A Dockerfile of ours would take the place of whatever the evaluator builds from now.
        scaffold.notes = [f"The image is built from your {present[0]}, so no packages were pinned."]
        return
    scaffold.files |= image_files(stack, settings, gpu=gpu)
    if gpu:
        scaffold.notes += gpu_notes(stack)
    training = [re.sub(r"[^\w./ -]", "?", path) for path in placement.training]
    scaffold.add(".dockerignore", render("entry/dockerignore", training=training))
