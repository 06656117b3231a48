"""JAX's arithmetic, in ONNX."""

import functools
import math
import string
from typing import Any, Callable, Dict

from .jaxpr_indexing import padded
from .onnx_graph import Graph, integers, like_result, wide

_ALIKE = "add sub mul div max min neg abs exp log sqrt sign floor ceil pow erf "
_ALIKE += "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_COMPARISONS = {"lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual", "eq": "Equal"}
_REDUCTIONS = {
    "reduce_max": "ReduceMax",
    "reduce_or": "ReduceMax",
    "reduce_min": "ReduceMin",
    "reduce_and": "ReduceMin",
}
_REDUCTIONS.update(reduce_prod="ReduceProd", reduce_sum="ReduceSum", argmax="ArgMax", argmin="ArgMin")


def _dot(graph: Graph, equation: Any, left: Any, right: Any) -> Any:
    (left_sum, right_sum), (left_batch, right_batch) = equation.params["dimension_numbers"]
    ranks = [len(variable.aval.shape) for variable in equation.invars]
    if not left_batch and (tuple(left_sum), tuple(right_sum)) == ((ranks[0] - 1,), (0,)) and ranks[1] <= 2:
        return graph.add("MatMul", left, right)
    first, second = (
        list(string.ascii_lowercase[: ranks[0]]),
        list(string.ascii_lowercase[-ranks[1] :] if ranks[1] else ""),
    )
    for one, other in zip((*left_sum, *left_batch), (*right_sum, *right_batch)):
        second[other] = first[one]
    free = [letter for letter in first + second if (first + second).count(letter) == 1]
    result = [first[axis] for axis in left_batch] + free
    return graph.add("Einsum", left, right, equation="{},{}->{}".format(*map("".join, (first, second, result))))


def _convolution(graph: Graph, equation: Any, image: Any, kernel: Any) -> Any:
    params = equation.params
    image_axes, kernel_axes, result_axes = params["dimension_numbers"]
    if params["batch_group_count"] != 1:
        return None
    image, padding = graph.transpose(image, image_axes), params["padding"]
    if set(params["lhs_dilation"]) != {1} or min(map(min, padding)) < 0:  # As in a transposed convolution.
        widths = [(0, 0, 0), (0, 0, 0), *((*pair, step - 1) for pair, step in zip(padding, params["lhs_dilation"]))]
        shape = [equation.invars[0].aval.shape[axis] for axis in image_axes]
        image, padding = padded(graph, image, shape, like_result(equation, 0), widths), [(0, 0)] * len(padding)
    result = graph.add(
        "Conv",
        image,
        graph.transpose(kernel, kernel_axes),
        strides=list(params["window_strides"]),
        pads=[int(pair[side]) for side in (0, 1) for pair in padding],
        dilations=list(params["rhs_dilation"]),
        group=params["feature_group_count"],
    )
    return graph.transpose(result, [result_axes.index(axis) for axis in range(len(result_axes))])


def _pooling(graph: Graph, equation: Any, value: Any) -> Any:
    """Over the axes between the batch and the channels, as Flax pools."""
    params, shape = equation.params, equation.invars[0].aval.shape
    window, strides, padding = params["window_dimensions"], params["window_strides"], params["padding"]
    if len(shape) < 3 or {
        window[0],
        window[-1],
        strides[0],
        strides[-1],
        *params["base_dilation"],
        *params["window_dilation"],
    } != {1}:
        return None
    inner, is_max = list(range(1, len(shape) - 1)), equation.primitive.name == "reduce_window_max"
    outer_widths = [(0, 0, 0) if axis in inner else (*pair, 0) for axis, pair in enumerate(padding)]
    value = padded(graph, value, shape, like_result(equation, -math.inf if is_max else 0), outer_widths)
    attributes = {
        "kernel_shape": list(window[1:-1]),
        "strides": list(strides[1:-1]),
        "pads": [int(pair[side]) for side in (0, 1) for pair in padding[1:-1]],
    }
    value = graph.transpose(value, [0, len(shape) - 1, *inner])
    if is_max:
        result = graph.add("MaxPool", value, **attributes)
    else:
        mean = graph.add("AveragePool", value, count_include_pad=1, **attributes)
        result = graph.add("Mul", mean, like_result(equation, int(integers(window).prod())))
    return graph.transpose(result, [0, *(axis + 1 for axis in inner), 1])


def _reduction(graph: Graph, equation: Any, value: Any) -> Any:
    name, axes = equation.primitive.name, equation.params["axes"]
    if name in ("reduce_or", "reduce_and") and equation.invars[0].aval.dtype != "bool":
        return None
    if not axes:
        return value
    if name == "reduce_sum":
        return graph.add("ReduceSum", value, integers(axes), keepdims=0)
    if name in ("argmax", "argmin"):
        index = graph.add(_REDUCTIONS[name], value, axis=axes[0], keepdims=0)
        return graph.cast(index, wide(equation.outvars[0].aval.dtype))
    return graph.add(_REDUCTIONS[name], value, axes=list(axes), keepdims=0)


def selection(graph: Graph, equation: Any, which: Any, *cases: Any) -> Any:
    if not isinstance(which, str) and which.min() == which.max():
        return cases[int(which.min())]
    result = cases[0]
    for number, case in enumerate(cases[1:], 1):
        result = graph.where(graph.test("Equal", graph.cast(which, "i8"), integers([number])[0]), case, result)
    return result


def _logic(operation: str, graph: Graph, equation: Any, *inputs: Any) -> Any:
    """On integers these are bitwise, which this version of ONNX lacks."""
    if equation.outvars[0].aval.dtype != "bool":
        return None
    return graph.test(operation, *(graph.cast(one, "?") for one in inputs))


def _near_zero(graph: Graph, equation: Any, x: Any, near: Any, far: Any) -> Any:
    return graph.add("Where", graph.add("Less", graph.add("Abs", x), like_result(equation, 0.5)), near, far)


def _log1p(graph: Graph, equation: Any, x: Any) -> Any:
    """Adding 1 would round a small number away. It is also 2 atanh(x / (2 + x))."""
    one, two = like_result(equation, 1), like_result(equation, 2)
    near = graph.add("Mul", two, graph.add("Atanh", graph.add("Div", x, graph.add("Add", two, x))))
    return _near_zero(graph, equation, x, near, graph.add("Log", graph.add("Add", x, one)))


def _expm1(graph: Graph, equation: Any, x: Any) -> Any:
    """It is also 2 sinh(x / 2) exp(x / 2)."""
    one, two = like_result(equation, 1), like_result(equation, 2)
    half = graph.add("Div", x, two)
    near = graph.add("Mul", graph.add("Mul", two, graph.add("Sinh", half)), graph.add("Exp", half))
    return _near_zero(graph, equation, x, near, graph.add("Sub", graph.add("Exp", x), one))


def _round(graph: Graph, equation: Any, x: Any) -> Any:
    if equation.params["rounding_method"].name == "TO_NEAREST_EVEN":
        return graph.add("Round", x)
    size = graph.add("Floor", graph.add("Add", graph.add("Abs", x), like_result(equation, 0.5)))
    return graph.add("Mul", graph.add("Sign", x), size)


def _atan2(graph: Graph, equation: Any, y: Any, x: Any) -> Any:
    zero, pi = like_result(equation, 0), like_result(equation, math.pi)
    angle = graph.where(graph.test("Equal", y, zero), zero, graph.add("Atan", graph.add("Div", y, x)))
    turned = graph.add("Add", angle, graph.where(graph.test("Less", y, zero), -pi, pi))
    return graph.where(graph.test("Less", x, zero), turned, angle)


def _plain(operation: str, graph: Graph, equation: Any, *inputs: Any) -> Any:
    return graph.add(operation, *inputs)


def _compared(operation: str, graph: Graph, equation: Any, *inputs: Any) -> Any:
    return graph.test(operation, *inputs)


def _converted(graph: Graph, equation: Any, value: Any) -> Any:
    dtype = equation.outvars[0].aval.dtype
    return graph.cast(graph.cast(value, "?") if dtype == "bool" else value, wide(dtype))


def _is_finite(graph: Graph, equation: Any, x: Any) -> Any:
    return graph.test("Not", graph.add("Or", graph.add("IsNaN", x), graph.add("IsInf", x)))


def _cumulative_sum(graph: Graph, equation: Any, x: Any) -> Any:
    return graph.add("CumSum", x, integers([equation.params["axis"]])[0], reverse=int(equation.params["reverse"]))


ARITHMETIC: Dict[str, Callable[..., Any]] = {
    "dot_general": _dot,
    "conv_general_dilated": _convolution,
    "select_n": selection,
    "convert_element_type": _converted,
    "log1p": _log1p,
    "expm1": _expm1,
    "round": _round,
    "atan2": _atan2,
    "is_finite": _is_finite,
    "cumsum": _cumulative_sum,
    "logistic": functools.partial(_plain, "Sigmoid"),
    "add_any": functools.partial(_plain, "Add"),
    "rem": lambda graph, one, x, y: graph.add("Mod", x, y, fmod=1),
    "integer_pow": lambda graph, one, x: graph.add("Pow", x, like_result(one, one.params["y"])),
    "square": lambda graph, one, x: graph.add("Mul", x, x),
    "rsqrt": lambda graph, one, x: graph.add("Reciprocal", graph.add("Sqrt", x)),
    "erfc": lambda graph, one, x: graph.add("Sub", like_result(one, 1), graph.add("Erf", x)),
    "ne": lambda graph, one, x, y: graph.test("Not", graph.add("Equal", x, y)),
    "clamp": lambda graph, one, low, x, high: graph.add("Min", graph.add("Max", x, low), high),
    **{name: functools.partial(_plain, name.capitalize()) for name in _ALIKE.split()},
    **{name: functools.partial(_compared, operation) for name, operation in _COMPARISONS.items()},
    **{name: functools.partial(_logic, name.capitalize()) for name in ("and", "or", "xor", "not")},
    **dict.fromkeys(("reduce_window_max", "reduce_window_sum"), _pooling),
    **dict.fromkeys(_REDUCTIONS, _reduction),
}
