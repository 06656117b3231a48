"""PyTorch."""

from typing import Any, List

from .base import _installers, _Restores, _tell
from .networks import _network_inputs
from .policy import _network_loaders
from .project import _imported
from .settings import _setting


def _install_torch() -> None:
    _tell("torch")


class _TorchNetwork:
    def __init__(self, folder: str) -> None:
        self.module = _imported(_setting("policy.network"))(folder).eval()

    def __call__(self, *arrays: Any) -> Any:
        import torch

        with torch.no_grad():
            result = self.module(*(torch.from_numpy(array) for array in _network_inputs(arrays)))
        outputs = [tensor.numpy() for tensor in _flat_tensors(result)]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _flat_tensors(result: Any) -> List[Any]:
    if isinstance(result, (dict, list, tuple)):
        return [
            tensor
            for item in (result.values() if isinstance(result, dict) else result)
            for tensor in _flat_tensors(item)
        ]
    return [result]


_network_loaders["torch"] = _TorchNetwork
_Restores.are_seen = False  # An entry may load its weights in any way.
_installers.append(_install_torch)
