"""Which of a project's files git ignores, whether the project is a repository yet or not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from packager.repo.clean_room import clean_room
from packager.repo.git import Repository, at, nul_joined
from packager.text.portable import decode_name


def ignored_files(paths: Iterable[Path], project: Path) -> set[Path]:
    """A link counts as ignored if it is, or if the file that it leads to is."""
    places: dict[Path, set[Path]] = defaultdict(set)
    for path in paths:
        for place in (path.parent.resolve() / path.name, path.resolve()):
            places[place].add(path)
    by_top: dict[Path, list[Path]] = defaultdict(list)
    for place in places:
        by_top[_top_of(place, project)].append(place)
    ignored = (place for top, group in by_top.items() for place in _ignored_below(top, group, project))
    return {path for place in ignored for path in places[place]}


def _top_of(path: Path, project: Path) -> Path:
    otherwise = project if path.is_relative_to(project) else path.parent
    return next((folder for folder in path.parents if (folder / ".git").exists()), otherwise)


def _ignored_below(top: Path, paths: list[Path], project: Path) -> list[Path]:
    if (top / ".git").exists() and top in project.parents and _ask(at(top), top, [project]):
        # A repository that ignores the whole project, as one for a home folder may, says nothing of its files.
        return _by_ignore_files(project, [path for path in paths if path.is_relative_to(project)]) or []
    ignored = _ask(at(top), top, paths) if (top / ".git").exists() else None
    return (_by_ignore_files(top, paths) or []) if ignored is None else ignored


def _by_ignore_files(top: Path, paths: list[Path]) -> list[Path] | None:
    """For a folder that is no repository, or whose repository git refuses to open."""
    with clean_room({}) as room:
        return _ask(at(top).using(**room.variables, GIT_DIR=str(room.git_dir), GIT_WORK_TREE=str(top)), top, paths)


def _ask(repository: Repository, top: Path, paths: list[Path]) -> list[Path] | None:
    """None if git gives no answer."""
    names = [f"./{path.relative_to(top).as_posix()}" for path in paths]
    result = repository.attempt("check-ignore", "-z", "--stdin", stdin=nul_joined(names))
    return [top / name for name in decode_name(result.stdout).split("\0")[:-1]] if result.returncode < 2 else None
