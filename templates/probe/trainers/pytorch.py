"""PyTorch. Each layer is examined when it first takes part in an action.

An entrant loads her weights in any way, so the loading is not what is judged. A layer is at fault if it still has the
numbers that `torch.nn.init` drew for it, if a load with `strict=False` passed over it, or if it is in training mode.
"""

import hashlib
import re
import sys
import weakref
from typing import Any, Dict, List, Set, Tuple

from ...loader.hooks import _when_imported, _wrap
from ...loader.verifying import _NAMES_SHOWN
from ..entry import listens_to, loader
from ..episodes import ledger
from ..evidence import emit, report_slip, this_thread
from ..restores import restores

_TORCH_FORMATS = ("torch", "sb3")
_RANDOM_INITS = re.compile(r"(kaiming_|xavier_|trunc_)?(uniform|normal)_$|orthogonal_$")
_KEY_PREFIXES = ("module.", "_orig_mod.")


def _tensor_digest(tensor: Any) -> str:
    import torch

    flat = tensor.detach().cpu().contiguous().view(-1)
    return hashlib.sha256(
        (flat.view(torch.int16) if flat.dtype == torch.bfloat16 else flat).numpy().tobytes()
    ).hexdigest()


def _first_numbers(tensor: Any) -> Tuple[Any, ...]:
    return (tuple(tensor.shape), *tensor.detach().reshape(-1)[:8].tolist())


def _is_dense(tensor: Any) -> bool:
    """Not so for a lazy layer's, a quantised or sparse one, or one on the meta device."""
    is_plain = type(tensor).__name__ in ("Tensor", "Parameter") and not (tensor.is_sparse or tensor.is_quantized)
    return is_plain and tensor.device.type != "meta" and tensor.numel() > 0


class _Layers:
    def __init__(self) -> None:
        self.drawn: Set[Tuple[Any, ...]] = set()
        self.examined: Any = weakref.WeakSet()
        self.passed_over: Any = weakref.WeakKeyDictionary()  # By layer: the keys of its tensors that a load lacked.
        self.prefix = ""
        self.stored: Set[str] = set()
        self.has_loaded = False

    def read_manifests(self) -> None:
        manifests = map(loader._manifest, loader._packed_folders(*_TORCH_FORMATS))
        self.stored = {tensor["sha256"] for manifest in manifests for tensor in manifest["tensors"]}

    def on_drawn(self, original: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(tensor, *args, **kwargs)
        if _is_dense(tensor):
            self.drawn.add(_first_numbers(tensor))
        return result

    def on_load(self, original: Any, model: Any, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(model, state_dict, *args, **kwargs)
        missing = set(getattr(result, "missing_keys", ()))
        for prefix in _KEY_PREFIXES:
            if missing and any(prefix in str(key) for key in (*missing, *result.unexpected_keys)):
                self.prefix = prefix
        for path, layer in model.named_modules():
            keys = {name: f"{path}.{name}".lstrip(".") for name in _own_tensors(layer)}
            # What an earlier load has filled stays filled.
            before = self.passed_over.get(layer, keys)
            self.passed_over[layer] = {name: key for name, key in keys.items() if key in missing and name in before}
        digests = [_tensor_digest(tensor) for tensor in model.state_dict().values() if _is_dense(tensor)]
        if any(_is_telling(tensor) and _tensor_digest(tensor) in self.stored for tensor in model.parameters()):
            self.has_loaded = restores.any = True
            emit("restored", digests=digests)
        return result

    def on_forward(self, layer: Any, inputs: Any) -> None:
        compiler: Any = getattr(sys.modules["torch"], "compiler", None)
        if hasattr(compiler, "is_compiling") and compiler.is_compiling():
            return
        if layer not in self.examined and is_acting():
            self.examined.add(layer)
            self.examine_weights(layer)
            _examine_mode(layer)

    def examine_weights(self, layer: Any) -> None:
        foreign = {name: one for name, one in _own_tensors(layer).items() if _tensor_digest(one) not in self.stored}
        lacking = [key for name, key in self.passed_over.get(layer, {}).items() if name in foreign]
        if lacking:
            everywhere: List[str] = sorted(key for keys in self.passed_over.values() for key in keys.values())
            message = "load_state_dict(strict=False) found nothing for {}, and the agent acts with them."
            fix = "Load with strict=True, and mend the keys that it names."
            if self.prefix:
                fix = f"The keys differ by the prefix {self.prefix!r}. Take it off, and load with strict=True."
            report_slip("weights-mismatch", message.format(", ".join(everywhere[:_NAMES_SHOWN])), fix)
        elif any(_first_numbers(one) in self.drawn for one in foreign.values()):
            message = f"The agent acts with a {layer!r:.100} that still has its random initial weights."
            rule = "policy-not-used" if self.has_loaded else "agent-not-restored"
            report_slip(rule, message, "Load the packed checkpoint into every layer of the network that acts.")


torch_layers = _Layers()


def _is_telling(tensor: Any) -> bool:
    """Biases start at zero, and may equal the checkpoint's by chance."""
    return _is_dense(tensor) and tensor.dim() > 1


def _own_tensors(layer: Any) -> Dict[str, Any]:
    tensors = dict(layer._parameters, **layer._buffers)
    return {name: one for name, one in tensors.items() if _is_dense(one) and one.is_floating_point()}


def is_acting() -> bool:
    """A network may well be run once while it is built, to learn the size of its output."""
    episode = this_thread.episode
    is_in_own_loop = not ledger.policy_was_asked and episode is not None and episode.is_open and episode.steps > 0
    return this_thread.in_policy or (is_in_own_loop and not this_thread.watch)


def _examine_mode(layer: Any) -> None:
    kinds = {kind.__name__ for kind in type(layer).__mro__}
    drops = "_DropoutNd" in kinds and layer.p > 0
    drops_inside = bool(kinds & {"RNNBase", "MultiheadAttention"}) and layer.dropout > 0
    normalises = "_BatchNorm" in kinds and layer.track_running_stats
    if layer.training and (drops or drops_inside or normalises):
        message = f"The agent acts with a {layer!r:.100} in training mode, which changes its actions."
        report_slip("training-mode", message, "Call .eval() on the network after loading it.")


def _patch_torch(torch: Any) -> None:
    for name in filter(_RANDOM_INITS.match, dir(torch.nn.init)):
        _wrap(torch.nn.init, name, torch_layers.on_drawn)
    _wrap(torch.nn.Module, "load_state_dict", torch_layers.on_load)
    if hasattr(torch.nn.modules.module, "register_module_forward_pre_hook"):  # Since PyTorch 1.7.
        torch.nn.modules.module.register_module_forward_pre_hook(torch_layers.on_forward)


@listens_to("torch")
def _watch_torch() -> None:
    torch_layers.read_manifests()
    _when_imported("torch".__eq__, _patch_torch)
