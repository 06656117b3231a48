"""Tells which of the exceptions that an archive hides are about its weights, by reading the code around each.

Sound bots hide many: they try one path after another, guard an optional import, or end a search by raising.
"""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packager.results.findings import Finding
from packager.system.paths import VENDOR
from packager.system.python_imports import nodes_of
from packager.targets.kaggle.events import Swallowed

_ENDINGS = (
    r"pt|pth|npz|npy|onnx|pkl|pickle|h5|hdf5|keras|safetensors|bin|ckpt|joblib|msgpack|model|weights|tflite|jit|ubj"
)
_BY_NAME = r"(?:weight|model|polic|ckpt|checkpoint|agent|ppo|dqn)[\w.-]*\.(?:zip|json|txt|csv|gz|xz|dat|tar)"
_WEIGHTS = rf"(?:[\w.-]+\.(?:{_ENDINGS})|[\w.-]*{_BY_NAME})(?:\.(?:gz|xz|bz2))?"
_READERS = (
    r"load|loads|load_\w+|loadtxt|frombuffer|fromfile|b\d\ddecode|a85decode|decompress|unpack|InferenceSession|Booster"
)
_MISSING = re.compile(r"No such file|does not exist|doesn't exist|NO_SUCHFILE|FileNotFoundError")
_BLOB = re.compile(rb"\S{300}|(?:\S{60,100}\s+){5}")
_PRECISE_NUMBER = re.compile(rb"\d\.\d{4}")
FEWEST_NUMBERS = 100
"""That count as weights, in Python source."""
_FIX = "Put the weights into the archive, and let a failure to load them end the agent."


@dataclass(frozen=True)
class _Hidden:
    swallowed: Swallowed
    missing: str | None
    """The name of the weights' file that was not found."""
    is_reading: bool
    """Whether the block that it ended was there to read something."""
    is_retried: bool
    """Whether the code goes on to read in another way."""
    is_expected: bool
    """Whether the handler names the kind of exception."""


@dataclass
class Code:
    folder: Path
    files: Set[str]

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        own = (name for name in self.files if name.endswith(".py") and not name.startswith(f"{VENDOR}/"))
        return {name: (self.folder / name).read_bytes() for name in sorted(own)}

    @cached_property
    def _names(self) -> set[str]:
        return set(map(posixpath.basename, self.files))

    @cached_property
    def with_blobs(self) -> list[str]:
        """The files that may hold weights: a long text, or many numbers."""
        return [
            name
            for name, source in self._sources.items()
            if _BLOB.search(source) or len(_PRECISE_NUMBER.findall(source)) >= FEWEST_NUMBERS
        ]

    @cached_property
    def names_absent_weights(self) -> bool:
        named = (re.findall(rf"""["'/]({_WEIGHTS})["']""".encode(), source) for source in self._sources.values())
        return any(name.decode() not in self._names for names in named for name in names)

    def suspects(self, swallowed: Sequence[Swallowed], opened: Set[str]) -> list[Swallowed]:
        """Those that may be why weights change nothing, the likeliest first. `opened` are the files that were."""
        found = set(map(posixpath.basename, opened))
        hidden = [one for one in map(self._read, swallowed) if one.missing not in found]
        of_weights = [one for one in hidden if one.missing or (one.is_reading and one.swallowed.is_raised)]
        others = [
            one
            for one in hidden
            if one.swallowed.is_raised and (not one.is_expected or "No module named" in one.swallowed.text)
        ]
        ordered = sorted(of_weights, key=lambda one: one.is_retried) + others
        return list({one.swallowed.text: one.swallowed for one in ordered}.values())

    def judge(
        self, swallowed: Sequence[Swallowed], *, has_weights: bool, has_read_blobs: bool
    ) -> Iterator[Finding | str]:
        """Of weights that no other judge can miss, because they are not there, or cannot be decoded."""
        for one in map(self._read, swallowed):
            text, (file, line) = one.swallowed.text, one.swallowed.places[-1]
            if one.missing and one.missing not in self._names:
                if has_weights and (one.is_retried or not one.swallowed.is_raised):
                    yield f"{file} looks for {one.missing}, which is not in the archive, and plays with other weights."
                    continue
                message = f"{one.missing} is not in the archive. The agent hides that, and plays on without it:\n{text}"
                yield Finding("policy-not-used", file, message, _FIX, line=line)
                return
            is_of_a_blob = self.with_blobs and one.is_reading and one.swallowed.is_raised and not _MISSING.search(text)
            if (
                is_of_a_blob
                and (file in self.with_blobs or not has_weights)
                and not (one.is_retried and has_read_blobs)
            ):
                message = f"The weights in its source cannot be read. The agent hides that, and plays on:\n{text}"
                fix = "Encode the weights again, and let a failure to load them end the agent."
                yield Finding("policy-not-used", file, message, fix, line=line)
                return

    def _read(self, swallowed: Swallowed) -> _Hidden:
        name = re.search(rf"{_WEIGHTS}(?![\w.])", swallowed.text.partition("\nat ")[0])
        is_scratch = re.search(r"/tmp/(?!rlsubmit-)|cache", swallowed.text.partition("\nat ")[0], re.IGNORECASE)
        missing = name[0] if name and _MISSING.search(swallowed.text) and not is_scratch else None
        around = [node for file, line in swallowed.places for node in self._around(file, line)]
        block = next((node for node in reversed(around) if isinstance(node, ast.Try) and node.handlers), None)
        if block is None or not swallowed.is_raised:
            return _Hidden(swallowed, missing, _reads(around[-1:]), is_retried=False, is_expected=True)
        is_in_a_loop = any(isinstance(node, ast.For) for node in around[: around.index(block)])
        kinds = [ast.unparse(one.type) if one.type else "Exception" for one in block.handlers]
        is_expected = not any(re.search(r"\b(?:Base)?Exception\b", kind) for kind in kinds)
        # A block that guards a whole turn reads nothing, whatever it holds.
        is_reading = _reads(around[-1:]) or (_reads(block.body) and not _returns_from_a_turn(block, around))
        return _Hidden(swallowed, missing, is_reading, is_in_a_loop or _reads(block.handlers), is_expected)

    def _around(self, file: str, line: int) -> list[ast.stmt]:
        """The statements that hold a line, the innermost last. A `try` counts only if the line is in its block."""
        if file not in self._statements:
            self._statements[file] = [
                one for one in nodes_of(self._sources.get(file, b"")) if isinstance(one, ast.stmt)
            ]
        around = [one for one in self._statements[file] if one.lineno <= line <= (one.end_lineno or 0)]
        return [one for one in around if not isinstance(one, ast.Try) or line <= (one.body[-1].end_lineno or 0)]

    @cached_property
    def _statements(self) -> dict[str, list[ast.stmt]]:
        return {}


def _reads(nodes: Sequence[ast.AST]) -> bool:
    calls = (inner.func for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Call))
    names = (ast.unparse(function) for function in calls if isinstance(function, (ast.Name, ast.Attribute)))
    return any(re.fullmatch(rf"(?!json\.loads)(?:.*\.)?_?(?:{_READERS})", name, re.DOTALL) for name in names)


def _returns_from_a_turn(block: ast.Try, around: Sequence[ast.stmt]) -> bool:
    functions = [node for node in around[: around.index(block)] if isinstance(node, ast.FunctionDef)]
    return bool(functions) and any(one.arg.lstrip("_").startswith("obs") for one in functions[-1].args.args)
