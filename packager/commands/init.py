"""`init`: makes a submission repository, or adopts one. A user's file is never overwritten."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packager.checkpoint.choose import choose
from packager.checkpoint.locate import locate
from packager.project.training_side import TrainingSide, remember, remembered
from packager.repo.candidate import require_settled
from packager.repo.git import Repository, at, find_work_tree
from packager.repo.hook import install_hook
from packager.repo.lfs_setup import enable_lfs, require_lfs
from packager.repo.patterns import with_lines
from packager.repo.written import remember_written
from packager.results.errors import SubmissionError, UsageError
from packager.results.figures import (
    CheckpointName,
)
from packager.results.outcome import Outcome, Step
from packager.scaffold.entry import Scaffold, plan_entry
from packager.scaffold.request import EntryOptions
from packager.scaffold.unapplied import unapplied_flags
from packager.settings import DEFAULT_CHECKPOINT, KEYS, SETTINGS_FILE, Flags, Settings, load_settings, with_values
from packager.submission.placement import Placement, place
from packager.system.paths import read_if_present, write_atomically
from packager.text.phrases import listing, suggestion
from packager.text.templating import render

CI_FILES = {"github": ".github/workflows/rlsubmit.yml", "gitlab": ".gitlab-ci.yml"}


@dataclass(frozen=True)
class InitOptions:
    entry: EntryOptions = field(default_factory=EntryOptions)
    flags: Flags = field(default_factory=Flags)
    ci: str | None = None
    ci_source: str | None = None
    hook: bool = False


def init(outcome: Outcome, run_path: Path | None, path: Path, options: InitOptions) -> None:
    root = _root(path)
    settings = load_settings(read_if_present(root / SETTINGS_FILE), options.flags)
    stored = load_settings(read_if_present(root / SETTINGS_FILE))
    require_lfs(at(Path.cwd()))
    if (root / ".git").exists():
        require_settled(find_work_tree(root))
    training_side = options.entry.training_side()
    scaffold, placement = Scaffold(), None
    if run_path:
        scaffold, placement = _plan(outcome, run_path, root, settings, options.entry)
    elif not (options.ci or options.hook):
        raise UsageError("init needs the training run.", "rlsubmit init RUN --gin FILE")
    else:
        find_work_tree(path)
    if options.ci:
        _add_ci_job(scaffold, options.ci, options.ci_source)
    if blocked := [name for name in scaffold.files if _is_blocked(root, name)]:
        raise UsageError(f"A file or link stands where {blocked[0]} needs a folder.", "Move it away.")

    # Nothing has been changed up to here.
    root.mkdir(parents=True, exist_ok=True)
    if not (root / ".git").exists():
        at(root).run("init", "--quiet")
    repository = find_work_tree(root)
    enable_lfs(repository)
    new, kept = _write(repository, scaffold, settings.entrypoint)
    if placement and ".gitignore" in kept:
        _ignore_the_run(outcome, root, placement)
    if SETTINGS_FILE in kept:
        _complete_settings(outcome, root, settings, scaffold)
    if run_path:
        _remember(outcome, repository, training_side)
    hook = install_hook(repository, settings.tag_prefix) if options.hook else None

    outcome.figures.written, outcome.figures.kept = new, kept
    rows = {"wrote": listing(new, 20), "kept yours": listing(kept, 20), "hook": str(hook or "")}
    outcome.steps += [Step(name, figure) for name, figure in rows.items() if figure]
    outcome.notes += scaffold.notes if new else []
    outcome.notes += unapplied_flags(root, scaffold, kept, options.entry, stored, settings.profile)
    outcome.notes += _advice(root, new, kept, settings, options, has_run=run_path is not None)
    outcome.headline = f"{path} is ready." if new or hook else "Nothing changed."
    outcome.next_command = repository.printed_rlsubmit("pack", str(run_path)) if run_path else ""


def _add_ci_job(scaffold: Scaffold, host: str, source: str | None) -> None:
    if host not in CI_FILES:
        raise UsageError(f"--ci {host} is not known.", suggestion(host, CI_FILES))
    scaffold.add(CI_FILES[host], render(f"ci/{host}.yml", source=source))


def _write(repository: Repository, scaffold: Scaffold, entrypoint: str) -> tuple[list[str], list[str]]:
    """Writes the files that are absent. Returns their names, and those of the user's files that differ from ours."""
    root, files = repository.root, scaffold.files
    new = [name for name in files if not os.path.lexists(root / name)]
    kept = [name for name, content in files.items() if name not in new and read_if_present(root / name) != content]
    for name in new:
        write_atomically(root / name, files[name], executable=name == entrypoint)
    tracked = set(repository.fields("ls-files", "-z"))
    remember_written(repository, (name for name in files if name not in kept and name not in tracked))
    return new, kept


def _ignore_the_run(outcome: Outcome, root: Path, placement: Placement) -> None:
    """Otherwise one `git add .` would commit gigabytes of replay."""
    before = (root / ".gitignore").read_bytes()
    if (after := with_lines(before, placement.ignore_lines())) != before:
        write_atomically(root / ".gitignore", after)
        outcome.steps.append(Step("extended", ".gitignore, with the training run's folders"))


def _complete_settings(outcome: Outcome, root: Path, settings: Settings, scaffold: Scaffold) -> None:
    """Adds the keys that the user's file lacks. A value that it has stays."""
    absent = {key: value for key, value in scaffold.settings.items() if not getattr(settings, KEYS[key][0])}
    if absent:
        write_atomically((root / SETTINGS_FILE).resolve(), with_values(read_if_present(root / SETTINGS_FILE), absent))
        outcome.steps.append(Step("extended", f"{SETTINGS_FILE}, with {listing(absent)}"))


def _remember(outcome: Outcome, repository: Repository, given: TrainingSide) -> None:
    side = given.over(remembered(repository))
    remember(repository, side)
    if given.python:
        outcome.steps.append(Step("training", f"pack will play the reference with {side.python}"))


def _advice(
    root: Path, new: list[str], kept: list[str], settings: Settings, options: InitOptions, *, has_run: bool
) -> Iterator[str]:
    if options.ci and CI_FILES[options.ci] in kept:
        yield f"--ci was not applied to {CI_FILES[options.ci]}. Edit that, or delete it and run this again."
    if kept:
        yield "A file that exists is never overwritten. Delete it to have it written anew."
    if has_run and not _uses_runtime(root):
        yield "Add to your script, before the agent is built: import rlsubmit_eval; rlsubmit_eval.install()"
    if "aicrowd.json" in new and not options.entry.challenge and settings.challenge == Settings.challenge:
        yield "Put your challenge's id into aicrowd.json."


def _root(path: Path) -> Path:
    """The entry around the folder, if there is one. A folder in any other repository becomes one of its own."""
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is not a folder.", "Give the submission repository with -C.")
    if path.is_dir() and not (path / ".git").exists() and at(path).maybe("rev-parse", "--git-dir"):
        outer = find_work_tree(path).root
        if (outer / SETTINGS_FILE).exists() or (outer / "aicrowd.json").exists():
            return outer
    return path.resolve()


def _plan(
    outcome: Outcome, run_path: Path, root: Path, settings: Settings, options: EntryOptions
) -> tuple[Scaffold, Placement]:
    run = locate(run_path)
    try:
        choice = choose(run)
    except SubmissionError:
        if any(not iteration.missing for iteration in run.iterations):
            raise
        choice = choose(run, str(run.iterations[-1].number))  # `pack --iteration` may still rescue it.
    placement = place(root, run, next(iter(settings.checkpoints), DEFAULT_CHECKPOINT))
    outcome.figures.checkpoint = CheckpointName(run.format.name, choice.iteration.number)
    outcome.steps.append(Step("run", f"{run.format.name}; its checkpoint will go to {placement.folder}/"))
    return plan_entry(root, choice, placement, settings, options), placement


def _is_blocked(root: Path, name: str) -> bool:
    parents = [root / parent for parent in Path(name).parents][:-1]
    return any(parent.is_symlink() or (parent.exists() and not parent.is_dir()) for parent in parents)


def _uses_runtime(root: Path) -> bool:
    scripts = (path for pattern in ("*.py", "*/*.py") for path in root.glob(pattern) if path.stem != "rlsubmit_eval")
    return any(path.is_file() and b"rlsubmit_eval" in path.read_bytes() for path in scripts)
