"""Translates a jaxpr into ONNX.

JAX has no converter that installs beside the versions that Dopamine needs. Whatever does not depend on an input is
computed here and now. An operation without a translation is an error only if the output depends on it.
"""

import string
from typing import Any, Callable, Dict, List, Sequence

from .export import Unsupported

_JAX_OPSET, _IR_VERSION = 17, 8
_SAME_OPERATION = {
    name: name.capitalize()
    for name in "add sub mul div max min neg abs exp log tanh sin cos sqrt sign floor ceil pow erf and or not".split()  # noqa: SIM905
}
_SAME_OPERATION.update(logistic="Sigmoid", lt="Less", le="LessOrEqual", gt="Greater", ge="GreaterOrEqual", eq="Equal")
_SAME_OPERATION.update(add_any="Add", stop_gradient="Identity", copy="Identity", copy_p="Identity")
_CALLS = (
    "pjit",
    "jit",
    "closed_call",
    "core_call",
    "custom_jvp_call",
    "custom_vjp_call",
    "custom_vjp_call_jaxpr",
    "checkpoint",
    "remat2",
)
_DRAWING = ("random_bits", "threefry2x32", "rng_bit_generator", "rng_uniform", "random_gamma")


class _Untranslated:
    """Stands for the result of an operation that has no translation, and for all that is made from it."""

    def __init__(self, operation: str) -> None:
        self.operation = operation


class _Graph:
    """A value is the name of a tensor, or else a constant."""

    def __init__(self) -> None:
        self.nodes: List[Any] = []
        self.constants: List[Any] = []

    def name_of(self, value: Any) -> str:
        import numpy
        import onnx

        if not isinstance(value, str):
            self.constants.append(onnx.numpy_helper.from_array(numpy.asarray(value), f"constant_{len(self.constants)}"))
        return value if isinstance(value, str) else str(self.constants[-1].name)

    def add(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        import onnx

        name = f"{operation}_{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operation, list(map(self.name_of, inputs)), [name], **attributes))
        return name

    def reshape(self, value: Any, shape: Sequence[int]) -> str:
        return self.add("Reshape", value, _integers(shape))

    def transpose(self, value: Any, order: Sequence[int]) -> Any:
        return value if list(order) == sorted(order) else self.add("Transpose", value, perm=list(order))

    def cast(self, value: Any, dtype: Any) -> str:
        import onnx

        return self.add("Cast", value, to=onnx.helper.np_dtype_to_tensor_dtype(dtype))

    def evaluate(self, jaxpr: Any, constants: Sequence[Any], inputs: Sequence[Any]) -> List[Any]:
        import numpy

        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs]))

        def read(variable: Any) -> Any:
            return numpy.asarray(variable.val, variable.aval.dtype) if hasattr(variable, "val") else values[variable]

        for equation in jaxpr.eqns:
            results = self.apply(equation, [read(variable) for variable in equation.invars])
            values.update(zip(equation.outvars, results if isinstance(results, (list, tuple)) else [results]))
        return [read(variable) for variable in jaxpr.outvars]

    def apply(self, equation: Any, inputs: List[Any]) -> Any:
        name, params = equation.primitive.name, equation.params
        if name in _CALLS:
            inner = next(params[key] for key in ("jaxpr", "call_jaxpr", "fun_jaxpr") if key in params)
            return self.evaluate(getattr(inner, "jaxpr", inner), getattr(inner, "consts", ()), inputs)
        failed = next((value for value in inputs if isinstance(value, _Untranslated)), None)
        if failed is None and name not in _DRAWING:
            if not any(isinstance(value, str) for value in inputs) and not _has_inner_jaxpr(params):
                return equation.primitive.bind(*inputs, **params)
            if name in _SAME_OPERATION:
                return self.add(_SAME_OPERATION[name], *inputs)
            result = _TRANSLATIONS[name](self, equation, *inputs) if name in _TRANSLATIONS else None
            if result is not None:
                return result
        return [failed or _Untranslated(name)] * len(equation.outvars)


def _has_inner_jaxpr(params: Dict[str, Any]) -> bool:
    """A loop or a branch may draw numbers, which computing it now would freeze."""
    return any("jaxpr" in key or key == "branches" for key in params)


def _integers(numbers: Sequence[int]) -> Any:
    import numpy

    return numpy.array(list(numbers), "i8")


def _like_result(equation: Any, number: float) -> Any:
    import numpy

    return numpy.array(number, equation.outvars[0].aval.dtype)


def _reshaped_result(graph: _Graph, equation: Any, value: Any) -> Any:
    order = equation.params.get("dimensions") if equation.primitive.name == "reshape" else None
    return graph.reshape(graph.transpose(value, order or ()), equation.outvars[0].aval.shape)


def _broadcast(graph: _Graph, equation: Any, value: Any) -> Any:
    shape = equation.outvars[0].aval.shape
    kept = dict(zip(equation.params["broadcast_dimensions"], equation.invars[0].aval.shape))
    return graph.add(
        "Expand", graph.reshape(value, [kept.get(axis, 1) for axis in range(len(shape))]), _integers(shape)
    )


def _dot(graph: _Graph, equation: Any, left: Any, right: Any) -> Any:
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


def _convolution(graph: _Graph, equation: Any, image: Any, kernel: Any) -> Any:
    params = equation.params
    image_axes, kernel_axes, result_axes = params["dimension_numbers"]
    if set(params["lhs_dilation"]) != {1} or params["batch_group_count"] != 1:
        return None
    result = graph.add(
        "Conv",
        graph.transpose(image, image_axes),
        graph.transpose(kernel, kernel_axes),
        strides=list(params["window_strides"]),
        pads=[int(pair[side]) for side in (0, 1) for pair in params["padding"]],
        dilations=list(params["rhs_dilation"]),
        group=params["feature_group_count"],
    )
    return graph.transpose(result, [result_axes.index(axis) for axis in range(len(result_axes))])


def _pooling(graph: _Graph, equation: Any, value: Any) -> Any:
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
    inner = list(range(1, len(shape) - 1))
    attributes = {
        "kernel_shape": list(window[1:-1]),
        "strides": list(strides[1:-1]),
        "pads": [int(pair[side]) for side in (0, 1) for pair in padding[1:-1]],
    }
    value = graph.transpose(value, [0, len(shape) - 1, *inner])
    if equation.primitive.name == "reduce_window_max":
        result = graph.add("MaxPool", value, **attributes)
    else:
        mean = graph.add("AveragePool", value, count_include_pad=1, **attributes)
        result = graph.add("Mul", mean, _like_result(equation, int(_integers(window).prod())))
    return graph.transpose(result, [0, *(axis + 1 for axis in inner), 1])


def _slice(graph: _Graph, equation: Any, value: Any) -> Any:
    starts, ends = equation.params["start_indices"], equation.params["limit_indices"]
    steps = equation.params["strides"] or [1] * len(starts)
    return graph.add("Slice", value, *map(_integers, (starts, ends, range(len(starts)), steps)))


def _dynamic_slice(graph: _Graph, equation: Any, value: Any, *starts: Any) -> Any:
    """Indexing by a constant."""
    if any(isinstance(start, str) for start in starts):
        return None
    sizes, shape = equation.params["slice_sizes"], equation.invars[0].aval.shape
    first = [min(max(int(start), 0), length - size) for start, size, length in zip(starts, sizes, shape)]
    return graph.add("Slice", value, _integers(first), _integers([start + size for start, size in zip(first, sizes)]))


def _split(graph: _Graph, equation: Any, value: Any) -> Any:
    ends = _integers(equation.params["sizes"]).cumsum()
    ranges = zip(ends - equation.params["sizes"], ends)
    return [graph.add("Slice", value, *(_integers([n]) for n in (*pair, equation.params["axis"]))) for pair in ranges]


def _reduction(graph: _Graph, equation: Any, value: Any) -> Any:
    name, axes = equation.primitive.name, equation.params["axes"]
    if not axes:
        return value
    if name == "reduce_sum":
        return graph.add("ReduceSum", value, _integers(axes), keepdims=0)
    if name in ("argmax", "argmin"):
        index = graph.add("Arg" + name[3:].capitalize(), value, axis=axes[0], keepdims=0)
        return graph.cast(index, equation.outvars[0].aval.dtype)
    return graph.add("Reduce" + name[len("reduce_") :].capitalize(), value, axes=list(axes), keepdims=0)


def _selection(graph: _Graph, equation: Any, which: Any, *cases: Any) -> Any:
    if equation.invars[0].aval.dtype != "bool":
        return None
    if not isinstance(which, str) and (which.all() or not which.any()):
        return cases[int(which.all())]
    return graph.add("Where", which, cases[1], cases[0])


# Each takes the graph, the equation and its inputs, and returns None for a form that it does not know.
_TRANSLATIONS: Dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "dot_general": _dot,
    "conv_general_dilated": _convolution,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "split": _split,
    "select_n": _selection,
    "transpose": lambda graph, one, x: graph.transpose(x, one.params["permutation"]),
    "concatenate": lambda graph, one, *parts: graph.add("Concat", *parts, axis=one.params["dimension"]),
    "convert_element_type": lambda graph, one, x: graph.cast(x, one.outvars[0].aval.dtype),
    "integer_pow": lambda graph, one, x: graph.add("Pow", x, _like_result(one, one.params["y"])),
    "square": lambda graph, one, x: graph.add("Mul", x, x),
    "rsqrt": lambda graph, one, x: graph.add("Reciprocal", graph.add("Sqrt", x)),
    "log1p": lambda graph, one, x: graph.add("Log", graph.add("Add", x, _like_result(one, 1))),
    "expm1": lambda graph, one, x: graph.add("Sub", graph.add("Exp", x), _like_result(one, 1)),
    "erfc": lambda graph, one, x: graph.add("Sub", _like_result(one, 1), graph.add("Erf", x)),
    "ne": lambda graph, one, x, y: graph.add("Not", graph.add("Equal", x, y)),
    "clamp": lambda graph, one, low, x, high: graph.add("Min", graph.add("Max", x, low), high),
    **dict.fromkeys(("reshape", "squeeze", "expand_dims"), _reshaped_result),
    **dict.fromkeys(("reduce_window_max", "reduce_window_sum"), _pooling),
    **dict.fromkeys(("reduce_sum", "reduce_max", "reduce_min", "reduce_prod", "argmax", "argmin"), _reduction),
}


def translate_jaxpr(traced: Any, inputs: List[str], output: str) -> Any:
    import onnx

    def declared(name: str, aval: Any) -> Any:
        return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(aval.dtype), aval.shape)

    graph = _Graph()
    (result,) = graph.evaluate(traced.jaxpr, traced.consts, inputs)
    if isinstance(result, _Untranslated):
        raise Unsupported(f"The network uses the JAX operation {result.operation}, which has no translation.")
    graph.nodes.append(onnx.helper.make_node("Identity", [graph.name_of(result)], [output]))
    needed, nodes = {output}, []
    for node in reversed(graph.nodes):
        if node.output[0] in needed:
            nodes.append(node)
            needed.update(node.input)
    whole = onnx.helper.make_graph(
        nodes[::-1],
        "policy",
        [declared(name, aval) for name, aval in zip(inputs, traced.in_avals) if name in needed],
        [declared(output, traced.out_avals[0])],
        [constant for constant in graph.constants if constant.name in needed],
    )
    return onnx.helper.make_model(
        whole, opset_imports=[onnx.helper.make_opsetid("", _JAX_OPSET)], ir_version=_IR_VERSION
    )
