"""`init`: makes a submission repository, or adopts one. A user's file is never overwritten."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from packager.entry.carrying import show_renewal, stale_copies
from packager.entry.planning import Plan, plan_init
from packager.entry.project.copies import remember_origins
from packager.entry.project.training_side import remember
from packager.entry.scaffold.ignored_flags import unapplied_flags
from packager.entry.scaffold.image import image_sources
from packager.entry.scaffold.model import Scaffold
from packager.entry.scaffold.request import EntryOptions
from packager.entry.scaffold.unfinished import left_to_the_entrant
from packager.images.packages import pins_file
from packager.images.recipe import recipe_for
from packager.images.resolving import judge_packages
from packager.images.wheels import wheels_for
from packager.repo.candidate import require_settled
from packager.repo.git import Repository, at, find_work_tree
from packager.repo.hook import install_hook
from packager.repo.journal import adding, create_repository, undo_unfinished_init
from packager.repo.lfs_setup import enable_lfs, require_lfs
from packager.repo.lock import exclusive
from packager.repo.patterns import with_lines
from packager.repo.written import remember_written
from packager.results.errors import UsageError
from packager.results.outcome import Outcome, Step
from packager.settings import SETTINGS_FILE, Flags, Settings, load_settings, with_values
from packager.system.guard import Claim
from packager.system.paths import read_if_present
from packager.targets import target_of
from packager.text.phrases import count, listing, suggestion
from packager.text.templating import render
from packager.trainers import CONFIGURATION
from packager.trainers.runs.locate import locate

CI_FILES = {"github": ".github/workflows/rlsubmit.yml", "gitlab": ".gitlab-ci.yml"}
_GROWING = ("policy.imports", "policy.paths", "evaluation.stand_ins", "archive.vendor", "submission.allowed_secrets")


@dataclass(frozen=True)
class InitOptions:
    entry: EntryOptions = field(default_factory=EntryOptions)
    flags: Flags = field(default_factory=Flags)
    ci: str | None = None
    ci_source: str | None = None
    hook: bool = False


def init(outcome: Outcome, run_path: Path | None, path: Path, options: InitOptions) -> None:
    root = _root(path)
    require_lfs(at(Path.cwd()))
    repository = find_work_tree(root) if (root / ".git").exists() else None
    if repository:
        require_settled(repository)
        with exclusive(repository):
            undo_unfinished_init(repository)
    settings = load_settings(read_if_present(root / SETTINGS_FILE), options.flags)
    outcome.grades = settings.rules
    plan = None
    if run_path:
        run = locate(run_path, any_file=bool(options.entry.policy or settings.submission.policy))
        plan = plan_init(outcome, run, root, repository, settings, options.entry, target_of(settings))
    elif not (options.ci or options.hook):
        raise UsageError("init needs the training run.", "rlsubmit init RUN --gin FILE")
    else:
        find_work_tree(path)
    scaffold = plan.scaffold if plan else Scaffold()
    if options.ci:
        _add_ci_job(scaffold, options.ci, options.ci_source)
    if blocked := [name for name in (*scaffold.files, *(plan.renewal.new if plan else ())) if _is_blocked(root, name)]:
        raise UsageError(f"A file or link stands where {blocked[0]} needs a folder.", "Move it away.")

    # Nothing has been changed up to here.
    repository = repository or create_repository(root)
    enable_lfs(repository)
    new = {name: content for name, content in scaffold.files.items() if not os.path.lexists(root / name)}
    kept = [name for name, ours in scaffold.files.items() if name not in new and read_if_present(root / name) != ours]
    copies = {name: original.read() for name, original in plan.renewal.new.items()} if plan else {}
    stored = load_settings(read_if_present(root / SETTINGS_FILE) or scaffold.files.get(SETTINGS_FILE))
    with exclusive(repository), adding(repository, new | copies):
        _write(repository, scaffold, new, kept, settings.submission.entrypoint)
        if plan:
            _copy(outcome, repository, plan, copies)
            _complete(outcome, root, plan.scaffold, kept, stored, options.entry)
    hook = install_hook(repository, settings.submission.tag_prefix) if options.hook else None

    written = outcome.figures.written = [*new, *copies]
    outcome.figures.kept = kept
    rows = {"wrote": listing(written, 20), "kept yours": listing(kept, 20), "hook": str(hook or "")}
    outcome.steps += [Step(name, figure) for name, figure in rows.items() if figure]
    outcome.notes += scaffold.notes if written else []
    _explain_kept(outcome, kept, options.ci)
    if plan:
        _find_what_is_left(outcome, repository, plan, kept, stored, settings, options.entry)
    outcome.figures.ready = outcome.ok and not outcome.to_do
    outcome.headline = _headline(path, outcome.to_do, has_changed=bool(written or hook or outcome.figures.renewed))
    outcome.next_command = repository.printed_rlsubmit("pack", str(run_path)) if run_path else ""


def _headline(path: Path, to_do: list[str], *, has_changed: bool) -> str:
    left = f"{path} has {count(len(to_do), 'thing')} to do before it is packed."
    if has_changed:
        return left if to_do else f"{path} is ready."
    return f"Nothing changed. {left}" if to_do else "Nothing changed."


def _explain_kept(outcome: Outcome, kept: list[str], ci: str | None) -> None:
    if ci and CI_FILES[ci] in kept:
        outcome.to_do.append(f"--ci was not applied to {CI_FILES[ci]}. Edit that, or delete it and run this again.")
    if kept:
        outcome.notes.append("A file that exists is never overwritten. Delete it to have it written anew.")


def _add_ci_job(scaffold: Scaffold, host: str, source: str | None) -> None:
    if host not in CI_FILES:
        raise UsageError(f"--ci {host} is not known.", suggestion(host, CI_FILES))
    scaffold.add(CI_FILES[host], render(f"ci/{host}.yml", source=source))


def _write(repository: Repository, scaffold: Scaffold, new: dict[str, bytes], kept: list[str], entrypoint: str) -> None:
    for name, content in new.items():
        Claim(repository.root / name, None).write(content, executable=name == entrypoint)
    tracked = set(repository.fields("ls-files", "-z"))
    remember_written(repository, (name for name in scaffold.files if name not in kept and name not in tracked))


def _complete(
    outcome: Outcome, root: Path, scaffold: Scaffold, kept: list[str], stored: Settings, options: EntryOptions
) -> None:
    """Adds what the user's own files lack. Doing that twice does no more than once."""
    if ".gitignore" in kept:
        _ignore(outcome, root, scaffold.ignored)
    if SETTINGS_FILE in kept:
        _complete_settings(outcome, root, stored, scaffold, options)


def _ignore(outcome: Outcome, root: Path, lines: list[str]) -> None:
    """Otherwise one `git add .` would commit gigabytes of replay, or each archive."""
    before = (root / ".gitignore").read_bytes()
    if (after := with_lines(before, lines)) != before:
        Claim.holding(root / ".gitignore", before).write(after)
        outcome.steps.append(Step("extended", f".gitignore, with {listing(lines)}"))


def _complete_settings(
    outcome: Outcome, root: Path, stored: Settings, scaffold: Scaffold, options: EntryOptions
) -> None:
    """Adds the keys that the user's file lacks, and the items that its lists lack, or other configuration files."""
    changes: dict[str, object] = {}
    for key, value in scaffold.settings.items():
        present = stored.values()[key]
        lacking = [item for item in value if item not in present] if isinstance(value, list) else []
        if not present or (key in ("submission.lean", "submission.shrink") and present != value):
            changes[key] = value
        elif key in _GROWING and lacking:
            changes[key] = [*present, *lacking]
        elif key == CONFIGURATION.setting and options.configuration_files and lacking:
            changes[key] = value
    if changes:
        before = read_if_present(root / SETTINGS_FILE)
        Claim.holding((root / SETTINGS_FILE).resolve(), before).write(with_values(before, changes))
        outcome.steps.append(Step("set", f"{listing(changes)} in {SETTINGS_FILE}"))


def _copy(outcome: Outcome, repository: Repository, plan: Plan, new: dict[str, bytes]) -> None:
    renewal = plan.renewal
    for name, original in (renewal.new | renewal.renewed).items():
        renewal.claims[name].write(new.get(name) or original.read(), executable=original.is_executable)
    tracked = set(repository.fields("ls-files", "-z"))
    # The image cannot be built without these.
    remember_written(repository, image_sources(repository.root) - tracked - plan.project.withheld.keys())
    remember(repository, plan.side)
    remember_origins(repository, renewal.origins)
    show_renewal(outcome, renewal)
    if plan.project.in_place:
        outcome.steps.append(Step("in place", listing(sorted(plan.project.in_place), 20)))


def _find_what_is_left(
    outcome: Outcome,
    repository: Repository,
    plan: Plan,
    kept: list[str],
    stored: Settings,
    settings: Settings,
    options: EntryOptions,
) -> None:
    """Finds out what keeps the entry from being ready. `stored` is what its settings file said before."""
    root = repository.root
    if options.python:
        outcome.steps.append(Step("training", f"pack will play the reference with {plan.side.python}"))
    outcome.to_do += plan.scaffold.to_do
    outcome.to_do += unapplied_flags(root, plan.scaffold, kept, options, stored, settings.profile)
    for finding in stale_copies(repository, plan.renewal, plan.renewal.origins):
        outcome.to_do.append(f"{finding.path}: {finding.message} {finding.fix}")
    outcome.to_do += left_to_the_entrant(root, load_settings(read_if_present(root / SETTINGS_FILE)))
    if pins_file(root):
        outcome.progress("resolving the packages")
        recipe = recipe_for(root, settings)
        outcome.add(*judge_packages(root, recipe, settings, wheels_for(root, recipe, settings)))


def _root(path: Path) -> Path:
    """The entry around the folder, if there is one. A folder in any other repository becomes one of its own."""
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is not a folder.", "Give the submission repository with -C.")
    if path.is_dir() and not (path / ".git").exists() and at(path).maybe("rev-parse", "--git-dir"):
        outer = find_work_tree(path).root
        if (outer / SETTINGS_FILE).exists() or (outer / "aicrowd.json").exists():
            return outer
    return path.resolve()


def _is_blocked(root: Path, name: str) -> bool:
    parents = [root / parent for parent in Path(name).parents][:-1]
    return any(parent.is_symlink() or (parent.exists() and not parent.is_dir()) for parent in parents)
