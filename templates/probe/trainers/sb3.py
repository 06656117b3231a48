"""Stable-Baselines3 in the hands of an entrant's own `load`, and the mistakes that it lets pass in silence."""

import math
from typing import Any

from ...loader.hooks import _when_imported, _wrap
from ..entry import listens_to, loader
from ..evidence import report_slip, this_thread
from .pytorch import is_acting, torch_layers

_UNBOUNDED = 1e30


class _OwnLoading:
    """Watches an entrant's own use of the library for its silent mistakes."""

    def __init__(self) -> None:
        self.normaliser: Any = None  # The packed file's name, if the observations need one.
        self.has_normaliser = self.is_slim = self.is_watched = False

    def on_normaliser(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        self.has_normaliser = True
        return original(*args, **kwargs)

    def on_normalising(self, original: Any, vector: Any, *args: Any, **kwargs: Any) -> Any:
        if vector.training and vector.norm_obs:
            report_slip("training-mode", "VecNormalize goes on changing its statistics.", "Set env.training = False.")
        return original(vector, *args, **kwargs)

    def on_predict(
        self, original: Any, network: Any, observation: Any, state: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if is_acting():
            self.examine(network, state)
        return original(network, observation, state, *args, **kwargs)

    def examine(self, network: Any, state: Any) -> None:
        if torch_layers.has_loaded and not any(layer in torch_layers.passed_over for layer in network.modules()):
            message = "The model that acts was never loaded: `load` returns a new model, and leaves the old as it was."
            report_slip("agent-not-restored", message, "Write model = PPO.load(path), in place of model.load(path).")
        if self.normaliser and not self.has_normaliser:
            fix = "Load it with VecNormalize.load, or leave --policy out, and rlsubmit does."
            report_slip(
                "normaliser-missing", f"The agent acts without {self.normaliser}, which was packed with it.", fix
            )
        episode = this_thread.episode
        if hasattr(network, "lstm_actor") and state is None and episode and episode.is_open and episode.steps > 1:
            message = "The recurrent policy is called without its state, so it forgets everything at each step."
            report_slip("behaviour-differs", message, "Pass it on: action, state = model.predict(observation, state)")


_own_loading = _OwnLoading()


def _refuse_dropped(original: Any, *args: Any, **kwargs: Any) -> Any:
    if is_acting() and _own_loading.is_slim:
        raise loader._failure(
            "weights-mismatch", "The agent acts with its critic, which slimming dropped. Pack with --no-slim."
        )
    return original(*args, **kwargs)


def _patch_sb3(module: Any) -> None:
    for name, method, around in (
        ("VecNormalize", "__setstate__", _own_loading.on_normaliser),
        ("VecNormalize", "step_wait", _own_loading.on_normalising),
        ("BasePolicy", "predict", _own_loading.on_predict),
        ("RecurrentActorCriticPolicy", "predict", _own_loading.on_predict),
        ("MaskableActorCriticPolicy", "predict", _own_loading.on_predict),
        ("ActorCriticPolicy", "predict_values", _refuse_dropped),
        ("ContinuousCritic", "forward", _refuse_dropped),
    ):
        kind = vars(module).get(name)
        if getattr(kind, "__module__", None) == module.__name__:
            _wrap(kind, method, around)


def _limits_of(space: Any) -> Any:
    """The distinct bounds of a Box, which stacking or transposing frames leaves as they are."""
    return [sorted(set(map(_rounded, set(side.ravel())))) for side in (space.low, space.high)]


def _rounded(bound: float) -> float:
    return round(float(bound), 4) if abs(bound) < _UNBOUNDED else math.copysign(math.inf, bound)


def _compare_bounds(original: Any, policy: Any, environment: Any) -> None:
    """Other bounds show that training had a wrapper which rescales, and that the entry lacks it."""
    original(policy, environment)
    trained = {"observation": (policy.normaliser or policy.network), "action": policy.network}
    for name, owner in trained.items():
        spaces = [getattr(one, f"{name}_space", None) for one in (owner, environment)]
        if not all(hasattr(space, "low") for space in spaces):
            continue
        limits = [_limits_of(space) for space in spaces]
        # Versions of a game differ in whether they state any bounds for its observations.
        is_stated = name == "action" or all(any(map(math.isfinite, low + high)) for low, high in limits)
        if limits[0] != limits[1] and is_stated:
            message = "The model was trained with the {} space {!s:.200}, and the environment has {!s:.200}."
            fix = "Give --environment a function that adds training's wrappers, such as RescaleAction."
            report_slip("environment-differs", message.format(name, *spaces), fix)


@listens_to("sb3")
def _watch_sb3() -> None:
    if not _own_loading.is_watched:
        _own_loading.is_watched = True
        _wrap(loader._Sb3Policy, "require_environment", _compare_bounds)
    for manifest in map(loader._manifest, loader._packed_folders("sb3")[:1]):
        is_needed = manifest.get("playing", {}).get("normalised", True)
        _own_loading.normaliser = is_needed and loader._normaliser_file(manifest)
        _own_loading.is_slim = any(not name.endswith(".pth") for name in manifest["dropped"])
        _when_imported(lambda name: name.startswith(("stable_baselines3.", "sb3_contrib.")), _patch_sb3)
