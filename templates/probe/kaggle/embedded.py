"""Shows the probe's readers the weights that lie in Python source: encoded in a long text, or written out as numbers.

A reader's result counts as embedded while `main.py` loads, and in a later call that has decoded something. Written-out
numbers have no reader, so the source is compiled with one around each large literal.
"""

import ast
import builtins
import importlib.machinery
import itertools
import os
import sys
import traceback
from typing import Any, Optional, Sequence, Set

from ...loader.hooks import _when_imported, _wrap
from ..looking import on_opening
from ..readers import reading

_DECODERS = {
    "base64": ("b64decode", "b85decode", "a85decode", "decodebytes"),
    **dict.fromkeys(("zlib", "lzma", "bz2", "gzip"), ("decompress",)),
}
_READER = "_rlsubmit_read_literal"
_FEWEST_FLOATS = 16
_FEWEST_BYTES = 64
_OF_A_LITERAL = (ast.List, ast.Tuple, ast.Dict, ast.Constant, ast.UnaryOp, ast.USub, ast.Load)


class _LiteralReading(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self.file = file

    def wrap(self, node: Any) -> Any:
        inner = list(ast.walk(node))
        if not all(isinstance(one, _OF_A_LITERAL) for one in inner):
            return self.generic_visit(node)
        floats = [repr(one.value) for one in inner if isinstance(one, ast.Constant) and type(one.value) is float]
        if sum(len(text) > len("0.125") for text in floats) < _FEWEST_FLOATS:  # Nobody tunes more digits by hand.
            return node
        arguments = [ast.Constant(self.file), node, ast.Constant(f"line {node.lineno}")]
        return ast.copy_location(ast.Call(ast.Name(_READER, ast.Load()), arguments, []), node)

    visit_List = visit_Tuple = visit_Dict = wrap


class EmbeddedWeights:
    def __init__(self, folder: str, files: Sequence[str]) -> None:
        """`files` are the archive's sources that may hold weights."""
        self.folder, self.files = folder, files
        self.is_unpacking = False
        self.numbers = itertools.count(1)
        self.written: Set[str] = set()
        if files:
            on_opening(self.note_opening)
            reading.embedded_source = self.source_of
            setattr(builtins, _READER, reading.seen)
            _when_imported(_DECODERS.__contains__, self.watch_decoders)
            _when_imported("struct".__eq__, lambda module: _wrap(module, "unpack", self.unpack))
            _wrap(importlib.machinery.SourceFileLoader, "get_code", self.get_code)

    def compile(self, source: Any, path: str, mode: str) -> Any:
        file = os.path.relpath(path, self.folder)
        if file in self.files:
            source = ast.fix_missing_locations(_LiteralReading(file).visit(ast.parse(source, path)))
        return compile(source, path, mode, dont_inherit=True)

    def get_code(self, original: Any, loader: Any, name: str) -> Any:
        if os.path.relpath(loader.path, self.folder) not in self.files:
            return original(loader, name)
        return self.compile(loader.get_data(loader.path), loader.path, "exec")

    def watch_decoders(self, module: Any) -> None:
        def decode(original: Any, *args: Any, **kwargs: Any) -> Any:
            self.is_unpacking = True
            return original(*args, **kwargs)

        for name in _DECODERS[module.__name__]:
            _wrap(module, name, decode)

    def unpack(self, original: Any, layout: Any, data: Any) -> Any:
        numbers = original(layout, data)
        source = self.source_of(data) if len(numbers) >= _FEWEST_FLOATS and not reading.depth else None
        return reading.seen(source[0], numbers, source[1]) if source else numbers

    def source_of(self, given: Any) -> Optional[Sequence[str]]:
        """The file that a reader's argument came from, and a name for what is read."""
        path = given if isinstance(given, (str, os.PathLike)) else getattr(given, "name", "")
        is_short = isinstance(given, (bytes, str)) and len(given) < _FEWEST_BYTES and not os.path.isfile(path)
        if not self.is_unpacking or is_short or self.is_shipped(str(path)):
            return None
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        paths = (frame.f_code.co_filename for frame in frames if "_rlsubmit" not in frame.f_code.co_filename)
        caller = next(paths)
        if not caller.startswith(self.folder + os.sep):
            return None
        file = os.path.relpath(caller, self.folder)
        return file if file in self.files else self.files[0], f"read {next(self.numbers)}"

    def is_shipped(self, path: str) -> bool:
        """Not so for a file that the bot has written itself."""
        return os.path.isfile(path) and os.path.abspath(path) not in self.written

    def note_opening(self, path: str, is_relative: bool, is_made: bool) -> None:
        if is_made:
            self.written.add(path)
