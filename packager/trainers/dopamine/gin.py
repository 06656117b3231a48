"""Gin files with whatever they include, and the place of each in an entry."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packager.results.errors import UsageError
from packager.trainers.configuration import Configuration, Language, read_source

_INCLUDE = re.compile(r"""^([ \t]*include[ \t]+)('[^'\n]*'|"[^"\n]*")""", re.MULTILINE)
_IMPORT = re.compile(r"^[ \t]*(?:import[ \t]+([\w.]+)|from[ \t]+([\w.]+)[ \t]+import[ \t]+(\w+))", re.MULTILINE)
_STRING = re.compile(r"""'([^'\n]+)'|"([^"\n]+)\"""")


def _collect(paths: Sequence[str], bindings: Sequence[str], started_in: Path, root: Path | None) -> Configuration:
    """A file under `root` keeps its path if gin can read it there, with all that it includes.

    Any other gets one under `config/`, and its includes are rewritten to match.
    """
    configuration = Configuration(started_in)
    configuration.order = [_add(configuration, Path(path), (), root) for path in paths]
    for binding in bindings:
        if not re.match(r"\s*[\w./%-]+\s*=\s*\S", binding):
            raise UsageError(f"--gin-binding {binding!r} is not a binding.", "Write it as Name.parameter=value.")
    if bindings:
        name = _free_name(configuration, "bindings", None)
        configuration.files[name] = "".join(f"{binding.strip()}\n" for binding in bindings)
        configuration.order.append(name)
    text = configuration.statements = re.sub(r"#.*", "", "\n".join(configuration.files.values()))
    configuration.imports = [plain or f"{package}.{name}" for plain, package, name in _IMPORT.findall(text)]
    configuration.strings = [single or double for single, double in _STRING.findall(_INCLUDE.sub("", text))]
    return configuration


def _rooted(text: str, folder: Path) -> str:
    """Gin looks in the working folder first, which may have a config/ of its own."""
    return re.sub(r"(?m)^([ \t]*include[ \t]+')", lambda match: f"{match[1]}{folder.as_posix()}/", text)


def _statements(text: str) -> list[str]:
    return [" ".join(line.split()) for line in re.sub(r"(?m)#.*|^\s*include .*", "", text).splitlines() if line.strip()]


def _bindings(text: str) -> dict[str, str]:
    """A value may go on over several lines, which are then indented."""
    joined = re.sub(r"\\?\n[ \t]+", " ", re.sub(r"#.*", "", text))
    return dict(re.findall(r"(?m)^([\w./]+)[ \t]*=[ \t]*(\S.*?)[ \t]*$", joined))


def _free_name(configuration: Configuration, stem: str, original: str | None) -> str:
    """`original` is the place of the file itself, if that lies in the entry."""
    stem = re.sub(r"[^\w.-]+", "_", stem, flags=re.ASCII).lstrip(".")
    taken = {name.lower() for name in (*configuration.files, original or "")}
    names = (f"config/{stem}{f'_{number}' if number > 1 else ''}.gin" for number in range(1, len(taken) + 2))
    return next(name for name in names if name.lower() not in taken)


def _add(configuration: Configuration, path: Path, above: tuple[Path, ...], root: Path | None) -> str:
    real = path.resolve()
    if real in above:
        raise UsageError(f"{path} includes itself.", "Remove that include.")
    if real in configuration.sources:
        return configuration.sources[real]
    text = read_source(path)
    original = real.relative_to(root).as_posix() if root and real.is_relative_to(root) else None
    stays = original if root and _works_in_place(configuration, real, root, ()) else None
    name = configuration.sources[real] = stays or _free_name(configuration, path.stem, original)
    configuration.files[name] = text
    included = iter([_add(configuration, found, (*above, real), root) for _, found in _includes(configuration, real)])
    if not stays:
        configuration.files[name] = _INCLUDE.sub(lambda match: f"{match[1]}'{next(included)}'", text)
    return name


def _works_in_place(configuration: Configuration, path: Path, root: Path, above: tuple[Path, ...]) -> bool:
    """In an entry, gin looks for an included file where training was started, and at the root."""
    if not path.is_relative_to(root) or path in above or json.detect_encoding(path.read_bytes()) != "utf-8":
        return False
    places = [place for place in (configuration.started_in, root) if place.is_relative_to(root)]
    for written, found in _includes(configuration, path):
        is_found = not Path(written).is_absolute() and any((place / written).resolve() == found for place in places)
        if not (is_found and _works_in_place(configuration, found, root, (*above, path))):
            return False
    return True


def _includes(configuration: Configuration, path: Path) -> Iterator[tuple[str, Path]]:
    """Each include as it is written, and the file that it means."""
    text = read_source(path)
    for match in _INCLUDE.finditer(text):
        try:
            wanted = str(ast.literal_eval(match[2].replace("\\\\", "/").replace("\\", "/")))
        except (SyntaxError, ValueError):
            wanted = match[2][1:-1]
        # Gin looks in the working directory. That may have been any folder above the file.
        places = (configuration.started_in, *path.parents)
        found = next((place / wanted for place in places if (place / wanted).is_file()), None)
        if found is None:
            line = text.count("\n", 0, match.start()) + 1
            fix = "Run this from the folder in which you started training."
            raise UsageError(f"{path}, line {line}: the included file {wanted} was not found.", fix)
        yield match[2][1:-1], found.resolve()


LANGUAGE = Language(".gin", "policy.gin_files", _collect, _rooted, _statements, _bindings)
