"""TF-Agents: a `Checkpointer`'s agent or policy, and a `PolicySaver`'s SavedModel."""

import functools
import os
import time
from typing import Any, Callable, Dict, Tuple

from .evidence import _failure
from .hooks import _when_imported, _wrap
from .packed import _MANIFEST
from .playing import _tally
from .proof import _proofs, _Specs
from .start import _installer
from .variables import _prove_variables

_UNUSED_REPLAY_LENGTH = 32
_state: Dict[str, Any] = {"acting": False, "stepping": False, "choice": None, "proven": []}


@_installer
def _install_tf_agents() -> None:
    for module, patch in (
        ("tf_agents.utils.common", _patch_checkpointer),
        ("tf_agents.replay_buffers.tf_uniform_replay_buffer", _patch_replay),
        ("tf_agents.policies.tf_policy", _patch_policy),
        ("tf_agents.environments.py_environment", _patch_environment),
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
        if policies and not checkpointer.checkpoint_exists and not _proofs:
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
        if _state["acting"] or not policy.variables():
            return original(policy, *args, **kwargs)
        return _act(policy, policy.variables, _specs_of(policy), functools.partial(original, policy), *args, **kwargs)

    _wrap(module.TFPolicy, "action", action)


def _patch_load(tf: Any) -> None:
    def load(original: Any, export_dir: Any, *args: Any, **kwargs: Any) -> Any:
        model = original(export_dir, *args, **kwargs)
        if os.path.exists(os.path.join(str(export_dir), _MANIFEST)) and hasattr(model, "model_variables"):
            inputs = model.signatures["action"].structured_input_signature[1]
            shapes = [spec.shape[1:] for name, spec in inputs.items() if "observation" in name]
            specs = _Specs(None, shapes[0] if len(shapes) == 1 else None)
            _wrap(model, "action", functools.partial(_act, model, lambda: model.model_variables, specs))
        return model

    for api in {id(api): api for api in (tf.saved_model, tf.compat.v2.saved_model)}.values():
        _wrap(api, "load", load)


def _act(
    policy: Any, variables: Callable[[], Any], specs: _Specs, call: Any, time_step: Any, *args: Any, **kwargs: Any
) -> Any:
    import tensorflow as tf

    expected, given = specs.live_shape, tuple(getattr(time_step.observation, "shape", ()))
    if expected is not None and expected not in (given, given[1:]):
        raise _Specs(expected, given[1:], specs.live_actions).mismatch()
    if not any(policy is proven for proven in _state["proven"]):
        _prove_variables(variables, specs)
        _state["proven"].append(policy)
    _state["acting"] = True
    try:
        step = call(time_step, *args, **kwargs)
    finally:
        _state["acting"] = False
    # Inside a tf.function this code runs once, so the choice is noted by an operation of the graph.
    tf.numpy_function(lambda choice: _state.update(choice=choice), tf.nest.flatten(step.action)[:1], [])
    return step


def _first(batch: Any) -> Any:
    import numpy

    return numpy.ravel(batch)[0]


def _random_episode(environment: Any, step: Callable[..., Any]) -> Tuple[float, bool]:
    import numpy
    from tensorflow import nest

    def sample(spec: Any) -> Any:
        shape = ((environment.batch_size,) if environment.batched else ()) + spec.shape
        top = spec.maximum + (1 if numpy.issubdtype(spec.dtype, numpy.integer) else 0)
        values = numpy.random.uniform(spec.minimum, top, shape)
        return numpy.asarray(values if spec.dtype.kind == "f" else numpy.floor(values), spec.dtype)

    environment.reset()
    total, deadline = 0.0, time.time() + 5
    while time.time() < deadline:
        time_step = step(environment, nest.map_structure(sample, environment.action_spec()))
        total += float(_first(time_step.reward))
        if _first(time_step.is_last()):
            return total, True
    return total, False


def _patch_environment(module: Any) -> None:
    def step(original: Any, environment: Any, action: Any) -> Any:
        if _state["stepping"] or not _proofs:  # Wrappers nest, and only the outermost counts.
            return original(environment, action)
        _state["stepping"] = True
        try:
            time_step = original(environment, action)
            choice, _state["choice"] = _state["choice"], None
            if not _first(time_step.is_first()):
                count(original, environment, time_step, action, choice)
            return time_step
        finally:
            _state["stepping"] = False

    def count(original: Any, environment: Any, time_step: Any, action: Any, choice: Any) -> None:
        from tensorflow import nest

        if not _tally.number:
            _tally.environment = getattr(getattr(environment, "envs", [environment])[0], "gym", None)
            _tally.play_at_random = lambda: _random_episode(environment, original)
        _tally.acted(_first(nest.flatten(action)[0]), None if choice is None else _first(choice))
        _tally.rewarded(_first(time_step.reward))
        if _first(time_step.is_last()):
            _tally.end()

    _wrap(module.PyEnvironment, "step", step)
