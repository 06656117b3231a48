"""A Stable-Baselines3 zip as a policy. It is built without its algorithm, so no replay is reserved."""

import inspect
import os
import pickle
import re
from typing import Any, Dict, Optional

from .evidence import _failure
from .packed import _required_manifest
from .policy import _policy_loaders
from .proof import _actions_mismatch, _prove, _recorded, _Specs, _weigh
from .settings import _setting

_SCHEDULES = ("learning_rate", "lr_schedule", "clip_range", "clip_range_vf", "exploration_schedule")

_NOT_FOR_ACTING = (*_SCHEDULES, "replay_buffer_class", "replay_buffer_kwargs", "rollout_buffer_class", "action_noise")

_SAMPLED_BY_ZOO = re.compile(r"^ALE/|NoFrameskip|^MiniGrid")


def _normaliser_file(manifest: Dict[str, Any]) -> Optional[str]:
    return next((str(entry["path"]) for entry in manifest["files"] if entry["path"].endswith(".pkl")), None)


def _each_array(function: Any, *nests: Any) -> Any:
    """For observations, which are an array or a dictionary of them."""
    if isinstance(nests[0], dict):
        return {key: function(*(nest[key] for nest in nests)) for key in nests[0]}
    return function(*nests)


def _stacking_axis(frame: Any) -> int:
    """VecFrameStack's choice: an image's channels, and otherwise the last axis."""
    is_channels_first = frame.dtype == "uint8" and frame.ndim == 3 and frame.shape[0] == min(frame.shape)
    return 0 if is_channels_first else -1


class _Sb3Policy:
    def __init__(self, folder: str, environment: Any) -> None:
        manifest = _required_manifest(folder)
        playing = manifest.get("playing", {})
        if playing.get("unsupported"):
            message = "The run has {}, which is not reproduced. Name your `load` in submission.policy."
            raise _failure("spec-mismatch", message.format(", ".join(playing["unsupported"])))
        self.load_network(os.path.join(folder, manifest["prefix"]), manifest)
        self.normaliser: Any = None
        name = _normaliser_file(manifest)
        if name:
            with open(os.path.join(folder, name), "rb") as file:
                self.normaliser = pickle.load(file)
        self.frame_stack = int(_setting("policy.frame_stack") or playing.get("frame_stack") or 1)
        by_default = "sampled" if _SAMPLED_BY_ZOO.search(playing.get("environment", "")) else "greedy"
        self.is_greedy = (_setting("policy.actions") or by_default).lower() == "greedy"
        self.is_masked = "action_masks" in inspect.signature(self.network.predict).parameters
        self.environment = environment
        self.reset()

    def load_network(self, path: str, manifest: Dict[str, Any]) -> None:
        from stable_baselines3.common.save_util import load_from_zip_file

        data, parameters, _ = load_from_zip_file(path, custom_objects=dict.fromkeys(_NOT_FOR_ACTING), device="cpu")
        arguments = {name: value for name, value in data["policy_kwargs"].items() if name != "device"}
        layers = arguments.get("net_arch")
        if isinstance(layers, list) and layers and isinstance(layers[0], dict):
            arguments["net_arch"] = layers[0]  # As versions before 1.8 wrote it.
        if data.get("use_sde"):
            arguments["use_sde"] = True
        if "lr_schedule" in data:
            arguments["lr_schedule"] = lambda _: 0.0
        self.network = data["policy_class"](data["observation_space"], data["action_space"], **arguments)
        self.network.load_state_dict(parameters["policy"])
        self.network.set_training_mode(False)
        self.exploration = data.get("exploration_rate", 0)
        stored = _recorded(manifest, "policy")

        def read() -> Any:
            return _weigh({name: value for name, value in self.network.state_dict().items() if name in stored})

        self.verify_weights = _prove(stored, set(stored), read, _Specs(), keep=False)

    def reset(self) -> None:
        self.state: Any = None
        self.frames: Any = None

    def require_environment(self, environment: Any) -> None:
        self.environment = environment
        trained, live = (getattr(getattr(one, "action_space", None), "n", None) for one in (self.network, environment))
        if trained and live and trained != live:
            raise _actions_mismatch(trained, live)

    def from_environment(self) -> Dict[str, Any]:
        """The arguments that a caller has left out, and that the environment knows."""
        environment = self.environment if self.is_masked else None
        while environment is not None and not hasattr(environment, "action_masks"):
            environment = getattr(environment, "env", None)
        return {} if environment is None else {"action_masks": environment.action_masks()}

    def stacked(self, observation: Any) -> Any:
        import numpy

        def push(frames: Any, frame: Any) -> Any:
            axis = _stacking_axis(frame)
            return numpy.concatenate([numpy.split(frames, [frame.shape[axis]], axis)[1], frame], axis)

        def blank(frame: Any) -> Any:
            return numpy.concatenate([numpy.zeros_like(frame)] * self.frame_stack, _stacking_axis(frame))

        if self.frame_stack > 1:
            before = _each_array(blank, observation) if self.frames is None else self.frames
            self.frames = observation = _each_array(push, before, observation)
        return observation

    def normalises_frames(self, observation: Any) -> bool:
        """Whether VecNormalize came before the frame stack, which the shape of its statistics shows."""
        space = self.normaliser.observation_space
        if isinstance(observation, dict):
            return all(frame.shape == space[key].shape for key, frame in observation.items())
        return bool(observation.shape == space.shape)

    def prepared(self, observation: Any) -> Any:
        import numpy

        observation = _each_array(numpy.asarray, observation)
        normalises_first = self.normaliser is not None and self.normalises_frames(observation)
        if not normalises_first:
            observation = self.stacked(observation)
        if self.normaliser is not None:
            self.require_shape(observation, self.normaliser.observation_space)
            observation = self.normaliser.normalize_obs(observation)
        if normalises_first:
            observation = self.stacked(observation)
        self.require_shape(observation, self.network.observation_space)
        return observation

    def require_shape(self, observation: Any, space: Any) -> None:
        """An image may still have its channels last, and `predict` also takes a batch."""
        if space.shape is not None and hasattr(observation, "shape"):
            shape = observation.shape[-len(space.shape) :] if space.shape else ()
            if sorted(shape) != sorted(space.shape):
                hint = " If training stacked frames, set policy.frame_stack in rlsubmit.toml."
                raise _Specs(space.shape, observation.shape).mismatch(hint)

    def __call__(self, observation: Any, action_masks: Any = None) -> Any:
        import numpy

        if self.is_masked and action_masks is None:
            raise _failure("spec-mismatch", "A MaskablePPO needs its masks: act(observation, action_masks=masks).")
        masks = {"action_masks": numpy.asarray(action_masks)} if self.is_masked else {}
        observation = self.prepared(observation)
        if not self.is_greedy and getattr(getattr(self.network, "actor", self.network), "use_sde", False):
            self.network.reset_noise()
        action, self.state = self.network.predict(observation, self.state, deterministic=self.is_greedy, **masks)
        if not self.is_greedy and numpy.random.rand() < self.exploration:  # As DQN's own `predict` does.
            action = numpy.random.randint(self.network.action_space.n)
        return numpy.asarray(action).item() if numpy.ndim(action) == 0 else action


_policy_loaders["sb3"] = _Sb3Policy
