"""The translator of jaxprs, held to JAX itself under ONNX Runtime."""

import numpy as np
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("jaxpr")]

# Each is a function of `x`, a matrix of floats, and `i`, three integers that depend on it.
FUNCTIONS = [
    "layer(nn.Embed(5, 3), i)",
    "layer(nn.ConvTranspose(2, (3, 3), (2, 2)), x[None, :, :, None])",
    "layer(nn.Conv(2, (3, 3), padding='CIRCULAR'), x[None, :, :, None])",
    "layer(nn.Dense(3, dtype=jnp.bfloat16), x).astype('f4')",
    "x[::2, 1::3]",
    "x[::-1]",
    "x[i]",
    "x[i, i + 1]",
    "x[i[0]]",
    "jnp.take(x, 3 * i, 1)",
    "jnp.take_along_axis(x, x.argsort(1), 1)",
    "x.at[1].set(7)",
    "x.at[i, 1].add(x[0, :3])",
    "x.at[i + 3].set(0)",
    "lax.dynamic_update_slice(x, x[:2, :2], (i[0], 9))",
    "jnp.pad(x, ((1, 2), (0, 1)), constant_values=3)",
    "lax.pad(x, 0.0, [(1, -1, 1), (0, 0, 0)])",
    "x.cumsum(1)",
    "jnp.sort(x, 0)",
    "lax.top_k(x, 2)[1]",
    "x % 0.3 + (i % 2).sum()",
    "jnp.round(3 * x) + lax.round(3 * x)",
    "jnp.isfinite(jnp.log(x))",
    "(x > 1).any(0) ^ (x < 1).all(0)",
    "jnp.where(x > 0, x > 1, x < -1) | jnp.maximum(x > 2, x < -2)",
    "jnp.arctan2(x, x[::-1]) + jnp.arctanh(x / 9)",
    "lax.cond(x.sum() > 0, jnp.sin, jnp.cos, x) + lax.switch(i[0], [jnp.sin, jnp.cos, jnp.abs], x)",
    "jax.nn.logsumexp(x, 1)",
    "jax.image.resize(x, (8, 9), 'nearest') + jax.image.resize(x, (8, 9), 'linear')",
    "(40 * jnp.abs(x)).astype('u1').sum(0, dtype='u1')",
    "1e8 * jnp.log1p(1e-8 * x) + 1e8 * jnp.expm1(1e-8 * x) + jnp.expm1(x) + jnp.log1p(x * x)",
    "lax.reduce_window(x[None, :, :, None], 0.0, lax.add, (1, 2, 2, 1), (1,) * 4, [(0, 0)] + [(1, 0)] * 3)",
]


def function_of(source):
    import jax
    from flax import linen as nn

    def layer(module, inputs):
        with jax.ensure_compile_time_eval():
            weights = module.init(jax.random.PRNGKey(0), np.zeros(inputs.shape, inputs.dtype))
        return module.apply(weights, inputs)

    names = {"jax": jax, "jnp": jax.numpy, "lax": jax.lax, "nn": nn, "np": np, "layer": layer}
    return lambda x: eval(source, names | {"x": x, "i": x[:, :3].argmax(0)})


def translated(function, example):
    import jax

    from templates.probe.export.jaxpr_onnx import translate_jaxpr

    return translate_jaxpr(jax.make_jaxpr(function)(example), ["x"], "out").SerializeToString()


@pytest.mark.parametrize("source", FUNCTIONS)
def test_the_same_numbers(source):
    import jax
    import onnxruntime

    function, inputs = function_of(source), np.random.default_rng(0).normal(size=(4, 4, 6)).astype("f4")
    session = onnxruntime.InferenceSession(translated(function, inputs[0]))
    for x in inputs:
        (result,), expected = session.run(None, {"x": x}), np.asarray(function(jax.numpy.asarray(x)), "f4")
        tolerance = 1e-2 if "bfloat16" in source else 1e-5
        np.testing.assert_allclose(result.astype("f4"), expected, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize(("source", "name"), [("i & 1", "and"), ("jnp.cumprod(x)", "cumprod")])
def test_what_has_no_translation_is_named(source, name):
    with pytest.raises(NotImplementedError, match=name):
        translated(function_of(source), np.zeros((4, 6), "f4"))
