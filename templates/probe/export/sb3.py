"""Exporting a Stable-Baselines3 policy, whose own last step goes into the description."""

import contextlib
from typing import Any, Dict, Iterator

from ...loader.frames import _each_array
from ...loader.spaces import _action_count
from .pytorch import torch_to_onnx
from .twins import Source, Twin, Unsupported, require_stock, twin_makers

_PREDICTING = ("predict", "_predict", "get_distribution", "_get_action_dist_from_latent", "extract_features")


class _Sb3Source(Source):
    def __init__(self, act: Any) -> None:
        self.act, self.network = act, act.network
        require_stock(
            type(self.network), _PREDICTING, lambda path: "/stable_baselines3/" in path or "/sb3_contrib/" in path
        )
        space = self.network.observation_space
        self.spaces = dict(space.spaces) if hasattr(space, "keys") else {"": space}
        self.names = {f"observation_{index}": key for index, key in enumerate(self.spaces)}
        self.state: Dict[str, Any] = {}
        if hasattr(self.network, "lstm_actor"):
            self.state = {name: list(self.network.lstm_hidden_state_shape) for name in ("hidden", "cell")}
        if not act.is_greedy and getattr(getattr(self.network, "actor", self.network), "use_sde", False):
            raise Unsupported("The policy samples with state-dependent exploration.", 'Set policy.actions = "greedy".')

    def forward(self, *tensors: Any) -> Dict[str, Any]:
        network, observations = self.network, dict(zip(self.names.values(), tensors))
        observation = observations.get("", observations)
        if hasattr(network, "q_net"):
            return {"scores": network.q_net(observation)}
        if hasattr(network, "quantile_net"):
            return {"scores": network.quantile_net(observation).mean(1)}
        if hasattr(getattr(network, "actor", None), "get_action_dist_params"):
            mean, log_deviation, _ = network.actor.get_action_dist_params(observation)
            return {"action": mean} if network.actor.use_sde else {"action": mean, "deviation": log_deviation.exp()}
        if hasattr(network, "actor"):
            return {"action": network.actor(observation)}
        if type(network).__name__.startswith("ARS"):
            result = network.action_net(network.extract_features(observation, network.features_extractor))
            return {"action" if hasattr(network.action_space, "low") else "scores": result}
        if not hasattr(network, "mlp_extractor"):
            raise Unsupported(f"A {type(network).__name__} is not among the policies that are exported.")
        return self.forward_on_policy(observation, tensors[len(self.names) :])

    def forward_on_policy(self, observation: Any, state: Any) -> Dict[str, Any]:
        import torch
        from stable_baselines3.common.preprocessing import preprocess_obs

        network, outputs = self.network, {}
        features = network.pi_features_extractor(
            preprocess_obs(observation, network.observation_space, network.normalize_images)
        )
        if state:
            sequence, (outputs["next_hidden"], outputs["next_cell"]) = network.lstm_actor(features[None], tuple(state))
            features = sequence[0]
        result = network.action_net(network.mlp_extractor.forward_actor(features))
        if hasattr(network, "log_std"):
            return dict(outputs, action=result, **({} if network.use_sde else {"deviation": network.log_std.exp()}))
        if (
            type(network.action_space).__name__ == "MultiBinary" and not self.act.is_masked
        ):  # Each bit is a choice of two.
            result = torch.stack([torch.zeros_like(result), result], -1)
        return dict(outputs, scores=result)

    def outputs(self, inputs: Dict[str, Any]) -> Dict[str, Any]:
        import torch

        with torch.no_grad():
            found = self.forward(*(torch.as_tensor(inputs[name].copy()) for name in (*self.names, *self.state)))
        return {name: tensor.numpy() for name, tensor in found.items()}

    def convert(self, observation: Any) -> Any:
        import numpy

        description = dict(self.describe_observations(observation), **self.describe_actions())
        examples = {}
        for name, key in self.names.items():
            # A normalised image is no longer of bytes.
            is_normalised = key in description.get("normaliser", {})
            examples[name] = numpy.zeros(
                description["observations"][name]["shape"], "f4" if is_normalised else self.spaces[key].dtype
            )
        examples.update({name: numpy.zeros(shape, "f4") for name, shape in self.state.items()})
        return torch_to_onnx(self.forward, self.network, examples, list(self.outputs(examples)), False), description

    def describe_observations(self, observation: Any) -> Dict[str, Any]:
        import numpy
        from stable_baselines3.common.preprocessing import is_image_space

        act, normaliser = self.act, self.act.normaliser
        inputs = {
            name: {"key": key, "shape": [1, *self.spaces[key].shape], "image": is_image_space(self.spaces[key])}
            for name, key in self.names.items()
        }
        description = {
            "observations": inputs,
            "frame_stack": act.frame_stack,
            "stack_axis": act.stack_axis,
            "prepare": ["stack"],
            "state": self.state,
        }
        if normaliser is not None and normaliser.norm_obs:
            running = normaliser.obs_rms if isinstance(normaliser.obs_rms, dict) else {"": normaliser.obs_rms}
            description["normaliser"] = {
                key: {
                    "mean": one.mean.tolist(),
                    "deviation": numpy.sqrt(one.var + normaliser.epsilon).tolist(),
                    "clip": float(normaliser.clip_obs),
                }
                for key, one in running.items()
            }
            is_first = act.normalises_frames(_each_array(numpy.asarray, observation))
            description["prepare"] = ["normalise", "stack"] if is_first else ["stack", "normalise"]
        return description

    def describe_actions(self) -> Dict[str, Any]:
        act, network, space = self.act, self.network, self.network.action_space
        is_by_value = hasattr(network, "q_net") or hasattr(network, "quantile_net")
        description = {
            "action_shape": list(space.shape),
            "actions": _action_count(network),
            "greedy": act.is_greedy or is_by_value,
            "exploration": 0 if act.is_greedy else float(act.exploration),
            "masked": act.is_masked,
        }
        if hasattr(space, "low"):
            ends_in_tanh = hasattr(network, "actor") and not hasattr(network.actor, "get_action_dist_params")  # TD3.
            ends_in_tanh = ends_in_tanh or type(network).__name__.startswith("ARS")
            description["bounds"] = [space.low.ravel().tolist(), space.high.ravel().tolist()]
            description.update(rescale=bool(network.squash_output), squash=network.squash_output and not ends_in_tanh)
        elif space.shape:
            description["groups"] = space.nvec.ravel().tolist() if hasattr(space, "nvec") else [2] * int(space.n)
        return description

    @contextlib.contextmanager
    def drawing(self, inputs: Dict[str, Any]) -> Iterator[None]:
        """A sampled choice is compared by its distribution's parameters, and by its most likely action."""
        was_greedy, self.act.is_greedy = self.act.is_greedy, True
        try:
            yield
        finally:
            self.act.is_greedy = was_greedy


twin_makers["_Sb3Policy"] = lambda act, observation: Twin(_Sb3Source(act), observation)
