"""The arrays in whatever a reader returns: describing them, and altering their numbers.

An array is NumPy's, torch's or JAX's. A list of plain numbers counts as one array, and so does a table, which is a
large container of like items, such as a dictionary of Q-values.
"""

import sys
import zlib
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

Visit = Callable[[str, Any], Any]  # Takes a name and a NumPy array. Returns another to put in its place, or None.
_DEEPEST = 20
_TABLE_ITEMS = 16
_FEWEST_INTEGERS = 8  # Fewer are sizes and counters.
_SHORT_BYTES = 256
_PLAIN_MODULES = ("builtins", "numpy", "datetime", "pathlib", "collections", "random", "functools", "torch", "jax")


def description(array: Any) -> Dict[str, Any]:
    import numpy

    is_float = "float" in array.dtype.name
    numbers = array.astype("f4") if array.dtype.kind == "V" else array
    is_constant = array.size and (numbers == numbers.flat[0]).all()
    return {
        "shape": array.shape,
        "is_float": is_float,
        "size": array.nbytes,
        "is_finite": not is_float or not (numpy.isnan(numbers) | (numbers == numpy.inf)).any(),
        "constant": float(numbers.flat[0]) if is_constant else None,
    }


def altered(name: str, array: Any, steps: List[str], seed: int) -> Any:
    """Each step is "shuffle", "negate", "poison" or "mend"."""
    import numpy

    is_float, kind = "float" in array.dtype.name, array.dtype
    if not is_float and array.size < _FEWEST_INTEGERS:
        return array
    for step in steps:
        if step == "shuffle" or (step == "poison" and not is_float):
            order = numpy.random.RandomState(zlib.crc32(f"{seed} {name}".encode())).permutation(array.size)
            array = array.ravel()[order].reshape(array.shape)
        elif step == "negate" and is_float:
            array = -array
        elif step == "poison":  # NaN spreads to whatever is computed from it.
            array = numpy.full_like(array, numpy.nan)
        elif step == "mend" and is_float:
            array = numpy.where((array != array) | (array == numpy.inf), 0.5, array)
    return numpy.asarray(array, kind)


class Walk:
    """Goes once through one value. Containers and torch's tensors are changed in place."""

    def __init__(self, visit: Visit) -> None:
        self.visit = visit
        self.seen: Dict[int, Tuple[Any, Any]] = {}  # Each with the value itself, which keeps its id from being reused.
        self.changed_storages: List[int] = []
        self.is_partial = False  # Whether something that may hold weights could not be looked into.

    def through(self, value: Any, name: str = "", depth: int = 0) -> Any:
        if value is None or isinstance(value, (int, float, str, type)) or depth > _DEEPEST:
            return value
        if id(value) not in self.seen:
            self.seen[id(value)] = value, value
            self.seen[id(value)] = value, self.look_into(value, name, depth)
        return self.seen[id(value)][1]

    def look_into(self, value: Any, name: str, depth: int) -> Any:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            return self.tensor(value, name)
        if torch and isinstance(value, torch.nn.Module):
            tensors = value.state_dict()
            self.is_partial |= not tensors
            self.through(tensors, name, depth + 1)
            return value
        if hasattr(type(value), "dtype") and hasattr(type(value), "__array__"):
            return self.array(value, name, depth)
        if isinstance(value, (dict, list, tuple)):
            return self.table(value, name) if _is_table(value) else self.container(value, name, depth)
        # A wrapper that was unpickled without its environment fails on any attribute that it lacks.
        name_of_items = "_dict" if hasattr(type(value), "unfreeze") else "__dict__"  # As in Flax's FrozenDict.
        inner = getattr(value, name_of_items, None)
        if isinstance(inner, dict) and not hasattr(type(value), "__code__"):
            self.container(inner, name, depth)
        elif isinstance(value, (bytes, bytearray)):
            self.is_partial |= len(value) > _SHORT_BYTES
        else:
            self.is_partial |= not str(type(value).__module__).startswith(_PLAIN_MODULES)
        return value

    def container(self, value: Any, name: str, depth: int) -> Any:
        keys = list(value) if isinstance(value, dict) else range(len(value))
        labels = getattr(type(value), "_fields", keys)
        items = [self.through(value[key], f"{name}/{label}".lstrip("/"), depth + 1) for key, label in zip(keys, labels)]
        return _with_items(value, keys, items)

    def array(self, value: Any, name: str, depth: int) -> Any:
        import numpy

        if "key" in str(value.dtype):  # One of JAX's, for random numbers.
            return value
        array = numpy.asarray(value)
        if array.dtype.kind == "O":
            array.ravel()[:] = [self.through(item, name, depth + 1) for item in array.ravel()]
            return value
        is_numeric = array.dtype.kind in "biuf" or "float" in array.dtype.name
        changed = self.visit(name, array) if is_numeric else None
        if changed is None:
            return value
        return changed[()] if type(value).__module__.startswith("numpy") else sys.modules["jax"].numpy.asarray(changed)

    def tensor(self, value: Any, name: str) -> Any:
        torch = sys.modules["torch"]
        if value.is_quantized or value.is_sparse or value.is_complex() or value.device.type == "meta":
            self.is_partial = True
            return value
        plain = value.detach().cpu()
        changed = self.visit(name, (plain.float() if plain.dtype == torch.bfloat16 else plain).numpy())
        if changed is not None and 0 not in value.stride() and value.data_ptr() not in self.changed_storages:
            self.changed_storages.append(value.data_ptr())
            value.detach().copy_(torch.from_numpy(changed.copy()))
        return value

    def table(self, value: Any, name: str) -> Any:
        import numpy

        changed = self.visit(name, numpy.array(list(_numbers_in(value))))
        return value if changed is None else _refilled(value, iter(changed.tolist()))


def _items_of(container: Any) -> List[Any]:
    return list(container.values() if isinstance(container, dict) else container)


def _with_items(container: Any, keys: Any, items: List[Any]) -> Any:
    if all(container[key] is item for key, item in zip(keys, items)):
        return container
    if isinstance(container, tuple):
        return container._make(items) if hasattr(container, "_make") else tuple(items)
    for key, item in zip(keys, items):
        container[key] = item
    return container


def _form_of(value: Any, depth: int = 0) -> Optional[str]:
    """The same for like items, and None for anything but numbers and nests of them."""
    if isinstance(value, (int, float)):
        return "number"
    if type(value).__module__ == "numpy" and hasattr(value, "shape") and value.dtype.kind in "biuf":
        return str(value.shape) if value.shape else "number"
    if isinstance(value, (dict, list, tuple)) and depth < _DEEPEST:
        return "nest" if all(_form_of(item, depth + 1) for item in _items_of(value)) else None
    return None


def _is_table(container: Any) -> bool:
    items = _items_of(container)
    if isinstance(container, dict):
        has_names = all(isinstance(key, str) and key.replace(".", "_").isidentifier() for key in container)
        is_large = len(items) > _TABLE_ITEMS and not has_names
    else:
        innermost = container
        while isinstance(innermost, (list, tuple)) and innermost:
            innermost = innermost[0]
        is_large = len(items) > _TABLE_ITEMS or isinstance(innermost, (int, float))
    if not is_large or not _form_of(items[0]):
        return False
    return len(set(map(_form_of, items))) == 1


def _numbers_in(value: Any) -> Iterator[Any]:
    if isinstance(value, (dict, list, tuple)):
        for item in _items_of(value):
            yield from _numbers_in(item)
    else:
        yield from value.ravel().tolist() if hasattr(value, "ravel") else [value]


def _refilled(value: Any, numbers: Iterator[Any]) -> Any:
    import numpy

    if isinstance(value, (dict, list, tuple)):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        return _with_items(value, keys, [_refilled(value[key], numbers) for key in keys])
    if isinstance(value, numpy.ndarray):
        return numpy.array([next(numbers) for _ in range(value.size)]).astype(value.dtype).reshape(value.shape)
    return next(numbers)
