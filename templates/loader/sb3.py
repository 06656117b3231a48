"""A Stable-Baselines3 zip as a policy. It is built without its algorithm, so no replay is reserved."""

import inspect
import os
import pickle
import re
from typing import Any, Dict, Optional

from .base import _failure, _installers, _tell
from .frames import _each_array, _FrameStack
from .packed import _required_manifest
from .policy import _environment_makers, _policy_loaders
from .pytorch import _install_torch
from .settings import _setting
from .spaces import _MASKS_NEEDED, _action_count, _masks_of, _require_actions
from .verifying import _prove, _recorded, _Specs, _weigh
from .zoo import _runs_environment

_SCHEDULES = ("learning_rate", "lr_schedule", "clip_range", "clip_range_vf", "exploration_schedule")
_NOT_FOR_ACTING = (*_SCHEDULES, "replay_buffer_class", "replay_buffer_kwargs", "rollout_buffer_class", "action_noise")
_SAMPLED_BY_ZOO = re.compile(r"ALE/|NoFrameskip|AtariWrapper|MiniGrid|BabyAI")


def _normaliser_file(manifest: Dict[str, Any]) -> Optional[str]:
    others = (str(entry["path"]) for entry in manifest["files"] if entry["path"] != manifest["prefix"])
    return next((path for path in others if path.endswith(".pkl") and path not in manifest.get("companions", ())), None)


def _install_sb3() -> None:
    _install_torch()
    _tell("sb3")


def _todays_space(space: Any) -> Any:
    """Gym's become Gymnasium's through shimmy, as in the stock `load`."""
    from stable_baselines3.common import base_class

    return getattr(base_class, "_convert_space", lambda same: same)(space)


def _old_name(name: str, saved: Any) -> str:
    """Before version 1.7 the one extractor of features had one name, and ARS's linear policy was a bare layer."""
    return name if name in saved else re.sub(r"^(?:pi|vf)_(?=features_extractor)|(?<=^action_net\.)0\.", "", name)


def _has_an_image(space: Any) -> bool:
    from stable_baselines3.common.preprocessing import is_image_space

    return any(map(is_image_space, space.spaces.values() if hasattr(space, "keys") else [space]))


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
        self.frame_stack = int(float(_setting("policy.frame_stack") or playing.get("frame_stack") or 1))
        self.stack_axis = None if _has_an_image(self.network.observation_space) else -1
        by_default = "sampled" if _SAMPLED_BY_ZOO.search(str(playing)) else "greedy"
        self.is_greedy = (_setting("policy.actions") or by_default).strip().lower() == "greedy"
        self.is_masked = "action_masks" in inspect.signature(self.network.predict).parameters
        self.environment = environment
        self.reset()

    def load_network(self, path: str, manifest: Dict[str, Any]) -> None:
        from stable_baselines3.common.save_util import load_from_zip_file

        data, parameters, _ = load_from_zip_file(path, custom_objects=dict.fromkeys(_NOT_FOR_ACTING), device="cpu")
        arguments = {
            name: value for name, value in data["policy_kwargs"].items() if name not in ("device", "sde_net_arch")
        }
        layers = arguments.get("net_arch")
        if isinstance(layers, list) and layers and isinstance(layers[0], dict):
            arguments["net_arch"] = layers[0]  # As versions before 1.8 wrote it.
        if data.get("use_sde"):
            arguments["use_sde"] = True
        if "lr_schedule" in data and "n_delta" not in data:  # ARS's policy has no optimizer.
            arguments["lr_schedule"] = lambda _: 0.0
        self.network = data["policy_class"](
            *map(_todays_space, (data["observation_space"], data["action_space"])), **arguments
        )
        old_names = {name: _old_name(name, parameters["policy"]) for name in self.network.state_dict()}
        self.network.load_state_dict({name: parameters["policy"][old] for name, old in old_names.items()})
        self.network.set_training_mode(False)
        self.exploration = data.get("exploration_rate", 0)
        stored, live = _recorded(manifest, "policy"), self.network.state_dict

        def read() -> Any:
            return _weigh({old_names[name]: value for name, value in live().items() if old_names[name] in stored})

        self.verify_weights = _prove(stored, set(stored), read, _Specs(), keep=False)

    def reset(self) -> None:
        self.state: Any = None
        self.stack = _FrameStack(self.frame_stack, self.stack_axis)

    def require_environment(self, environment: Any) -> None:
        self.environment = environment
        _require_actions(_action_count(self.network), environment)

    def from_environment(self) -> Dict[str, Any]:
        return _masks_of(self.environment) if self.is_masked else {}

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
            observation = self.stack.push(observation)
        if self.normaliser is not None:
            self.require_shape(observation, self.normaliser.observation_space)
            observation = self.normaliser.normalize_obs(observation)
        if normalises_first:
            observation = self.stack.push(observation)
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
            raise _failure("spec-mismatch", _MASKS_NEEDED)
        masks = {"action_masks": numpy.asarray(action_masks)} if self.is_masked else {}
        observation = self.prepared(observation)
        if not self.is_greedy and getattr(getattr(self.network, "actor", self.network), "use_sde", False):
            self.network.reset_noise()
        action, self.state = self.network.predict(observation, self.state, deterministic=self.is_greedy, **masks)
        if not self.is_greedy and numpy.random.rand() < self.exploration:  # As DQN's own `predict` does.
            action = numpy.random.randint(self.network.action_space.n)
        return numpy.asarray(action).item() if numpy.ndim(action) == 0 else action


_policy_loaders["sb3"] = _Sb3Policy
_installers.append(_install_sb3)
_environment_makers["zoo"] = _runs_environment
