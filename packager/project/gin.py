"""Copies gin files with whatever they include."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packager.results.errors import UsageError
from packager.text.decoding import TextError, read_text

_INCLUDE = re.compile(r"""^([ \t]*include[ \t]+)('[^'\n]*'|"[^"\n]*")""", re.MULTILINE)
_IMPORT = re.compile(r"^[ \t]*(?:import[ \t]+([\w.]+)|from[ \t]+([\w.]+)[ \t]+import[ \t]+(\w+))", re.MULTILINE)


@dataclass
class Configuration:
    started_in: Path
    files: dict[str, str] = field(default_factory=dict)
    """By path in the repository."""
    order: list[str] = field(default_factory=list)
    """The files to parse, without those that they include."""
    sources: dict[Path, str] = field(default_factory=dict)

    @property
    def statements(self) -> str:
        """Everything, without comments."""
        return re.sub(r"#.*", "", "\n".join(self.files.values()))

    @property
    def imports(self) -> list[str]:
        return [plain or f"{package}.{name}" for plain, package, name in _IMPORT.findall(self.statements)]


def read_source(path: Path) -> str:
    try:
        return read_text(path)
    except TextError as error:
        raise UsageError(f"{path} cannot be read: {error}.", "Save it as UTF-8.") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise UsageError(f"{path} is not a file.", "Check the path.") from None


def collect(paths: Sequence[Path], bindings: Sequence[str], started_in: Path) -> Configuration:
    """`started_in` is the folder that training was started in."""
    configuration = Configuration(started_in)
    configuration.order = [_copy(configuration, path, ()) for path in paths]
    for binding in bindings:
        if not re.match(r"\s*[\w./%-]+\s*=\s*\S", binding):
            raise UsageError(f"--gin-binding {binding!r} is not a binding.", "Write it as Name.parameter=value.")
    if bindings:
        name = _free_name(configuration, "bindings")
        configuration.files[name] = "".join(f"{binding.strip()}\n" for binding in bindings)
        configuration.order.append(name)
    return configuration


def _free_name(configuration: Configuration, stem: str) -> str:
    stem = re.sub(r"[^\w.-]+", "_", stem, flags=re.ASCII).lstrip(".")
    taken = {name.lower() for name in configuration.files}
    names = (f"config/{stem}{f'_{number}' if number > 1 else ''}.gin" for number in range(1, len(taken) + 2))
    return next(name for name in names if name.lower() not in taken)


def _copy(configuration: Configuration, path: Path, above: tuple[Path, ...]) -> str:
    real = path.resolve()
    if real in above:
        raise UsageError(f"{path} includes itself.", "Remove that include.")
    if real in configuration.sources:
        return configuration.sources[real]
    text = read_source(path)
    name = configuration.sources[real] = _free_name(configuration, path.stem)
    configuration.files[name] = ""

    def relocated(match: re.Match[str]) -> str:
        try:
            wanted = str(ast.literal_eval(match[2].replace("\\\\", "/").replace("\\", "/")))
        except (SyntaxError, ValueError):
            wanted = match[2][1:-1]
        # Gin looks in the working directory. That may have been any folder above the file.
        places = (configuration.started_in, *real.parents)
        found = next((place / wanted for place in places if (place / wanted).is_file()), None)
        if found is None:
            line = text.count("\n", 0, match.start()) + 1
            fix = "Run this from the folder in which you started training."
            raise UsageError(f"{path}, line {line}: the included file {wanted} was not found.", fix)
        return f"{match[1]}'{_copy(configuration, found, (*above, real))}'"

    configuration.files[name] = _INCLUDE.sub(relocated, text)
    return name
