"""What RL Zoo records of a run, as plain data. Its YAML names Python objects, and none of them is built here."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from packager.checkpoint.folder import Damaged, Folder, read_small
from packager.text.decoding import MAX_TEXT_BYTES

FILES = ("/config.yml", "/args.yml")
_HARMLESS_VECTOR_WRAPPERS = ("VecMonitor", "VecCheckNan")
_RENAMED = {
    "utils.wrappers.": "rl_zoo3.wrappers.",
    "gym_minigrid.": "minigrid.",
    "gym.wrappers.": "gymnasium.wrappers.",
}
_IN_THE_LOADER = ("AtariWrapper", "TimeFeatureWrapper", "HistoryWrapper")
_STOCK = ("stable_baselines3.", "sb3_contrib.", "rl_zoo3.")
_MAX_VALUES = 10_000


class _Object:
    """Stands for a Python object that is not plain data."""


class _Class(str):
    """Stands for a class or a function, by its name."""


def _inert(loader: Any, tag: str, node: Any) -> Any:
    if tag == "object/apply:collections.OrderedDict":
        return {key: value for pairs in loader.construct_sequence(node, deep=True) for key, value in pairs}
    if tag == "tuple":
        return tuple(loader.construct_sequence(node, deep=True))
    return _Class(tag.removeprefix("name:")) if tag.startswith("name:") else _Object()


def _document(folder: Folder, name: str) -> dict[str, Any]:
    import yaml  # `check` loads every trainer, and should not pay for this.

    class Loader(yaml.SafeLoader):
        pass

    Loader.add_multi_constructor("tag:yaml.org,2002:python/", _inert)
    try:
        return dict(yaml.load(read_small(folder, name, MAX_TEXT_BYTES), Loader) or {})
    except (yaml.YAMLError, ValueError, TypeError, RecursionError, AttributeError, KeyError) as error:
        raise Damaged(name, f"cannot be read: {' '.join(str(error).split())[:200]}") from None


def _is_plain(value: Any) -> bool:
    """Also false for one that YAML's aliases make enormous."""
    pending = [value]
    for _ in range(_MAX_VALUES):
        if not pending:
            return True
        item = pending.pop()
        if isinstance(item, (dict, list, tuple)):
            pending += [*item, *item.values()] if isinstance(item, dict) else item
        elif isinstance(item, _Class) or not (item is None or isinstance(item, (str, int, float))):
            return False
    return False


def read_zoo(folder: Folder) -> dict[str, Any]:
    """Empty for a run that is not the Zoo's. The keys are those of the manifest's `playing`."""
    places = [name.removesuffix(FILES[0]) for name in folder.sizes if name.endswith(FILES[0]) and name.count("/") == 1]
    place = next((one for one in places if one + FILES[1] in folder.sizes), None)
    if place is None:
        return {}
    config, arguments = (_document(folder, place + name) for name in FILES)
    wrappers, vector_wrappers = (_named(config.get(key) or []) for key in ("env_wrapper", "vec_env_wrapper"))
    playing = {
        "environment": arguments.get("env"),
        "arguments": arguments.get("env_kwargs") or config.get("env_kwargs") or {},
        "imports": arguments.get("gym_packages") or [],
        "wrappers": wrappers,
        "frame_stack": config.get("frame_stack") or 0,
        "normalised": config.get("normalize") or False,
        "unsupported": vector_wrappers,
    }
    if unusable := [key for key, value in playing.items() if not _is_plain(value)]:
        return {"environment": place, "unsupported": [f"a Python object among its {key}" for key in unusable]}
    playing["wrappers"] = [(_as_named_today(name), _for_json(arguments)) for name, arguments in wrappers]
    playing["arguments"] = _for_json(playing["arguments"])
    playing["unsupported"] = [name for name, _ in vector_wrappers if not name.endswith(_HARMLESS_VECTOR_WRAPPERS)]
    # The Zoo evaluates a text such as "dict(norm_obs=False)".
    settings = json.dumps(playing["normalised"]).lower()
    playing["normalised"] = bool(playing["normalised"]) and not re.search(r"norm_obs\W+false", settings)
    if not (isinstance(playing["environment"], str) and isinstance(playing["imports"], list)):
        raise Damaged(place + FILES[1], "names no environment")
    return playing


def _named(wrappers: Any) -> list[tuple[str, Any]]:
    """Each is a class's name, alone or with its arguments."""
    named: list[tuple[str, Any]] = []
    for one in wrappers if isinstance(wrappers, list) else [wrappers]:
        name, arguments = next(iter(one.items()), ("", {})) if isinstance(one, dict) else (one, {})
        named.append((str(name), arguments or {}))
    return named


def _as_named_today(wrapper: str) -> str:
    old = next((old for old in _RENAMED if wrapper.startswith(old)), None)
    return _RENAMED[old] + wrapper.removeprefix(old) if old else wrapper


def _for_json(arguments: Any) -> Any:
    """JSON has no tuples, and its keys are texts. Such arguments are kept as a Python literal."""
    return arguments if json.loads(json.dumps(arguments, skipkeys=True)) == arguments else repr(arguments)


def modules_needed(playing: Mapping[str, Any]) -> list[str]:
    """The loader has its own versions of the commonest wrappers."""
    wrappers = [name.rpartition(".") for name, _ in playing.get("wrappers", ())]
    own = [module for module, _, kind in wrappers if not (kind in _IN_THE_LOADER and module.startswith(_STOCK))]
    return [*map(str, playing.get("imports", ())), *own]


def is_atari(playing: Mapping[str, Any]) -> bool:
    return any(name.endswith(".AtariWrapper") for name, _ in playing.get("wrappers", ()))
