"""Readers for each kind of setting. Each takes a TOML value or a flag's text, and raises ValueError."""

from __future__ import annotations

import json
import math
import re
import shlex
from collections.abc import Callable, Collection
from pathlib import Path

from packager.system.paths import is_inside
from packager.text.phrases import suggestion
from packager.text.sizes import MB, parse_size


def line(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise ValueError(f"{value!r} is not one line of text in quotes")
    return value.strip()


def name(value: object) -> str:
    """An image, platform, remote, network or tag prefix, which must stay one word in a Dockerfile or a command."""
    if not re.fullmatch(r"\w[\w.:/@+,-]*", line(value), re.ASCII):
        raise ValueError(f"{value!r} is not a plain name")
    return line(value)


def one_of(choices: Collection[str]) -> Callable[[object], str]:
    def read(value: object) -> str:
        if line(value).lower() not in choices:
            raise ValueError(f"{value!r} is not known. {suggestion(line(value), choices)}")
        return line(value).lower()

    return read


def number(value: object) -> float:
    try:
        result = float(value) if isinstance(value, (int, float, str)) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"{value!r} is not a number")
    return result


def positive(value: object) -> float:
    if not 0 < number(value) < 1e9:
        raise ValueError(f"{value!r} is not above zero and below a billion")
    return number(value)


def whole(value: object) -> int:
    if not positive(value).is_integer():
        raise ValueError(f"{value!r} is not a whole number")
    return int(positive(value))


def size(value: object) -> int:
    return parse_size(str(value))


def limit(value: object) -> int | None:
    return None if str(value).lower() == "none" else size(value)


def memory(value: object) -> int:
    if not 16 * MB <= size(value) < 2**62:
        raise ValueError(f"{value!r} is not a usable cap: give at least 16MB, with its unit, as in 10GB")
    return size(value)


def gpus(value: object) -> str:
    return "all" if str(value).lower() == "all" else str(whole(value))


def path(value: object) -> str:
    text = line(value).replace("\\", "/").removeprefix("./").rstrip("/")
    if not is_inside(text):
        raise ValueError(f"{value!r} is not a path inside the repository")
    return text


def paths(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    if not items:
        raise ValueError("the list is empty")
    return tuple(dict.fromkeys(map(path, items)))


def words(value: object) -> tuple[str, ...]:
    return tuple(map(line, value)) if isinstance(value, list) else tuple(shlex.split(line(value)))


def table(value: object) -> dict[str, str]:
    if not isinstance(value, dict) or any(isinstance(item, (dict, list)) for item in value.values()):
        raise ValueError('it is not a table of the form { NAME = "value" }')
    if bad := [key for key in value if not re.fullmatch(r"[\w.-]+", key) or "\0" in str(value[key])]:
        raise ValueError(f"{bad[0]!r} has an unusable name or value")
    return {key: str(item).lower() if isinstance(item, bool) else str(item) for key, item in value.items()}


def options(value: object) -> dict[str, str]:
    """From a table, or from texts of the form KEY=VALUE."""
    if isinstance(value, dict):
        return {key: item if isinstance(item, str) else json.dumps(item, default=str) for key, item in value.items()}
    texts = lines(list(value) if isinstance(value, tuple) else value)
    if wrong := [text for text in texts if "=" not in text]:
        raise ValueError(f"{wrong[0]!r} is not of the form KEY=VALUE")
    return {text.partition("=")[0].strip(): text.partition("=")[2].strip() for text in texts}


def is_function_name(text: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", text) is not None


def function(value: object) -> str:
    if not is_function_name(line(value)):
        raise ValueError(f"{value!r} is not of the form module:function")
    return line(value)


def seed(value: object) -> int:
    if not (number(value).is_integer() and 0 <= number(value) < 2**31):
        raise ValueError(f"{value!r} is not a whole number from 0 to {2**31 - 1}")
    return int(number(value))


def seeds(value: object) -> tuple[int, ...]:
    if not isinstance(value, list) or not value:
        raise ValueError(f"{value!r} is not a list such as [11, 12, 13]")
    if len(set(map(seed, value))) < len(value):
        raise ValueError("a seed is given twice, which would make the intervals too narrow")
    return tuple(map(seed, value))


def modules(value: object) -> tuple[str, ...]:
    names = tuple(map(line, value if isinstance(value, list) else [value]))
    if wrong := [name for name in names if not all(part.isidentifier() for part in name.split("."))]:
        raise ValueError(f"{wrong[0]!r} is not a module's name, such as my_package.networks")
    return names


def folder(value: object) -> Path:
    if not Path(line(value)).is_dir():
        raise ValueError(f"{value!r} is not a folder")
    return Path(line(value)).absolute()


def flag(value: object) -> bool:
    if str(value).lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"{value!r} is neither true nor false")
    return str(value).lower() in ("true", "1")


def lines(value: object) -> tuple[str, ...]:
    return tuple(map(line, value if isinstance(value, list) else [value]))


def hosts(value: object) -> tuple[str, ...]:
    """Of a URL, the host and the port are taken."""
    found = [re.fullmatch(r"(?:https?://)?([\w.-]+(?::\d+)?)(?:/.*)?", text, re.ASCII) for text in lines(value)]
    if wrong := [text for text, match in zip(lines(value), found, strict=True) if not match]:
        raise ValueError(f"{wrong[0]!r} is not of the form HOST or HOST:PORT")
    return tuple(match[1].lower() for match in found if match)


def requirements(value: object) -> tuple[str, ...]:
    if wrong := [text for text in lines(value) if not re.fullmatch(r"\w[\w.-]*(?:==\w[\w.+!]*)?", text, re.ASCII)]:
        raise ValueError(f"{wrong[0]!r} is not of the form NAME or NAME==VERSION")
    return lines(value)


def exact_versions(value: object) -> tuple[str, ...]:
    if wrong := [text for text in requirements(value) if "==" not in text]:
        raise ValueError(f"{wrong[0]!r} has no ==VERSION, so one commit could give two archives")
    return lines(value)
