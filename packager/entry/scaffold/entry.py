"""The content of every file that `init` may write, other than its copies of the project's."""

from __future__ import annotations

import re
from pathlib import Path

from packager.entry.placement import Placement
from packager.entry.project.model import Project
from packager.entry.project.scripts import SCRIPT
from packager.entry.scaffold import packages
from packager.entry.scaffold.model import Scaffold
from packager.entry.scaffold.request import EntryRequest
from packager.entry.scaffold.target_needs import Draft, EntryNeeds
from packager.play.loader import loader_source
from packager.repo.patterns import attribute_line, checkpoint_attributes, with_lines
from packager.results.errors import UsageError
from packager.rules.kits import CLASS_FILES, local_evaluation
from packager.settings import SETTINGS_FILE, SETTINGS_VERSION, Settings, read_value, with_values
from packager.settings import values as read
from packager.system.paths import LOADER_FILE
from packager.text.phrases import listing
from packager.text.sizes import GB
from packager.text.templating import render
from packager.trainers import CONFIGURATION
from packager.trainers.model import policy_script
from packager.trainers.stacks import Stack


def plan_entry(
    root: Path,
    request: EntryRequest,
    project: Project,
    placement: Placement,
    settings: Settings,
    needs: type[EntryNeeds],
) -> Scaffold:
    scaffold, options, run = Scaffold(to_do=list(project.problems)), request.options, request.choice.run
    _require_policy(root, request, project, settings)
    settings = settings.having({"evaluation.command": _kit_command(root, request, settings)})
    own = packages.own_files(root, project)
    stack = packages.choose_stack(scaffold, request, project, own, needs.own_libraries)
    draft = Draft(root, request, project, settings, scaffold, stack)
    needs.add_to_entry(draft)
    stack = draft.stack
    attributes = checkpoint_attributes(placement.folder)
    if not _is_class_kit(root, settings):
        _add_entry_point(scaffold, root, request, project.script, stack, settings)
        attributes.insert(0, attribute_line(settings.submission.entrypoint, "text eol=lf"))
    elif not settings.evaluation.command:
        scaffold.to_do.append(
            "Give the kit's own evaluation script, which the smoke test starts: --command 'python FILE'"
        )
    scaffold.add(LOADER_FILE, loader_source([run.trainer.loader]))
    if unsupported := request.choice.playing.get("unsupported"):
        fix = "Make the environment in a function, give that to --environment, and load the model with --policy."
        scaffold.to_do += (
            [] if options.policy else [f"The run has {listing(unsupported)}, which is not reproduced. {fix}"]
        )
    packages.add_image(scaffold, root, request, stack, own, settings)
    packages.name_missing_modules(scaffold, request, project, stack, own)
    scaffold.notes += request.choice.contents.doubts
    if "Dockerfile" in scaffold.files:
        training = [re.sub(r"[^\w./ -]", "?", path) for path in placement.training]
        scaffold.add(".dockerignore", render("entry/dockerignore", training=training))
    if settings.host.needs_aicrowd_json:
        values = {"challenge": options.challenge or settings.host.challenge, "description": run.format.title}
        scaffold.add("aicrowd.json", render("entry/aicrowd.json", gpu=options.gpu, **values))

    settings_text = render(
        "entry/rlsubmit.toml",
        version=SETTINGS_VERSION,
        profile=settings.profile,
        checkpoints=[placement.folder],
        memory=f"{settings.evaluation.memory / GB:.3g}GB",
        timeout=f"{settings.evaluation.timeout:g}",
        gpu=options.gpu,
        versions=stack.recorded,
    )
    needed = {
        "submission.policy": options.policy,
        "submission.allowed_secrets": project.allowed_secrets,
        CONFIGURATION.setting: request.configuration.order,
        "policy.create_agent": options.create_agent,
        "policy.imports": list(options.imports),
        "policy.paths": project.paths,
        "policy.frame_stack": options.frame_stack,
        "policy.network": options.network,
        "submission.lean": options.lean,
        "submission.shrink": options.shrink and read_value("submission.shrink", options.shrink, "--shrink"),
        "archive.function": options.function,
        "policy.folder": project.folder,
        "evaluation.command": list(settings.evaluation.command),
        "evaluation.stand_ins": project.stand_ins,
    }
    scaffold.settings |= {key: value for key, value in needed.items() if value}
    if options.lean is False and settings.submission.lean:
        scaffold.settings["submission.lean"] = False
    if options.lean and not run.trainer.exporter:
        raise UsageError(f"A {run.format.name} checkpoint cannot be exported.", "Leave --lean out.")
    scaffold.files[SETTINGS_FILE] = with_values(settings_text.encode(), scaffold.settings)
    scaffold.files[".gitattributes"] = with_lines(None, attributes)
    scaffold.ignored = [*placement.ignore_lines(), *scaffold.ignored]
    scaffold.files[".gitignore"] = with_lines(None, ["__pycache__/", ".venv/", *scaffold.ignored])
    return scaffold


def _require_policy(root: Path, request: EntryRequest, project: Project, settings: Settings) -> None:
    options, run = request.options, request.choice.run
    has_script = options.script or (root / settings.submission.entrypoint).exists()
    if run.trainer.needs_policy and not (options.policy or settings.submission.policy or has_script):
        raise run.trainer.script_needs(run.format)
    if options.policy and re.split(r"[.:]", options.policy)[0] in project.imported and not options.python:
        message = f"The module of --policy {options.policy} is not in {project.configuration.started_in}."
        raise UsageError(message, "Run this from the folder that holds it.")


def _kit_command(root: Path, request: EntryRequest, settings: Settings) -> tuple[str, ...]:
    if request.options.command:
        try:
            return read.words(request.options.command)
        except ValueError as error:
            raise UsageError(f"--command: {error}", "Write it as in a shell: --command 'python evaluate.py'") from None
    if settings.evaluation.command or request.options.script or (root / settings.submission.entrypoint).exists():
        return settings.evaluation.command
    return local_evaluation(path.relative_to(root).as_posix() for end in ("*", "utility/*") for path in root.glob(end))


def _is_class_kit(root: Path, settings: Settings) -> bool:
    has_class = any((root / name).is_file() for name in CLASS_FILES)
    return bool(settings.evaluation.command) or (has_class and not (root / settings.submission.entrypoint).exists())


def _add_entry_point(
    scaffold: Scaffold, root: Path, request: EntryRequest, name: str, stack: Stack, settings: Settings
) -> None:
    run, entry_point, options = request.choice.run, root / settings.submission.entrypoint, request.options
    if options.script:
        pass  # It is copied under that name.
    elif script := _script(request, stack):
        # Beside an entry point of the entrant's own, it would only be a file that nothing starts.
        if not entry_point.exists() or name.encode() in entry_point.read_bytes():
            scaffold.add(name, script)
    elif not entry_point.exists() and not (root / name).exists():
        if options.policy:
            fix = "Add --environment NAME or MODULE:FUNCTION, or your own script with --entry FILE."
            raise UsageError("--policy does not say which environment to play in.", fix)
        raise run.trainer.script_needs(run.format)
    variables = {"TF_CPP_MIN_LOG_LEVEL": "1", **run.trainer.variables(request.setup, stack)}
    depth = settings.submission.entrypoint.count("/")
    scaffold.add(settings.submission.entrypoint, render("entry/run.sh", variables=variables, script=name, depth=depth))
    if name != SCRIPT:
        scaffold.notes.append(
            f"Your project has a {SCRIPT} of its own, so {settings.submission.entrypoint} starts {name}."
        )


def _script(request: EntryRequest, stack: Stack) -> str | None:
    if request.options.policy and request.options.environment:
        return policy_script(request.setup)
    return request.choice.run.trainer.script(request.setup, stack)
