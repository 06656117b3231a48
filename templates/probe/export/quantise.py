"""Gives an export to ONNX Runtime's own quantisers, and reports what each makes of it."""

import functools
import operator
import os
import sys
import tempfile
import traceback
from typing import Any, List

from ..evidence import emit_file, report_on_output

_FEWEST_NUMBERS = 4096


def _small_layers(model: Any) -> List[str]:
    """They stay whole. Each node gets a name for that."""
    sizes = {one.name: functools.reduce(operator.mul, one.dims, 1) for one in model.graph.initializer}
    for number, node in enumerate(model.graph.node):
        node.name = f"node_{number}"
    return [node.name for node in model.graph.node if all(sizes.get(name, 0) < _FEWEST_NUMBERS for name in node.input)]


def _with_plain_products(model: Any) -> Any:
    """The quantisers pass over a Gemm."""
    from onnxruntime.quantization.onnx_model import ONNXModel

    holder = ONNXModel(model)
    holder.replace_gemm_with_matmul()
    del holder.model.graph.value_info[:]  # It has transposed some weights.
    return holder.model


def float16(model: Any) -> Any:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(model, keep_io_types=True, node_block_list=_small_layers(model))


def int8(model: Any) -> Any:
    """Unsigned, since signed products overflow on some processors and not on others."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model = _with_plain_products(model)
    options = {"per_channel": True, "weight_type": QuantType.QUInt8, "nodes_to_exclude": _small_layers(model)}
    with tempfile.TemporaryDirectory() as folder:
        before, after = os.path.join(folder, "before.onnx"), os.path.join(folder, "after.onnx")
        onnx.save(model, before)
        quantize_dynamic(before, after, op_types_to_quantize=["MatMul", "Conv", "Gather", "LSTM"], **options)
        return onnx.load(after)


def int4(model: Any) -> Any:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model = _with_plain_products(model)
    quantiser = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True, nodes_to_exclude=_small_layers(model))
    quantiser.process()
    return quantiser.model.model


def main() -> None:
    import onnx
    import onnxruntime

    report_on_output()
    description = {one.key: one.value for one in onnx.load(sys.argv[1]).metadata_props}
    for quantiser in (float16, int8, int4):
        try:
            model = quantiser(onnx.load(sys.argv[1]))
            onnx.helper.set_model_props(model, description)
            content = model.SerializeToString()
            onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        except Exception:
            traceback.print_exc()
            continue
        emit_file(quantiser.__name__, content)
