"""JAX's operations that only move numbers about, in ONNX.

Gathering and scattering work on the flattened array. JAX itself computes which places are read when every index is
zero, and the graph adds what the real indices move them by.
"""

from typing import Any, Callable, Dict, Sequence

from .onnx_graph import Graph, integers, like_result


def _places(shape: Sequence[int]) -> Any:
    import numpy

    return numpy.arange(numpy.prod(shape, dtype=int), dtype="i4").reshape(shape)


def _flat_and_one_more(graph: Graph, value: Any, extra: Any) -> str:
    return graph.add("Concat", graph.reshape(value, [-1]), graph.reshape(extra, [1]), axis=0)


def _places_read(graph: Graph, shapes: Any, indices: Any, numbers: Any, sizes: Any, is_clipped: bool) -> str:
    """`shapes` are the array's and the indices'. Unless clipped, a bad index gives the place after the last."""
    import jax
    import numpy

    shape, axes = shapes[0], list(numbers.start_index_map)
    at_zero = numpy.asarray(jax.lax.gather(_places(shape), numpy.zeros(shapes[1], "i4"), numbers, sizes))
    given = graph.cast(indices, "i8")
    clipped = graph.add("Min", graph.add("Max", given, integers([0])), integers(shape[at] - sizes[at] for at in axes))
    lengths = iter(shapes[1])
    spread = [1 if axis in numbers.offset_dims else next(lengths) for axis in range(at_zero.ndim)]

    def summed(value: str) -> str:
        return graph.reshape(graph.add("ReduceSum", value, integers([-1]), keepdims=0), spread)

    strides = integers(numpy.prod(shape[at + 1 :], dtype=int) for at in axes)
    places = graph.add("Add", at_zero.astype("i8"), summed(graph.add("Mul", clipped, strides)))
    if is_clipped:
        return places
    excess = summed(graph.add("Abs", graph.add("Sub", given, clipped)))
    return graph.where(excess, numpy.prod(shape, dtype="i8"), places)


def _shapes(equation: Any) -> Any:
    return [variable.aval.shape for variable in equation.invars]


def _gather(graph: Graph, equation: Any, value: Any, indices: Any) -> Any:
    params = equation.params
    is_filled = params["mode"].name == "FILL_OR_DROP"
    numbers, sizes = params["dimension_numbers"], params["slice_sizes"]
    places = _places_read(graph, _shapes(equation), indices, numbers, sizes, not is_filled)
    fill = like_result(equation, params["fill_value"] if is_filled else 0)
    return graph.add("Gather", _flat_and_one_more(graph, value, fill), places)


def _written(graph: Graph, equation: Any, value: Any, places: str, updates: Any, reduction: str = "none") -> str:
    flat = _flat_and_one_more(graph, value, like_result(equation, 0))
    flat = graph.add(
        "ScatterElements", flat, graph.reshape(places, [-1]), graph.reshape(updates, [-1]), reduction=reduction
    )
    return graph.reshape(graph.add("Slice", flat, integers([0]), integers([-1])), equation.outvars[0].aval.shape)


def _scatter(graph: Graph, equation: Any, value: Any, indices: Any, updates: Any) -> Any:
    import jax

    own, shapes = equation.params["dimension_numbers"], _shapes(equation)
    batching = [getattr(own, name, ()) for name in ("operand_batching_dims", "scatter_indices_batching_dims")]
    numbers = jax.lax.GatherDimensionNumbers(
        own.update_window_dims, own.inserted_window_dims, own.scatter_dims_to_operand_dims, *filter(None, batching)
    )
    windows = iter(shapes[2][axis] for axis in own.update_window_dims)
    sizes = [
        1 if axis in (*own.inserted_window_dims, *batching[0]) else next(windows) for axis in range(len(shapes[0]))
    ]
    places = _places_read(graph, shapes, indices, numbers, sizes, equation.params["mode"].name == "CLIP")
    return _written(graph, equation, value, places, updates, equation.primitive.name.partition("-")[2] or "none")


def _window(graph: Graph, shape: Sequence[int], starts: Sequence[Any], sizes: Sequence[int]) -> str:
    import jax

    axes = tuple(range(len(shape)))
    indices = graph.add("Concat", *(graph.reshape(graph.cast(start, "i8"), [1]) for start in starts), axis=0)
    return _places_read(
        graph, (shape, (len(axes),)), indices, jax.lax.GatherDimensionNumbers(axes, (), axes), sizes, True
    )


def _dynamic_slice(graph: Graph, equation: Any, value: Any, *starts: Any) -> Any:
    places = _window(graph, _shapes(equation)[0], starts, equation.params["slice_sizes"])
    return graph.add("Gather", graph.reshape(value, [-1]), places)


def _dynamic_update(graph: Graph, equation: Any, value: Any, update: Any, *starts: Any) -> Any:
    shapes = _shapes(equation)
    return _written(graph, equation, value, _window(graph, shapes[0], starts, shapes[1]), update)


def padded(graph: Graph, value: Any, shape: Sequence[int], fill: Any, widths: Sequence[Sequence[int]]) -> Any:
    """For each axis, `widths` has how many numbers come before, after and between."""
    import jax
    import numpy

    if not any(between or min(before, after) < 0 for before, after, between in widths):
        pads = [int(three[side]) for side in (0, 1) for three in widths]
        return graph.add("Pad", value, integers(pads), fill) if any(pads) else value
    places = jax.lax.pad(_places(shape), numpy.int32(-1), widths)
    return graph.add("Gather", _flat_and_one_more(graph, value, fill), places)


def _slice(graph: Graph, equation: Any, value: Any) -> Any:
    starts, ends = equation.params["start_indices"], equation.params["limit_indices"]
    steps = equation.params["strides"] or [1] * len(starts)
    return graph.add("Slice", value, *map(integers, (starts, ends, range(len(starts)), steps)))


def _reversed(graph: Graph, equation: Any, value: Any) -> Any:
    axes = equation.params["dimensions"]
    starts, ends, steps = ([number] * len(axes) for number in (-1, -(2**62), -1))
    return graph.add("Slice", value, *map(integers, (starts, ends, axes, steps)))


def _sorted(graph: Graph, equation: Any, keys: Any, *others: Any) -> Any:
    axis = equation.params["dimension"]
    if equation.params["num_keys"] != 1:
        return None
    first, order = graph.add_with_outputs(2, "TopK", keys, integers([_shapes(equation)[0][axis]]), axis=axis, largest=0)
    return [first, *(graph.add("GatherElements", one, order, axis=axis) for one in others)]


def _largest(graph: Graph, equation: Any, value: Any) -> Any:
    params = equation.params
    largest, order = graph.add_with_outputs(2, "TopK", value, integers([params["k"]]), axis=params.get("axis", -1))
    return [largest, graph.cast(order, "i4")]


def _reshaped_result(graph: Graph, equation: Any, value: Any) -> Any:
    order = equation.params.get("dimensions") if equation.primitive.name == "reshape" else None
    return graph.reshape(graph.transpose(value, order or ()), equation.outvars[0].aval.shape)


def _broadcast(graph: Graph, equation: Any, value: Any) -> Any:
    shape = equation.outvars[0].aval.shape
    kept = dict(zip(equation.params["broadcast_dimensions"], equation.invars[0].aval.shape))
    return graph.add("Expand", graph.reshape(value, [kept.get(axis, 1) for axis in range(len(shape))]), integers(shape))


def _split(graph: Graph, equation: Any, value: Any) -> Any:
    ends = integers(equation.params["sizes"]).cumsum()
    ranges = zip(ends - equation.params["sizes"], ends)
    return [graph.add("Slice", value, *(integers([n]) for n in (*pair, equation.params["axis"]))) for pair in ranges]


INDEXING: Dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "gather": _gather,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "split": _split,
    "rev": _reversed,
    "sort": _sorted,
    "top_k": _largest,
    "pad": lambda graph, one, x, fill: padded(graph, x, _shapes(one)[0], fill, one.params["padding_config"]),
    "transpose": lambda graph, one, x: graph.transpose(x, one.params["permutation"]),
    "concatenate": lambda graph, one, *parts: graph.add("Concat", *parts, axis=one.params["dimension"]),
    **dict.fromkeys(("scatter", "scatter-add", "scatter-mul"), _scatter),
    **dict.fromkeys(("reshape", "squeeze", "expand_dims"), _reshaped_result),
    **dict.fromkeys(("stop_gradient", "copy", "copy_p"), lambda graph, one, x: x),
}
