"""Observations and actions, which may be numbers, arrays or nests of them: comparing them, and keeping them as JSON."""

import base64
import collections
import functools
import sys
import zlib
from typing import Any, Callable, Dict, List, Optional, Tuple

Numbers = Tuple[Any, ...]
_MAX_DEPTH = 6
_IMAGE_SIZE = 1000  # Bytes from which an array of them is taken for an image.
_IMAGE_SLACK = 2  # Resizing rounds differently from one build of OpenCV to the next.


class _Struct(Dict[str, Any]):
    """A dictionary whose keys are attributes too, as Kaggle's observations are."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def arrays_in(value: Any, depth: int = 0) -> List[Any]:
    """The arrays in a nest, in a fixed order. What is neither a number nor a nest stands as its text."""
    import numpy

    if isinstance(value, (int, float)) or hasattr(value, "__array__"):
        # A tensor on a GPU, or one with a gradient, converts only to a list.
        array = numpy.asarray(value.tolist() if hasattr(value, "detach") else value)
        if array.dtype.kind != "O":
            return [array]
        value = array.ravel().tolist()
    if isinstance(value, dict):
        children = [value[key] for key in sorted(value, key=str)]
    elif isinstance(value, (list, tuple)):
        children = list(value)
    else:
        children = list(getattr(value, "__dict__", {}).values())
    if not children or depth > _MAX_DEPTH:
        return [numpy.asarray(repr(value).partition(" at 0x")[0])]
    return [array for child in children for array in arrays_in(child, depth + 1)]


def numbers_of(action: Any) -> Numbers:
    """An action as a flat tuple, so that 1, [1] and an array of 1 are the same."""
    if type(action) is int:
        return (action,)
    flat = [item for array in arrays_in(action) for item in array.ravel().tolist()]
    return tuple(item if isinstance(item, (int, float, str)) else repr(item) for item in flat)


def same_action(one: Numbers, other: Numbers) -> bool:
    """Equal but for the rounding of a cast to 32 bits."""
    if one == other or len(one) != len(other):
        return one == other
    if any(isinstance(item, str) for item in one + other):
        return False
    return all(abs(a - b) <= 1e-6 * max(1, abs(a)) for a, b in zip(one, other))


def clipped(action: Numbers, bounds: Any) -> Numbers:
    """`bounds` are the lowest and the highest action, or None."""
    if not bounds or len(bounds[0]) != len(action) or any(isinstance(item, str) for item in action):
        return action
    return tuple(min(max(number, low), high) for number, low, high in zip(action, *bounds))


def fingerprint_of(observation: Any) -> Optional[int]:
    """Tells which environment an observation came from, as long as the entry hands it on unchanged."""
    return hash(observation.tobytes()) if hasattr(observation, "tobytes") else None


def relative_error(seen: Any, expected: Any) -> float:
    """The largest difference between two observations, relative to their size. Infinite if they have other shapes."""
    import numpy

    ours, theirs = arrays_in(seen), arrays_in(expected)
    if [array.size for array in ours] != [array.size for array in theirs]:
        return float("inf")
    worst = 0.0
    for one, other in zip(ours, theirs):
        if one.dtype.kind not in "biuf" or other.dtype.kind not in "biuf":
            worst = max(worst, float(one.ravel().tolist() != other.ravel().tolist()))
        elif one.size:
            a, b = (numpy.nan_to_num(array.ravel().astype("f8")) for array in (one, other))
            difference = numpy.abs(a - b)
            if other.dtype == "uint8" and other.size >= _IMAGE_SIZE and difference.max() <= _IMAGE_SLACK:
                continue
            worst = max(worst, float((difference / numpy.maximum(1, numpy.abs(b))).max()))
    return worst


def sketch(observation: Any) -> str:
    """Enough of an observation to recognise it in a message."""
    array = arrays_in(observation)[0]
    if array.size <= 8 and array.dtype.kind in "iuf":
        return "[{}]".format(", ".join(f"{number:.4g}" for number in array.ravel().tolist()))
    if array.size and array.dtype.kind in "iuf":
        return f"{array.dtype} {array.shape} from {array.min():.4g} to {array.max():.4g}, mean {array.mean():.4g}"
    return repr(observation)[:80]


def as_text(data: bytes) -> Any:
    return base64.b64encode(data).decode()


def as_short_text(data: bytes) -> Any:
    """Screens shrink to a fiftieth."""
    return {"zlib": as_text(zlib.compress(data, 1))} if len(data) > _IMAGE_SIZE else as_text(data)


def _from_text(text: Any) -> bytes:
    return zlib.decompress(base64.b64decode(text["zlib"])) if isinstance(text, dict) else base64.b64decode(text)


def encode(value: Any, keep: Callable[[bytes], Any] = as_text) -> Any:
    """As JSON. `keep` takes an array's bytes, and returns what stands for them."""
    if hasattr(value, "__array__"):
        import numpy

        array = numpy.asarray(value)
        if array.dtype.kind in "biuf":
            return {"dtype": array.dtype.str, "shape": array.shape, "data": keep(array.tobytes())}
    if isinstance(value, dict):
        kind = "struct" if type(value).__name__.lstrip("_") == "Struct" else "dict"
        return {kind: [[encode(key, keep), encode(item, keep)] for key, item in value.items()]}
    if isinstance(value, (list, tuple)):
        items = [encode(item, keep) for item in value]
        if hasattr(value, "_fields"):
            return {"tuple": items, "named": [type(value).__module__, type(value).__name__, *value._fields]}
        return {"tuple" if isinstance(value, tuple) else "list": items}
    if value is None or isinstance(value, (int, float, str)):
        return value
    raise TypeError(f"a {type(value).__name__} is neither a number, a text, an array nor a nest of them")


def decode(value: Any, fetch: Callable[[Any], Any] = _from_text) -> Any:
    if not isinstance(value, dict):
        return value
    if "data" in value:
        import numpy

        if numpy.dtype(value["dtype"]).kind not in "biuf":
            raise TypeError("an array must be of numbers")
        array = numpy.frombuffer(fetch(value["data"]), value["dtype"]).reshape(value["shape"])
        return array.copy() if array.shape else array[()]
    if "struct" in value:
        return _Struct(decode({"dict": value["struct"]}, fetch))
    if "dict" in value:
        return {decode(key, fetch): decode(item, fetch) for key, item in value["dict"]}
    items = [decode(item, fetch) for item in value["tuple" if "tuple" in value else "list"]]
    if "named" in value:
        return tuple.__new__(_named_tuple(*value["named"]), items)
    return tuple(items) if "tuple" in value else items


def _named_tuple(module: str, name: str, *fields: str) -> Any:
    """The very class if this process has it already. Nothing is imported for it, and none of its code is run."""
    kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    is_known = isinstance(kind, type) and issubclass(kind, tuple) and getattr(kind, "_fields", None) == fields
    return kind if is_known else _new_named_tuple(name, fields)


@functools.lru_cache(100)
def _new_named_tuple(name: str, fields: Tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields, rename=True)


def structured(value: Any) -> Any:
    """Plain JSON values as Kaggle hands them to an agent."""
    if isinstance(value, dict):
        return _Struct({key: structured(item) for key, item in value.items()})
    return [structured(item) for item in value] if isinstance(value, list) else value


def packed(lines: List[str]) -> Any:
    """The many observations of one game, each a line of JSON, as one short text."""
    return as_text(zlib.compress("\n".join(lines).encode(), 1))


def unpacked(text: str) -> List[str]:
    return zlib.decompress(base64.b64decode(text)).decode().splitlines()
