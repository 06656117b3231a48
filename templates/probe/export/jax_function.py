"""Traces a JAX function with its random numbers as inputs."""

import contextlib
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from .jaxpr_onnx import translate_jaxpr
from .twins import Unsupported


@contextlib.contextmanager
def _replaced(owner: Any, **replacements: Any) -> Iterator[None]:
    originals = {name: getattr(owner, name) for name in replacements}
    vars(owner).update(replacements)
    try:
        yield
    finally:
        vars(owner).update(originals)


def _samplers(take: Callable[[str, Any], Any]) -> Dict[str, Any]:
    """`jax.random`'s functions, from standard numbers that `take(kind, shape)` supplies."""

    def uniform(key: Any, shape: Any = (), dtype: Any = None, minval: Any = 0.0, maxval: Any = 1.0, **_: Any) -> Any:
        return minval + take("uniform", shape) * (maxval - minval)

    def normal(key: Any, shape: Any = (), dtype: Any = None, **_: Any) -> Any:
        return take("normal", shape)

    def gumbel(key: Any, shape: Any = (), dtype: Any = None, **_: Any) -> Any:
        return take("gumbel", shape)

    def categorical(key: Any, logits: Any, axis: int = -1) -> Any:
        return (logits + take("gumbel", logits.shape)).argmax(axis)

    return {"uniform": uniform, "normal": normal, "gumbel": gumbel, "categorical": categorical}


class JaxFunction:
    """`function(weights, state)`. With `to_scores`, its result is taken to be whatever its last argmax is given."""

    def __init__(self, function: Callable[[Any, Any], Any], weights: Any, state: Any, to_scores: bool) -> None:
        import jax

        self.function, self.weights, self.to_scores = function, weights, to_scores
        self.state = jax.numpy.asarray(state)
        self.draws: List[Tuple[str, List[int]]] = []
        self.compiled = jax.jit(self.with_noise)
        self.blank: Optional[List[Any]] = None

    def zeros(self) -> List[Any]:
        import jax

        return [jax.numpy.zeros(shape, "float32") for _, shape in self.draws]

    def with_noise(self, weights: Any, state: Any, noise: List[Any]) -> Any:
        """Draws beyond those given are zeros, and are noted."""
        import jax

        given, argmax, scores = iter(noise), jax.numpy.argmax, []

        def take(kind: str, shape: Any) -> Any:
            drawn = next(given, None)
            if drawn is None:
                self.draws.append((kind, [int(length) for length in shape]))
            return self.zeros()[-1] if drawn is None else drawn

        def noting_argmax(values: Any, *args: Any, **kwargs: Any) -> Any:
            scores.append(values)
            return argmax(values, *args, **kwargs)

        # Otherwise a trace from before would be used, which has the real samplers in it.
        with jax.disable_jit(), _replaced(jax.random, **_samplers(take)), _replaced(jax.numpy, argmax=noting_argmax):
            result = self.function(weights, state)
        return scores[-1] if self.to_scores else result

    def learn_draws(self) -> None:
        import jax

        if not self.draws:
            jax.make_jaxpr(lambda state: self.with_noise(self.weights, state, []))(self.state)

    def __call__(self, inputs: Dict[str, Any]) -> Any:
        import jax
        import numpy

        if self.blank is None:
            self.learn_draws()
            self.blank = self.zeros()
        noise = [inputs.get(f"noise_{index}", zero) for index, zero in enumerate(self.blank)]
        return numpy.asarray(
            self.compiled(self.weights, jax.numpy.asarray(inputs["observation"], self.state.dtype), noise)
        )

    def to_onnx(self, output: str) -> Tuple[Any, Dict[str, Any], Tuple[int, ...]]:
        """Returns the model, the draws that it takes, and its output's shape."""
        import jax

        self.learn_draws()
        traced = jax.make_jaxpr(lambda state, noise: self.with_noise(self.weights, state, noise))(
            self.state, self.zeros()
        )
        draws = {f"noise_{index}": draw for index, draw in enumerate(self.draws)}
        try:
            model = translate_jaxpr(traced, ["observation", *draws], output)
        except NotImplementedError as error:
            raise Unsupported(str(error)) from None
        used = {one.name for one in model.graph.input}
        return model, {name: draw for name, draw in draws.items() if name in used}, traced.out_avals[0].shape
