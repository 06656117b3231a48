"""Reads a pickle into inert values: nothing in it is imported or called, and large byte strings stay on disk.

The standard unpickler cannot serve even with `find_class` replaced, since a damaged length or memo index makes it
allocate gigabytes.
"""

from __future__ import annotations

import io
import pickletools
import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, BinaryIO, cast

from packager.checkpoint.folder import Damaged, Unsupported

MAX_OPCODES = 20_000_000
"""A NumPy number in a training log counts as one."""
MAX_INLINE_BYTES = 64 * 2**20
"""All text and small byte strings together. Arrays do not count."""
_LARGE = 1024

_OPCODES = {op.code.encode("latin-1"): op for op in pickletools.opcodes}
_LENGTH_BYTES = {"SHORT_BINBYTES": 1, "BINBYTES": 4, "BINBYTES8": 8, "BYTEARRAY8": 8}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = frozenset(
    "INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT UNICODE SHORT_BINUNICODE BINUNICODE BINUNICODE8".split()  # noqa: SIM905
)
_CONTAINERS = {
    "TUPLE",
    "TUPLE1",
    "TUPLE2",
    "TUPLE3",
    "EMPTY_LIST",
    "LIST",
    "EMPTY_DICT",
    "DICT",
    "EMPTY_SET",
    "FROZENSET",
}
_FILLING = {"APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS", "BUILD"}
_PYTHON2_STRINGS = ("STRING", "BINSTRING", "SHORT_BINSTRING")


@dataclass(frozen=True)
class Global:
    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


_ENCODE, _BYTES = Global("_codecs", "encode"), Global("__builtin__", "bytes")
_GETATTR = (Global("builtins", "getattr"), Global("__builtin__", "getattr"))
_TORCH_FUNCTIONS = Global("torch._C", "_VariableFunctionsClass")
_FROM_BYTES = Global("torch.storage", "_load_from_bytes")
_PICKLES_OF_A_STORAGE = 5
_PUT = rb"\x94|q.|r...."
_SCALAR = re.compile(
    rb"(?P<dtype>h.|j....)C(?P<data>\x04.{4}|\x08.{8})(?P<put_data>%s)\x86(?P<put_tuple>%s)R(?P<put_call>%s)"
    % (_PUT, _PUT, _PUT),
    re.DOTALL,
)
_LONGEST_SCALAR = 32


@dataclass(frozen=True)
class Blob:
    """A byte string that was left in the file."""

    offset: int
    size: int
    mutable: bool = False


@dataclass(eq=False, slots=True)
class Call:
    """An object that loading would make, by REDUCE, NEWOBJ or NEWOBJ_EX."""

    opcode: str
    function: Any
    arguments: Any
    keywords: Any = None
    # A log has millions of calls, so these are made only for one that needs them.
    states: tuple[Any, ...] = ()
    appended: list[Any] | None = None
    assigned: dict[Any, Any] | None = None


@dataclass(eq=False)
class Members:
    """A set, kept in the file's order so that a rewrite gives the same bytes every time."""

    frozen: bool
    items: list[Any] = field(default_factory=list)


@dataclass(eq=False)
class Persistent:
    """A reference to something outside the pickle, such as a storage of PyTorch's."""

    key: Any


@dataclass(frozen=True)
class Pickle:
    value: Any
    globals: frozenset[Global]
    protocol: int
    called: frozenset[Global] = frozenset()
    """Those of the globals that loading calls, and does not only refer to."""


def read_pickle(file: BinaryIO, name: str, *, is_torch: bool = False) -> Pickle:
    """One of PyTorch's has persistent references, and is one of several: it begins and ends where the file stands."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Damaged text opcodes hold odd escapes.
            return _Machine(file, is_torch).run()
    except _Python2Strings:
        problem = "holds Python 2 strings, which Python 3 does not load as they were meant"
        raise Unsupported(name, problem, 'Load it with encoding="latin1", and save it again with Python 3.') from None
    except (ValueError, IndexError, KeyError, TypeError, AttributeError, OverflowError) as error:
        problem = str(error)[:200] if type(error) is ValueError else "its opcodes do not fit together"
        raise Damaged(name, f"is not a readable pickle: {problem}") from None


class _Python2Strings(Exception):
    pass


class _Machine:
    def __init__(self, file: BinaryIO, is_torch: bool) -> None:
        self.file, self.is_torch = file, is_torch
        start = file.tell() if is_torch else 0
        self.size = file.seek(0, 2)
        file.seek(start)
        self.called: set[Global] = set()
        self.allowance = MAX_INLINE_BYTES
        self.stack: list[Any] = []
        self.below: list[list[Any]] = []
        self.memo: dict[int, Any] = {}
        self.globals: set[Global] = set()
        self.protocol = 0
        self.is_nested = False
        self.uses: Counter[Global] = Counter()
        """Of the globals that are harmless in one kind of call, how often each was taken for anything else."""

    # `pickletools` reads each argument through these two.
    def read(self, size: int) -> bytes:
        if size > _LARGE and size > self.size - self.file.tell():
            raise ValueError("it is truncated")
        self.allowance -= size
        if self.allowance < 0:
            raise ValueError("it is over the limit of 64 MiB of values that are not arrays")
        data = self.file.read(size)
        if len(data) < size:
            raise ValueError("it is truncated")
        return data

    def readline(self) -> bytes:
        return self.file.readline(_LARGE)

    def run(self) -> Pickle:
        for _ in range(MAX_OPCODES):
            op = _OPCODES.get(self.read(1))
            if op is None:
                raise ValueError(f"byte {self.file.tell() - 1} is no opcode")
            if op.name == "STOP":
                if (self.file.tell() != self.size and not self.is_torch) or len(self.stack) != 1 or self.below:
                    raise ValueError("it stops before its end")
                understood = {name for name, uses in self.uses.items() if not uses}
                names, called = (frozenset(some - understood) for some in (self.globals, self.called))
                return Pickle(self.stack[0], names, self.protocol, called)
            if op.name in _LENGTH_BYTES:
                self.stack.append(self._bytes(op.name))
            else:
                self._step(op.name, op.arg.reader(cast(BinaryIO, self)) if op.arg else None)
        raise ValueError(f"it is over the limit of {MAX_OPCODES:,} opcodes")

    def _bytes(self, opcode: str) -> bytes | Blob:
        size = int.from_bytes(self.read(_LENGTH_BYTES[opcode]), "little")
        if size < _LARGE and opcode != "BYTEARRAY8":
            return self.read(size)
        offset = self.file.tell()
        if offset + size > self.size:
            raise ValueError("it is truncated")
        self.file.seek(offset + size)
        return Blob(offset, size, opcode == "BYTEARRAY8")

    def _marked(self) -> list[Any]:
        items, self.stack = self.stack, self.below.pop()
        return items

    def _top(self, number: int) -> list[Any]:
        return [self.stack.pop() for _ in range(number)][::-1]

    def _step(self, op: str, argument: Any) -> None:
        if op in _LITERALS:
            self.stack.append(argument)
        elif op in ("MEMOIZE", "PUT", "BINPUT", "LONG_BINPUT"):
            self.memo[len(self.memo) if argument is None else argument] = self.stack[-1]
        elif op in ("GET", "BINGET", "LONG_BINGET"):
            self.stack.append(self.memo[argument])
            self._count_use()
            if isinstance(self.stack[-1], Global) and self.stack[-1].name == "scalar":
                self._take_rest_of_scalar()
        elif op in _CONSTANTS:
            self.stack.append(_CONSTANTS[op])
        elif op in _CONTAINERS:
            container = self._container(op)  # This may bring back the stack below a mark.
            self.stack.append(container)
        elif op in ("GLOBAL", "STACK_GLOBAL"):
            self._push_global(*(argument.split(" ", 1) if op == "GLOBAL" else self._top(2)))
        elif op in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            self._push_call(op)
        elif op in _FILLING:
            self._fill(op)
        else:
            self._control(op, argument)

    def _container(self, op: str) -> Any:
        if op in ("TUPLE1", "TUPLE2", "TUPLE3"):
            return tuple(self._top(int(op[-1])))
        items = [] if op.startswith("EMPTY_") else self._marked()
        if op == "TUPLE":
            return tuple(items)
        if op.endswith("DICT"):
            return _pairs(items)
        if op.endswith("SET"):
            return Members(op == "FROZENSET", items)
        return items

    def _push_global(self, module: Any, name: Any) -> None:
        if not (isinstance(module, str) and isinstance(name, str)):
            raise ValueError("a global's name is not text")
        self.stack.append(Global(module, name))
        self.globals.add(self.stack[-1])
        self._count_use()

    def _count_use(self) -> None:
        if isinstance(self.stack[-1], Global) and self.stack[-1] in (*_GETATTR, _TORCH_FUNCTIONS, _FROM_BYTES):
            self.uses[self.stack[-1]] += 1

    def _look_through(self, call: Call) -> None:
        """Notes what such a call stands for, in place of the function that it calls."""
        match call.arguments:
            case (Global() as owner, str(name)) if call.function in _GETATTR and owner == _TORCH_FUNCTIONS:
                self.globals.add(Global(str(owner), name))  # As `torch.relu` is pickled.
                self.uses.subtract([call.function, owner])
            case (bytes() | Blob() as data,) if call.function == _FROM_BYTES and not self.is_nested:
                self._read_storage(data)  # As a tensor is pickled outside of `torch.save`.
                self.uses.subtract([call.function])

    def _read_storage(self, data: bytes | Blob) -> None:
        at = self.file.tell()
        file = io.BytesIO(data) if isinstance(data, bytes) else self.file
        file.seek(0 if isinstance(data, bytes) else data.offset)
        for _ in range(_PICKLES_OF_A_STORAGE):
            machine = _Machine(file, is_torch=True)
            machine.is_nested, machine.allowance = True, self.allowance
            inner = machine.run()
            self.globals, self.called = self.globals | inner.globals, self.called | inner.globals
            self.allowance = machine.allowance
            self.uses.update(name for name in inner.globals if name in self.uses)
        self.file.seek(at)

    def _push_call(self, op: str) -> None:
        call = Call(op, *self._top(3 if op == "NEWOBJ_EX" else 2))
        if not isinstance(call.function, (Global, Call, Persistent)) or not isinstance(call.arguments, tuple):
            raise ValueError("it calls something that is no function")
        if isinstance(call.function, Global):
            self.called.add(call.function)
            self._look_through(call)
        if call.function == _ENCODE and call.arguments[1:] == ("latin1",):  # How protocol 2 stores bytes.
            self.stack.append(call.arguments[0].encode("latin1"))
        elif call.function == _BYTES and not call.arguments:
            self.stack.append(b"")
        else:
            self.stack.append(call)

    def _take_rest_of_scalar(self) -> None:
        """Reads a NumPy number's six other opcodes at once. A long training log is little else."""
        ahead = self.file.read(_LONGEST_SCALAR)
        match = _SCALAR.match(ahead)
        self.file.seek((match.end() if match else 0) - len(ahead), 1)
        if match:
            data = match["data"][1:]
            call = Call("REDUCE", self.stack.pop(), (self.memo[int.from_bytes(match["dtype"][1:], "little")], data))
            for name, value in (("put_data", data), ("put_tuple", call.arguments), ("put_call", call)):
                self.memo[int.from_bytes(match[name][1:], "little") if match[name][1:] else len(self.memo)] = value
            self.stack.append(call)

    def _fill(self, op: str) -> None:
        """The opcodes that add to the value below their arguments."""
        if op in ("APPEND", "APPENDS"):
            items = self._marked() if op == "APPENDS" else self._top(1)
            target = self.stack[-1]
            if isinstance(target, Call):
                target.appended = target.appended or []
                target = target.appended
            target.extend(items)
        elif op in ("SETITEM", "SETITEMS"):
            pairs = _pairs(self._marked() if op == "SETITEMS" else self._top(2))
            target = self.stack[-1]
            if isinstance(target, Call):
                target.assigned = target.assigned or {}
                target = target.assigned
            target.update(pairs)
        elif op == "ADDITEMS":
            items = self._marked()
            self.stack[-1].items.extend(items)
        else:
            state = self.stack.pop()
            self.stack[-1].states += (state,)

    def _control(self, op: str, argument: Any) -> None:
        if op == "MARK":
            self.below.append(self.stack)
            self.stack = []
        elif op == "POP" and self.stack:
            self.stack.pop()
        elif op in ("POP", "POP_MARK"):
            self._marked()
        elif op == "PROTO" and argument <= 5:
            self.protocol = argument
        elif op == "BINPERSID" and self.is_torch:
            self.stack.append(Persistent(self.stack.pop()))
        elif op in _PYTHON2_STRINGS:
            if not (self.is_torch and argument.isascii()):
                raise _Python2Strings
            self.stack.append(argument)  # torch.load reads them as text.
        elif op not in ("FRAME", "READONLY_BUFFER"):
            raise ValueError(f"it uses {op}, which no checkpoint needs")


def _pairs(items: list[Any]) -> dict[Any, Any]:
    keys = items[::2]
    for key in keys:
        # Hashing a deeply nested or self-repeating tuple overflows the C stack or never ends.
        pending, parts = [key], 0
        while pending:
            part, parts = pending.pop(), parts + 1
            if isinstance(part, tuple):
                pending += part
            if parts > 64:
                raise ValueError("a dictionary's key is nested too deeply")
    return dict(zip(keys, items[1::2], strict=True))
