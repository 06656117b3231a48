"""Exporting a Dopamine agent, and describing its stock environment."""

import contextlib
import functools
import inspect
import json
import re
import sys
from typing import Any, Dict, Iterator, List

from ...loader.lean_environments import _layers_of, _stock_environment
from ..entry import loader
from .jax_function import JaxFunction
from .twins import Source, Twin, Unsupported, exporting, refuse, require_stock, twin_makers

_ACTING = ("begin_episode", "step", "_select_action", "_record_observation", "_reset_state")
_STOCK_AGENT = re.compile(r"-packages/dopamine/(?:tf/|jax/)?agents/")
_TF_NOISE = {"RandomUniform": "uniform", "RandomStandardNormal": "normal"}
_TF_OPSET = 13


class _DopamineSource(Source):
    def __init__(self, act: Any) -> None:
        self.agent = act.agent
        require_stock(type(self.agent), _ACTING, lambda path: bool(_STOCK_AGENT.search(path)))

    def describe(self, noise: Dict[str, Any], action_shape: Any = ()) -> Dict[str, Any]:
        agent, shape = self.agent, list(self.agent.state.shape)
        return {
            "frame": [*map(int, agent.observation_shape), 1],
            "frame_stack": shape[-1],
            "stack_axis": -1,
            "prepare": ["stack"],
            "observations": {"observation": {"shape": shape}},
            "noise": noise,
            "greedy": True,
            "exploration": float(getattr(agent, "epsilon_eval", 0)),
            "actions": int(agent.num_actions) if hasattr(agent, "epsilon_eval") else None,
            "action_shape": list(action_shape),
        }


class _TensorFlowSource(_DopamineSource):
    def __init__(self, act: Any) -> None:
        super().__init__(act)
        choice = self.agent._q_argmax.op
        choice = choice.inputs[0].op if choice.type == "StridedSlice" else choice
        if choice.type != "ArgMax":
            raise Unsupported(f"The agent chooses by a {choice.type}, and not by the highest value.")
        self.scores, self.fed = choice.inputs[0], {"observation": self.agent.state_ph}
        self.noise: Dict[str, Any] = {}
        for operation in _operations_behind(self.scores):
            if operation.type in _TF_NOISE:
                name = f"noise_{len(self.noise)}"
                self.fed[name] = operation.outputs[0]
                self.noise[name] = [
                    _TF_NOISE[operation.type],
                    list(self.agent._sess.run(self.fed[name], self.blank()).shape),
                ]
            elif re.search(r"Random|Multinomial|TruncatedNormal|PyFunc", operation.type):
                raise Unsupported(f"The network uses the operation {operation.type}, at {operation.name}.")

    def blank(self) -> Dict[Any, Any]:
        return {self.agent.state_ph: self.agent.state}

    def convert(self, observation: Any) -> Any:
        import onnx
        import tf2onnx

        tf, session = loader._tf1(), self.agent._sess
        frozen = tf.graph_util.convert_variables_to_constants(
            session, session.graph.as_graph_def(), [self.scores.op.name]
        )
        names = {tensor.op.name: name for name, tensor in self.fed.items()}
        for node in frozen.node:
            if names.get(node.name) in self.noise:
                node.op = "Placeholder"
                del node.input[:]
                for key in set(node.attr) - {"dtype"}:
                    del node.attr[key]
                node.attr["shape"].shape.CopyFrom(tf.TensorShape(self.noise[names[node.name]][1]).as_proto())
        renamed = dict({tensor.name: name for name, tensor in self.fed.items()}, **{self.scores.name: "scores"})
        inputs = [tensor.name for tensor in self.fed.values()]
        model, _ = tf2onnx.convert.from_graph_def(
            frozen, input_names=inputs, output_names=[self.scores.name], opset=_TF_OPSET, tensors_to_rename=renamed
        )
        for node in model.graph.node:
            if not onnx.defs.has(node.op_type):
                raise Unsupported(f"The network uses the operation {node.op_type}, at {node.name}.")
        return model, self.describe(self.noise)

    def outputs(self, inputs: Dict[str, Any]) -> Dict[str, Any]:
        return {"scores": self.agent._sess.run(self.scores, {self.fed[name]: inputs[name] for name in self.fed})}

    @contextlib.contextmanager
    def drawing(self, inputs: Dict[str, Any]) -> Iterator[None]:
        session, epsilon = self.agent._sess, self.agent.epsilon_eval
        run, noise = session.run, {self.fed[name]: inputs[name] for name in self.noise}
        session.run = lambda fetches, feed_dict=None: run(fetches, {**(feed_dict or {}), **noise})
        self.agent.epsilon_eval = -1
        try:
            yield
        finally:
            session.run, self.agent.epsilon_eval = run, epsilon


def _operations_behind(tensor: Any) -> List[Any]:
    found, seen = [tensor.op], {tensor.op}
    for operation in found:  # It grows.
        found += [one.op for one in operation.inputs if one.op not in seen]
        seen.update(one.op for one in operation.inputs)
    return sorted(set(found), key=lambda operation: operation.name)


class _JaxSource(_DopamineSource):
    """Each stock agent hands its network, its weights and its state, in that order, to its module's `select_action`."""

    def __init__(self, act: Any) -> None:
        super().__init__(act)
        self.module = sys.modules[inspect.unwrap(type(self.agent).step).__module__]
        self.select = self.module.select_action
        self.arguments: List[Any] = []
        self.name = "scores" if hasattr(self.agent, "epsilon_eval") else "action"
        with self.selecting(self.note_arguments):
            type(self.agent).begin_episode(self.agent, self.agent.state[..., 0])
        self.function = JaxFunction(self.traced, self.arguments[1], self.agent.state, self.name == "scores")

    def note_arguments(self, *arguments: Any) -> Any:
        self.arguments = list(arguments)
        return self.select(*arguments)

    def traced(self, weights: Any, state: Any) -> Any:
        prepare = getattr(self.agent, "preprocess_fn", None)
        return self.select(self.arguments[0], weights, prepare(state) if prepare else state, *self.arguments[3:])[1]

    @contextlib.contextmanager
    def selecting(self, select: Any) -> Iterator[None]:
        self.module.select_action = select  # type: ignore[attr-defined]
        try:
            yield
        finally:
            self.module.select_action = self.select  # type: ignore[attr-defined]

    def convert(self, observation: Any) -> Any:
        model, noise, shape = self.function.to_onnx(self.name)
        return model, self.describe(noise, () if self.name == "scores" else shape)

    def outputs(self, inputs: Dict[str, Any]) -> Dict[str, Any]:
        return {self.name: self.function(inputs)}

    @contextlib.contextmanager
    def drawing(self, inputs: Dict[str, Any]) -> Iterator[None]:
        """A network that draws nothing is played by the agent's own compiled function."""

        def select(*arguments: Any) -> Any:
            result = self.function(dict(inputs, observation=self.agent.state))
            return arguments[3], result.argmax() if self.name == "scores" else result

        epsilon = getattr(self.agent, "epsilon_eval", None)
        with self.selecting(select if len(inputs) > 1 else self.select):
            if epsilon is not None:
                self.agent.epsilon_eval = -1.0
            try:
                yield
            finally:
                if epsilon is not None:
                    self.agent.epsilon_eval = epsilon


def _dopamine_twin(act: Any, observation: Any) -> Twin:
    return Twin((_TensorFlowSource if hasattr(act.agent, "_sess") else _JaxSource)(act), observation)


def _recipe_of(environment: Any) -> Dict[str, Any]:
    kind = type(environment)
    if not kind.__module__.startswith("dopamine.") or kind.__name__ not in ("AtariPreprocessing", "GymPreprocessing"):
        raise ValueError(f"it is a {kind.__module__}.{kind.__name__}")
    layers = _layers_of(environment.environment)
    spec, source = layers[-1].spec, inspect.getsource(inspect.unwrap(kind.step))
    recipe = {
        "library": type(spec).__module__.partition(".")[0],
        "id": spec.id,
        "arguments": json.loads(json.dumps(getattr(spec, "kwargs", {}))),
        "layers": [type(layer).__name__ for layer in layers],
        "max_steps": environment.max_steps_per_episode,
        "ignores_time_limit": "TimeLimit.truncated" in source,
    }
    if kind.__name__ == "AtariPreprocessing":
        recipe.update(
            {name: getattr(environment, name) for name in ("frame_skip", "screen_size", "terminal_on_life_loss")}
        )
        recipe["shows_last_frame"] = "elif time_step" not in source  # Dopamine 4 does, and the earlier ones do not.
    _stock_environment(recipe)
    return recipe


def _described_environment(make: Any) -> Any:
    environment = make()
    try:
        exporting.additions["environment"] = _recipe_of(environment)
    except Exception as error:
        fix = "Make it in a module that imports no framework, and in run.py call make_environment('module:function')."
        refuse(Unsupported(f"The environment of the gin files is not one of Dopamine's stock ones: {error}", fix))
    return environment


twin_makers["_DopaminePolicy"] = _dopamine_twin
for _format in loader._DOPAMINE_FORMATS:
    loader._environment_makers[_format] = functools.partial(_described_environment, loader._environment_makers[_format])
