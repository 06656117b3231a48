"""An ONNX graph that is built node by node. A value is the name of a tensor, or else a constant.

ONNX Runtime lacks most kernels for booleans and narrow numbers, so the graph holds each in a wider type.
"""

from typing import Any, List, Sequence


def wide(dtype: Any) -> Any:
    import numpy

    name, size = numpy.dtype(dtype).name, numpy.dtype(dtype).itemsize
    if "float" in name:
        return numpy.dtype("f8" if size == 8 else "f4")
    return numpy.dtype("i4" if size < 4 or name == "int32" else "i8")


def integers(numbers: Any) -> Any:
    import numpy

    return numpy.array(list(numbers), "i8")


def like_result(equation: Any, number: Any) -> Any:
    import numpy

    return numpy.asarray(number).astype(wide(equation.outvars[0].aval.dtype))


class Graph:
    def __init__(self) -> None:
        self.nodes: List[Any] = []
        self.constants: List[Any] = []

    def name_of(self, value: Any) -> str:
        import numpy
        import onnx

        if isinstance(value, str):
            return value
        array = numpy.asarray(value)
        self.constants.append(
            onnx.numpy_helper.from_array(array.astype(wide(array.dtype)), f"constant_{len(self.constants)}")
        )
        return str(self.constants[-1].name)

    def add_with_outputs(self, outputs: int, operation: str, *inputs: Any, **attributes: Any) -> List[str]:
        import onnx

        names = [f"{operation}_{len(self.nodes)}_{at}" for at in range(outputs)]
        self.nodes.append(onnx.helper.make_node(operation, list(map(self.name_of, inputs)), names, **attributes))
        return names

    def add(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        return self.add_with_outputs(1, operation, *inputs, **attributes)[0]

    def reshape(self, value: Any, shape: Sequence[int]) -> str:
        return self.add("Reshape", value, integers(shape))

    def transpose(self, value: Any, order: Sequence[int]) -> Any:
        return value if list(order) == sorted(order) else self.add("Transpose", value, perm=list(order))

    def cast(self, value: Any, dtype: Any) -> str:
        import numpy
        import onnx

        return self.add("Cast", value, to=onnx.helper.np_dtype_to_tensor_dtype(numpy.dtype(dtype)))

    def rounded_to(self, value: Any, dtype: Any) -> Any:
        """Gives a wide value the rounding or the overflow of its own type."""
        return value if wide(dtype) == dtype else self.cast(self.cast(value, dtype), wide(dtype))

    def test(self, operation: str, *inputs: Any) -> str:
        return self.cast(self.add(operation, *inputs), "i4")

    def where(self, condition: Any, then: Any, otherwise: Any) -> str:
        return self.add("Where", self.cast(condition, "?"), then, otherwise)
