"""TF-Agents: a `Checkpointer`'s agent or policy, and a `PolicySaver`'s SavedModel."""

import functools
import importlib
import os
import re
import threading
from typing import Any, Callable, List, Optional

from .base import _failure, _installers, _Restores, _tell
from .hooks import _when_imported, _wrap
from .packed import _MANIFEST
from .policy import _policy_loaders
from .spaces import _require_actions
from .variables import _prove_variables
from .verifying import _Specs

_UNUSED_REPLAY_LENGTH = 32


class _Acting(threading.local):
    policy: Any = None  # The outermost of the policies that wrap one another.


_acting = _Acting()
_proven_policies: List[Any] = []


def _install_tf_agents() -> None:
    for module, patch in (
        ("tf_agents.utils.common", _patch_checkpointer),
        ("tf_agents.replay_buffers.tf_uniform_replay_buffer", _patch_replay),
        ("tf_agents.policies.tf_policy", _patch_policy),
        ("tensorflow", _patch_load),
    ):
        _when_imported(module.__eq__, patch)


def _specs_of(policy: Any) -> _Specs:
    observation, action = policy.time_step_spec.observation, policy.action_spec
    discrete = hasattr(action, "maximum") and action.dtype.is_integer and action.shape.num_elements() == 1
    return _Specs(None, getattr(observation, "shape", None), action.maximum - action.minimum + 1 if discrete else None)


def _patch_checkpointer(module: Any) -> None:
    def create(original: Any, checkpointer: Any, ckpt_dir: Any, *args: Any, **kwargs: Any) -> None:
        kwargs = {name: part for name, part in kwargs.items() if not hasattr(part, "add_batch")}
        policies = [getattr(part, "policy", part) for part in kwargs.values()]
        policies = [policy for policy in policies if hasattr(policy, "time_step_spec")]
        try:
            original(checkpointer, ckpt_dir, *args, **kwargs)
        except ValueError:  # A variable of another shape. Comparing them all says which.
            for policy in policies[:1]:
                _prove_variables(policy.variables, _specs_of(policy), str(ckpt_dir))
            raise
        if policies and not checkpointer.checkpoint_exists and not _Restores.any:
            message = "The Checkpointer found nothing in {}, and would keep random weights.".format(ckpt_dir)
            raise _failure("agent-not-restored", message, path=str(ckpt_dir))

    _wrap(module.Checkpointer, "__init__", create)
    # Pointed at a training folder, saving would write over the run.
    _wrap(module.Checkpointer, "save", lambda *args, **kwargs: None)


def _patch_replay(module: Any) -> None:
    def create(
        original: Any, buffer: Any, data_spec: Any, batch_size: Any, max_length: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        # The tables are allocated at full length, and evaluation never fills them.
        original(buffer, data_spec, batch_size, _UNUSED_REPLAY_LENGTH, *args, **kwargs)

    _wrap(module.TFUniformReplayBuffer, "__init__", create)


def _patch_policy(module: Any) -> None:
    def action(original: Any, policy: Any, *args: Any, **kwargs: Any) -> Any:
        if _acting.policy is not None or not policy.variables():
            return original(policy, *args, **kwargs)
        return _act(policy, policy.variables, _specs_of(policy), functools.partial(original, policy), *args, **kwargs)

    _wrap(module.TFPolicy, "action", action)


def _recorded_actions(folder: str) -> Optional[int]:
    """How many actions a SavedModel chooses among, from the specs that `PolicySaver` wrote beside it."""
    path = os.path.join(folder, "policy_specs.pbtxt")
    if not os.path.exists(path):
        return None
    with open(path) as file:
        text = re.sub(r"\s+", "", file.read())
    bound = r"imum{dtype:DT_INT\d+tensor_shape{}int\d*_val:(-?\d+)}"
    spec = r'key:"action"value{bounded_tensor_spec_value{(?:name:"[^"]*")?shape{}dtype:DT_INT\d+'
    match = re.search(f"{spec}min{bound}max{bound}", text)
    return int(match.group(2)) - int(match.group(1)) + 1 if match else None


def _patch_load(tf: Any) -> None:
    def load(original: Any, export_dir: Any, *args: Any, **kwargs: Any) -> Any:
        model = original(export_dir, *args, **kwargs)
        if os.path.exists(os.path.join(str(export_dir), _MANIFEST)) and hasattr(model, "model_variables"):
            inputs = model.signatures["action"].structured_input_signature[1]
            shapes = [spec.shape[1:] for name, spec in inputs.items() if "observation" in name]
            specs = _Specs(None, shapes[0] if len(shapes) == 1 else None, _recorded_actions(str(export_dir)))
            _wrap(model, "action", functools.partial(_act, model, lambda: model.model_variables, specs))
        return model

    for api in {id(api): api for api in (tf.saved_model, tf.compat.v2.saved_model)}.values():
        _wrap(api, "load", load)


def _act(
    policy: Any, variables: Callable[[], Any], specs: _Specs, call: Any, time_step: Any, *args: Any, **kwargs: Any
) -> Any:

    expected, given = specs.live_shape, tuple(getattr(time_step.observation, "shape", ()))
    if expected is not None and expected not in (given, given[1:]):
        raise _Specs(expected, given[1:], specs.live_actions).mismatch()
    if not any(policy is proven for proven in _proven_policies):
        _prove_variables(variables, specs)
        _proven_policies.append(policy)
    _acting.policy = policy
    try:
        step = call(time_step, *args, **kwargs)
    except Exception as error:
        _tell("policy-raised", error=error)
        raise
    finally:
        _acting.policy = None
    _tell(
        "tf-agents-choice", policy=policy, action=step.action, is_batch=given[1:] == expected, count=specs.live_actions
    )
    return step


class _SavedModelPolicy:
    def __init__(self, folder: str, environment: Any) -> None:
        import tensorflow as tf

        # The SavedModel refers to types that these register.
        importlib.import_module("tf_agents.policies.policy_saver")
        self.time_steps = importlib.import_module("tf_agents.trajectories.time_step")
        self.model = tf.saved_model.load(folder)
        if not hasattr(self.model, "model_variables"):
            raise _failure("agent-not-restored", "This SavedModel is no TF-Agents policy. Set submission.policy.")
        _prove_variables(lambda: self.model.model_variables, _Specs(), folder)
        _proven_policies.append(self.model)
        inputs = self.model.signatures["action"].structured_input_signature[1]
        self.dtypes = {name: spec.dtype for name, spec in inputs.items() if "observation" in name}
        self.actions = _recorded_actions(folder)
        self.reset()

    def require_environment(self, environment: Any) -> None:
        _require_actions(self.actions, environment)

    def reset(self) -> None:
        self.state: Any = None
        self.reward = 0.0

    def rewarded(self, reward: float) -> None:
        self.reward = reward

    def batched(self, value: Any, name: str = "") -> Any:
        import tensorflow as tf

        if isinstance(value, dict):
            return type(value)((key, self.batched(item, f"/{key}")) for key, item in value.items())
        dtype = next((dtype for key, dtype in self.dtypes.items() if key.endswith(name)), None)
        tensor = tf.convert_to_tensor(value)[None]
        return tensor if dtype is None else tf.cast(tensor, dtype)

    def __call__(self, observation: Any) -> Any:
        import tensorflow as tf

        begins = self.state is None
        time_step = self.time_steps.TimeStep(
            step_type=tf.constant([0 if begins else 1], "int32"),
            reward=tf.constant([self.reward], "float32"),
            discount=tf.constant([1.0]),
            observation=self.batched(observation),
        )
        action, self.state, _ = self.model.action(time_step, self.model.get_initial_state(1) if begins else self.state)
        return tf.nest.map_structure(lambda tensor: tensor.numpy()[0], action)


_policy_loaders["saved-model"] = _SavedModelPolicy


_installers.append(_install_tf_agents)
