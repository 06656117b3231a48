"""Translates a jaxpr into ONNX.

JAX has no converter that installs beside the versions that Dopamine needs. Whatever does not depend on an input is
computed here and now. An operation without a translation is an error only if the output depends on it.
"""

from typing import Any, Dict, List, Sequence

from .jaxpr_arithmetic import ARITHMETIC, selection
from .jaxpr_indexing import INDEXING
from .onnx_graph import Graph, wide

_JAX_OPSET, _IR_VERSION = 17, 8
# Each takes the graph, the equation and its inputs, and returns None for a form that it does not know.
_TRANSLATIONS = {**ARITHMETIC, **INDEXING}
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


def _evaluate(graph: Graph, closed: Any, inputs: Sequence[Any]) -> List[Any]:
    import numpy

    jaxpr = getattr(closed, "jaxpr", closed)
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*getattr(closed, "consts", ()), *inputs]))

    def read(variable: Any) -> Any:
        return numpy.asarray(variable.val, variable.aval.dtype) if hasattr(variable, "val") else values[variable]

    for equation in jaxpr.eqns:
        results = _apply(graph, equation, [read(variable) for variable in equation.invars])
        values.update(zip(equation.outvars, results if isinstance(results, (list, tuple)) else [results]))
    return [read(variable) for variable in jaxpr.outvars]


def _apply(graph: Graph, equation: Any, inputs: List[Any]) -> Any:
    name, params = equation.primitive.name, equation.params
    if name in _CALLS:
        return _evaluate(
            graph, next(params[key] for key in ("jaxpr", "call_jaxpr", "fun_jaxpr") if key in params), inputs
        )
    if name == "cond":  # Every branch is computed, and one is taken.
        branches = zip(*(_evaluate(graph, branch, inputs[1:]) for branch in params["branches"]))
        return [_failure_in([inputs[0], *one]) or selection(graph, equation, inputs[0], *one) for one in branches]
    failed = _failure_in(inputs)
    if failed is None and name not in _DRAWING:
        if not any(isinstance(value, str) for value in inputs) and not _has_inner_jaxpr(params):
            return equation.primitive.bind(*inputs, **params)
        result = _TRANSLATIONS[name](graph, equation, *inputs) if name in _TRANSLATIONS else None
        if isinstance(result, str) and name in ARITHMETIC:
            return graph.rounded_to(result, equation.outvars[0].aval.dtype)
        if result is not None:
            return result
    return [failed or _Untranslated(name)] * len(equation.outvars)


def _failure_in(values: Sequence[Any]) -> Any:
    return next((value for value in values if isinstance(value, _Untranslated)), None)


def _has_inner_jaxpr(params: Dict[str, Any]) -> bool:
    """A loop may draw numbers, which computing it now would freeze."""
    return any("jaxpr" in key and key != "update_jaxpr" for key in params)


def translate_jaxpr(traced: Any, inputs: List[str], output: str) -> Any:
    import onnx

    def declared(name: str, dtype: Any, shape: Any) -> Any:
        return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(dtype), shape)

    graph, (out,) = Graph(), traced.out_avals
    given = [graph.cast(name, wide(aval.dtype)) for name, aval in zip(inputs, traced.in_avals)]
    (result,) = _evaluate(graph, traced, given)
    if isinstance(result, _Untranslated):
        raise NotImplementedError(f"The network uses the JAX operation {result.operation}, which has no translation.")
    graph.nodes.append(onnx.helper.make_node("Identity", [graph.name_of(result)], [output]))
    needed, nodes = {output}, []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.output):
            nodes.append(node)
            needed.update(node.input)
    whole = onnx.helper.make_graph(
        nodes[::-1],
        "policy",
        [declared(name, aval.dtype, aval.shape) for name, aval in zip(inputs, traced.in_avals) if name in needed],
        [declared(output, wide(out.dtype), out.shape)],
        [constant for constant in graph.constants if constant.name in needed],
    )
    opsets = [onnx.helper.make_opsetid("", _JAX_OPSET)]
    model = onnx.helper.make_model(whole, opset_imports=opsets, ir_version=_IR_VERSION)
    _require_loadable(model)
    return model


def _require_loadable(model: Any) -> None:
    import onnxruntime

    try:
        onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    except Exception as error:  # Its exceptions have no base class of their own.
        raise NotImplementedError(f"ONNX Runtime cannot run this network: {error!s:.300}") from None
