"""A policy from an exported network and its description, whose keys docs/lean.md lists."""

from typing import Any, Dict

from .base import _failure
from .frames import _each_array, _FrameStack
from .onnx_model import _OnnxModel
from .spaces import _MASKS_NEEDED, _masks_of, _require_actions
from .verifying import _Specs


class _LeanPolicy:
    def __init__(self, model: _OnnxModel, environment: Any = None) -> None:
        self.model, self.description, self.environment = model, model.description, environment
        self.is_greedy, self.exploration = self.description["greedy"], self.description["exploration"]
        self.has_explored = False
        self.inputs: Dict[str, Any] = {}  # Of the last action, as are the outputs.
        self.outputs: Dict[str, Any] = {}
        self.reset()

    def reset(self) -> None:
        import numpy

        self.stack = _FrameStack(self.description["frame_stack"], self.description.get("stack_axis"))
        self.state = {name: numpy.zeros(shape, "f4") for name, shape in self.description.get("state", {}).items()}

    def rewarded(self, reward: float) -> None:
        """No exported policy acts on its rewards."""

    def require_environment(self, environment: Any) -> None:
        self.environment = environment
        _require_actions(self.description.get("actions"), environment)

    def from_environment(self) -> Dict[str, Any]:
        return _masks_of(self.environment) if self.description.get("masked") else {}

    def normalised(self, observation: Any) -> Any:
        import numpy

        def one(array: Any, statistics: Any) -> Any:
            if statistics is None:
                return array
            _require_size(array, numpy.shape(statistics["mean"]))
            scaled = (array - numpy.array(statistics["mean"])) / numpy.array(statistics["deviation"])
            return numpy.clip(scaled, -statistics["clip"], statistics["clip"]).astype("f4")

        normaliser = self.description["normaliser"]
        if isinstance(observation, dict):
            return {key: one(array, normaliser.get(key)) for key, array in observation.items()}
        return one(observation, normaliser[""])

    def prepared(self, observation: Any) -> Dict[str, Any]:
        import numpy

        observation = _each_array(numpy.array, observation)
        if "frame" in self.description:
            _require_size(observation, self.description["frame"][:-1])
            observation = observation.reshape(self.description["frame"])
        for step in self.description["prepare"]:
            observation = self.stack.push(observation) if step == "stack" else self.normalised(observation)
        inputs = {}
        for name, wanted in self.description["observations"].items():
            array = observation[wanted["key"]] if wanted.get("key") else observation
            _require_size(array, wanted["shape"])
            is_channels_last = wanted.get("image") and list(array.shape[-3:]) != wanted["shape"][-3:]
            inputs[name] = (numpy.moveaxis(array, -1, -3) if is_channels_last else array).reshape(wanted["shape"])
        return inputs

    def __call__(self, observation: Any, action_masks: Any = None) -> Any:
        import numpy

        if self.description.get("masked") and action_masks is None:
            raise _failure("spec-mismatch", _MASKS_NEEDED)
        self.inputs = dict(self.prepared(observation), **self.state)
        for name, (kind, shape) in self.description.get("noise", {}).items():
            self.inputs[name] = _draw(kind, shape)
        self.outputs = self.model.run(self.inputs)
        self.state = {name: self.outputs[f"next_{name}"] for name in self.state}
        self.has_explored = bool(self.exploration) and numpy.random.rand() < self.exploration
        if self.has_explored:
            return int(numpy.random.randint(self.description["actions"]))
        action = self.choose(action_masks) if "scores" in self.outputs else self.steer()
        action = numpy.reshape(action, self.description["action_shape"])
        return action.item() if action.ndim == 0 else action

    def choose(self, masks: Any) -> Any:
        """One of each group of scores."""
        import numpy

        scores = self.outputs["scores"].ravel()
        if masks is not None:
            scores = numpy.where(numpy.ravel(masks), scores, -numpy.inf)
        if not self.is_greedy:
            scores = scores + numpy.random.gumbel(size=scores.shape)
        groups = self.description.get("groups")
        return [part.argmax() for part in numpy.split(scores, numpy.cumsum(groups)[:-1])] if groups else scores.argmax()

    def steer(self) -> Any:
        import numpy

        action = self.outputs["action"].ravel()
        if not self.is_greedy and "deviation" in self.outputs:
            action = action + self.outputs["deviation"].ravel() * _draw("normal", action.shape)
        if self.description.get("squash"):
            action = numpy.tanh(action)
        if "bounds" not in self.description:
            return action
        low, high = numpy.array(self.description["bounds"], action.dtype)
        return low + 0.5 * (action + 1) * (high - low) if self.description["rescale"] else numpy.clip(action, low, high)


def _draw(kind: str, shape: Any) -> Any:
    import numpy

    numbers = numpy.asarray(getattr(numpy.random, kind)(size=tuple(shape)), "f4")
    return numpy.minimum(numbers, numpy.float32(1 - 2**-24)) if kind == "uniform" else numbers


def _require_size(array: Any, shape: Any) -> None:
    import numpy

    if array.size != numpy.prod(shape):
        raise _Specs(shape, array.shape).mismatch()
