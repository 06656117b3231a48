"""What `init` adds for Kaggle."""

from __future__ import annotations

from dataclasses import replace

from packaging.version import Version

from packager.entry.project.scripts import MAIN, free_name
from packager.entry.scaffold.packages import own_files
from packager.entry.scaffold.target_needs import Draft
from packager.entry.scaffold.training_python import libraries_of
from packager.results.errors import UsageError
from packager.settings import values as read
from packager.targets.kaggle.packages import KAGGLE_PINS, on_kaggle
from packager.targets.kaggle.vendoring import with_dependencies
from packager.text.package_names import library_name
from packager.text.templating import render
from packager.trainers.stacks import Stack, read_pins

HER_MAIN_IN_AN_ARCHIVE = "own_main.py"
"""Kaggle starts main.py, so in the archive ours takes that name. `import main` is led to this one."""


def _with_kaggles_library(draft: Draft) -> Stack:
    """The entry's own image exports the policy, whose code may import `kaggle_environments`."""
    stack, python = draft.stack, draft.request.options.python
    resolved, no_deps = read_pins(KAGGLE_PINS)
    if Version(stack.python) < Version(draft.settings.host.default_python):  # Kaggle's versions need its Python.
        modules = {"kaggle_environments", "jsonschema", "requests"}
        hers = libraries_of(python, modules) if python and "kaggle_environments" in draft.project.imported else {}
        no_deps = {name: version for name, (version, _) in hers.items() if name in no_deps}
        resolved = {name: version for name, (version, _) in hers.items() if name not in no_deps}
    own = own_files(draft.root, draft.project)
    resolved = {name: one for name, one in resolved.items() if name not in stack.no_deps and not own.mentions(name)}
    return replace(stack, resolved=resolved | stack.resolved, no_deps=stack.no_deps | no_deps)


def add_kaggle(draft: Draft) -> None:
    scaffold, root, settings, options = draft.scaffold, draft.root, draft.settings, draft.request.options
    draft.stack = _with_kaggles_library(draft)
    if not (options.policy or settings.submission.policy):
        message = "Kaggle's observations are not those that the agent was trained on. Write a function like this:\n"
        message += "def load(folder):\n    model = rlsubmit_eval.load_agent(folder)\n"
        message += "    return lambda observation: model(encode(observation.board, observation.mark))"
        raise UsageError(message, "Then add: --policy MODULE:load")
    if not settings.archive.game:
        raise UsageError("--profile kaggle needs the game.", "Name it, as in: --environment connectx")
    has_her_own = MAIN in draft.project.copies or (root / MAIN).is_file()
    name = free_name(root, MAIN, is_taken=has_her_own)
    scaffold.add(name, render("entry/main.py", her_main=HER_MAIN_IN_AN_ARCHIVE if name != MAIN else None))
    if name != MAIN:
        scaffold.notes.append(f"Your project has a {MAIN} of its own. In the archive, {name} takes that name.")
    scaffold.settings["archive.game"] = settings.archive.game
    if options.challenge:
        scaffold.settings["archive.competition"] = options.challenge
    if vendored := _vendored(draft):
        scaffold.settings["archive.vendor"] = vendored


def _vendored(draft: Draft) -> list[str]:
    """Those that were asked for, and the pure-Python libraries that the entrant's code imports."""
    scaffold, project, settings, options = draft.scaffold, draft.project, draft.settings, draft.request.options
    there = on_kaggle(settings)
    try:
        asked = {library_name(text.partition("==")[0]): text for text in read.requirements(list(options.vendor))}
    except ValueError as error:
        raise UsageError(f"--vendor: {error}", "Correct that value.") from None
    is_lean = options.lean or settings.submission.lean  # `pack` then vendors whatever the entry is seen to import.
    for name, (version, is_pure) in libraries_of(options.python, project.imported).items() if options.python else ():
        is_settled = "==" in asked.get(name, "") or any(
            text.startswith(f"{name}==") for text in settings.archive.vendor
        )
        if (name in there and name not in asked) or is_lean or is_settled:
            continue
        if is_pure or name in asked:
            asked[name] = f"{name}=={version}"
        else:
            scaffold.to_do.append(f"Kaggle is not known to have {name}. To put it into the archive: --vendor {name}")
    return with_dependencies(list(asked.values()), settings)
