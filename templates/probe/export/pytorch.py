"""Exporting a torch module, and the network of an entrant's own policy."""

import copy
import functools
import os
import random
import tempfile
from typing import Any, Callable, Dict, List

from ...loader.hooks import _skip
from ...loader.networks import _network_inputs
from ..crashes import watched_call
from ..entry import loader
from .twins import Unsupported, exporting, twin_makers


def torch_to_onnx(
    function: Callable[..., Any], module: Any, inputs: Dict[str, Any], outputs: List[str], any_size: bool
) -> Any:
    """`function` takes the inputs in order, and uses the parameters of `module`."""
    import onnx
    import torch

    def forward(self: Any, *tensors: Any) -> Any:
        return tuple(loader._flat_tensors(function(*tensors)))

    traced = type("Traced", (torch.nn.Module,), {"forward": forward})()
    traced.module = module
    examples, options = tuple(map(torch.as_tensor, inputs.values())), {}
    if tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 9):  # From then on, the exporter refuses a branch.
        sizes = [{axis: torch.export.Dim.AUTO for axis, n in enumerate(one.shape) if n > 1} for one in examples]
        options = {"external_data": False, "verbose": False, "dynamic_shapes": (tuple(sizes),) if any_size else None}
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        path = os.path.join(folder, "policy.onnx")
        torch.onnx.export(traced.eval(), examples, path, input_names=list(inputs), output_names=outputs, **options)
        model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type.startswith(("Random", "Multinomial", "Bernoulli")):
            fix = "Return the distribution's parameters from the network, and draw with NumPy in your policy."
            raise Unsupported(f"The network draws random numbers, by the operation {node.op_type}.", fix)
        node.doc_string = ""  # With what follows, it holds paths and lines of the source.
        del getattr(node, "metadata_props", [])[:]
    return model


class _OwnTwin:
    """The entrant's policy a second time, with the export as its network."""

    def __init__(self, act: Any, observation: Any) -> None:
        self.outputs: List[Any] = []
        loader._network_loaders["torch"] = lambda folder: functools.partial(self.run, loader._TorchNetwork(folder))
        try:
            with loader._as_in_training():
                self.act = loader._imported(loader._setting("submission.policy"))(loader._checkpoint_folders()[0])
        finally:
            loader._network_loaders["torch"] = loader._TorchNetwork

    def run(self, network: Any, *arrays: Any) -> Any:
        inputs = {f"input_{index}": array for index, array in enumerate(_network_inputs(arrays))}
        result = network(*arrays)
        expected = {f"output_{n}": one for n, one in enumerate(result if isinstance(result, tuple) else [result])}
        model = exporting.model_from(
            lambda: (torch_to_onnx(network.module, network.module, inputs, list(expected), True), {})
        )
        try:
            found = model.run(inputs)
        except Exception as error:
            fix = "Call the network with inputs of the same shapes each time, or first with the largest."
            raise Unsupported(f"The export does not take a later input: {str(error)[:300]}", fix) from error
        exporting.compare_outputs(expected, found)
        self.outputs += found.values()
        return tuple(found.values()) if isinstance(result, tuple) else found["output_0"]

    def shadow(self, original: Callable[[], Any], is_first: bool, *args: Any, **kwargs: Any) -> Any:
        import numpy

        if is_first:
            getattr(self.act, "reset", _skip)()
        self.outputs, generators = [], (random.getstate(), numpy.random.get_state())
        exported = watched_call("policy", lambda: self.act(*copy.deepcopy(args), **copy.deepcopy(kwargs)))
        random.setstate(generators[0])
        numpy.random.set_state(generators[1])
        action = original()
        if exporting.model:
            exporting.compare_choices(action, exported, self.outputs)
        else:
            exporting.count_untraced()
        return action


twin_makers["network"] = _OwnTwin
