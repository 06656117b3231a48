"""The content of every file that `init` may write."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packager.checkpoint.choose import Choice
from packager.evaluation.image.recipe import SOURCES
from packager.repo.patterns import attribute_line, checkpoint_attributes, with_lines
from packager.results.errors import UsageError
from packager.scaffold import gin, modules
from packager.scaffold.image import PINS_MARK, image_files
from packager.scaffold.runtime import runtime_source
from packager.scaffold.stacks import STACKS, Stack, infer_stack, known_stack
from packager.scaffold.training_python import stack_of
from packager.settings import SETTINGS_FILE, SETTINGS_VERSION, Settings
from packager.submission.placement import Placement
from packager.system.paths import RUNTIME_FILE
from packager.text.phrases import suggestion
from packager.text.templating import render

_LEGACY_AGENTS = (("implicit_quantile", "ImplicitQuantileAgent"), ("rainbow", "RainbowAgent"), ("dqn", "DQNAgent"))


@dataclass(frozen=True)
class EntryOptions:
    gin_files: Sequence[Path] = ()
    gin_bindings: Sequence[str] = ()
    python: str | None = None
    dopamine: str | None = None
    create_agent: str | None = None
    script: Path | None = None
    preset: Path | None = None
    environment: str | None = None
    challenge: str | None = None
    gpu: bool = False


@dataclass
class Entry:
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, path: str, text: str) -> None:
        self.files[path] = text.encode()


def plan_entry(root: Path, choice: Choice, placement: Placement, settings: Settings, options: EntryOptions) -> Entry:
    entry, kind = Entry(), choice.run.format
    configuration = gin.collect(options.gin_files, options.gin_bindings)
    for path, text in configuration.files.items():
        entry.add(path, text)
    own_code = _own_code(entry, root, configuration, options)
    continuous = bool(re.search(r"continuous_domains|create_continuous_agent", configuration.statements))
    stack = _stack(entry, choice, configuration, own_code.libraries, options, continuous=continuous)

    has_start = (root / settings.entrypoint).exists()
    if options.script:
        entry.add("run.py", gin.read_source(options.script))
    elif script := _script(choice, configuration, stack, options, continuous=continuous):
        # Beside an entry point of the entrant's own, it would only be a file that nothing starts.
        if not has_start or b"run.py" in (root / settings.entrypoint).read_bytes():
            entry.add("run.py", script)
    elif not has_start and not (root / "run.py").exists():
        raise _what_is_needed(kind.name)
    variables = {"TF_CPP_MIN_LOG_LEVEL": "1"}
    variables |= {"TF_USE_LEGACY_KERAS": "1"} if stack.version("tf-keras") and kind.name != "tensorflow" else {}
    variables |= {"MUJOCO_GL": "disable"} if continuous else {}
    depth = settings.entrypoint.count("/")
    entry.add(settings.entrypoint, render("entry/run.sh", variables=variables, script="run.py", depth=depth))
    entry.add(RUNTIME_FILE, runtime_source(kind.runtime))

    # A Dockerfile of ours would take the place of whatever the evaluator builds from now.
    theirs = [name for name in SOURCES if (root / name).is_file()]
    if not theirs or (
        theirs[-1] == "requirements.txt" and (root / theirs[-1]).read_bytes().startswith(PINS_MARK.encode())
    ):
        entry.files |= image_files(stack, settings, gpu=options.gpu)
        entry.add(
            ".dockerignore",
            render("entry/dockerignore", training=[re.sub(r"[^\w./ -]", "?", p) for p in placement.training]),
        )
    else:
        entry.notes = [f"The image is built from your {theirs[0]}, so no packages were pinned."]
    if settings.needs_aicrowd_json:
        challenge = options.challenge or settings.challenge
        entry.add(
            "aicrowd.json", render("entry/aicrowd.json", challenge=challenge, description=kind.title, gpu=options.gpu)
        )
    values = {"profile": settings.profile, "checkpoints": [placement.folder], "versions": stack.recorded}
    entry.add(SETTINGS_FILE, render("entry/rlsubmit.toml", version=SETTINGS_VERSION, gpu=options.gpu, **values))
    attributes = [attribute_line(settings.entrypoint, "text eol=lf"), *checkpoint_attributes(placement.folder)]
    entry.files[".gitattributes"] = with_lines(None, attributes)
    entry.files[".gitignore"] = with_lines(None, ["__pycache__/", ".venv/", *placement.ignore_lines()])
    return entry


def _own_code(entry: Entry, root: Path, configuration: gin.Configuration, options: EntryOptions) -> modules.Modules:
    names, places = configuration.imports, [root, Path.cwd(), *(path.parent for path in configuration.sources)]
    if options.create_agent:
        if not re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", options.create_agent):
            raise UsageError(
                f"--create-agent {options.create_agent} is not understood.", "Write it as module:function."
            )
        names.append(options.create_agent.partition(":")[0])
    for script in filter(None, (options.script, options.preset)):
        names += modules.imports_of(gin.read_source(script).encode())
        places.insert(1, script.resolve().parent)
    if options.preset:
        entry.add("preset.py", gin.read_source(options.preset))
    found = modules.gather(names, places)
    entry.files |= found.files
    return found


def _stack(
    entry: Entry,
    choice: Choice,
    configuration: gin.Configuration,
    imported: set[str],
    options: EntryOptions,
    *,
    continuous: bool,
) -> Stack:
    name, reason = infer_stack(choice, configuration.statements)
    if options.python:
        stack, notes = stack_of(options.python, STACKS[name][1], imported, continuous=continuous)
        entry.notes += notes
        return stack
    if options.dopamine:
        name = f"dopamine-{options.dopamine}"
        if name not in STACKS:
            known = [stack.removeprefix("dopamine-") for stack in STACKS if stack.startswith("dopamine-")]
            raise UsageError(
                f"There are no pins for Dopamine {options.dopamine}.", f"{suggestion('', known)} Or use --python."
            )
        return known_stack(name, continuous=continuous)
    stack = known_stack(name, continuous=continuous)
    entry.notes.append(
        f"Assumed {stack.library} {stack.version(stack.library)} on Python {stack.python}, going by {reason}. "
        "With --python, the versions that you trained with are pinned."
    )
    return stack


def _script(
    choice: Choice, configuration: gin.Configuration, stack: Stack, options: EntryOptions, *, continuous: bool
) -> str | None:
    kind = choice.run.format
    if kind.runtime == "dopamine" and configuration.order:
        legacy = None
        if str(stack.version("dopamine-rl")).startswith("1."):  # Its agent is named by a flag, not in gin.
            legacy = next(
                (agent for agent in _LEGACY_AGENTS if f"{agent[1]}." in configuration.statements), _LEGACY_AGENTS[-1]
            )
        factory = options.create_agent.split(":") if options.create_agent else None
        values = {"gin_files": configuration.order, "continuous": continuous, "create_agent": factory}
        graph_mode = kind.name == "dopamine-tf" and not str(stack.version("tensorflow")).startswith("1.")
        return render("entry/run_dopamine.py", legacy_agent=legacy, graph_mode=graph_mode, **values)
    if kind.name == "saved-model" and options.environment:
        return render("entry/run_saved_model.py", environment=options.environment)
    if kind.name == "rl-coach" and options.preset:
        return render("entry/run_coach.py", preset="preset.py", gpu=options.gpu)
    return None


def _what_is_needed(kind: str) -> UsageError:
    own = "your own script with --entry FILE"
    if kind.startswith("dopamine"):
        return UsageError(
            "Dopamine does not save its configuration with a run.",
            f"Give the files that you trained with, each with --gin FILE, or {own}.",
        )
    flag = {
        "saved-model": "a Gym environment with --environment NAME, or ",
        "rl-coach": "the preset with --preset FILE, or ",
    }
    return UsageError(
        f"A {kind} checkpoint does not say how to build and play the agent.", f"Give {flag.get(kind, '')}{own}."
    )
