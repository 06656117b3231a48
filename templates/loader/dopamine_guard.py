"""The guard of a Dopamine agent.

It replaces the agent's `unbundle`, `begin_episode`, `step` and `end_episode` on the instance. A restore then skips the
replay and is verified, and an agent that was never restored cannot act.
"""

import functools
import glob
import os
from typing import Any, Callable, Dict, Optional

from .base import _failure, _tell
from .dopamine_weights import _AgentWeights, _JaxWeights, _TensorFlowWeights
from .hooks import _skip, _wrap
from .packed import _manifest, _packed_folders, iteration
from .verifying import _compare, _prove, _Specs

_DOPAMINE_FORMATS = ("dopamine-tf", "dopamine-jax")


def _guard(agent: Any) -> "_Guard":
    if "_rlsubmit" not in vars(agent):
        vars(agent)["_rlsubmit"] = _Guard(agent)
    guard: _Guard = vars(agent)["_rlsubmit"]
    return guard


class _Guard:
    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.verify_weights: Optional[Callable[[], None]] = None  # Set once a restore is proved.
        self.has_acted = False
        self.runner_folder: Optional[str] = None  # Where a Runner looked for a checkpoint.
        _tell("agent", agent=agent)
        _wrap(agent, "unbundle", self.unbundle)
        _wrap(agent, "bundle_and_checkpoint", _skip)
        _wrap(agent, "end_episode", self.end_episode)
        for name in ("begin_episode", "step", "_select_action"):
            _wrap(agent, name, functools.partial(self.act, name))

    def specs(self, trained_shape: Any = None) -> _Specs:
        live_shape = getattr(self.agent, "observation_shape", None)
        return _Specs(trained_shape or live_shape, live_shape, getattr(self.agent, "num_actions", None))

    def unbundle(self, original: Any, checkpoint_dir: Any, iteration_number: int, bundle_dictionary: Any) -> bool:
        for name, part in vars(self.agent).items():
            if "replay" in name and callable(getattr(part, "load", None)):
                part.load = _skip
        if isinstance(bundle_dictionary, dict):
            bundle_dictionary.setdefault("logs", {})  # The Runner asserts it, even with its logger off.
        self.verify_weights = None
        folder = str(checkpoint_dir)
        manifest = _manifest(folder)
        if manifest and manifest["iteration"] != int(iteration_number):
            message = "Iteration {} was asked for, and {} holds {}. Use rlsubmit_eval.iteration()."
            raise _failure("agent-not-restored", message.format(iteration_number, folder, manifest["iteration"]))

        weights = self.match_weights(manifest, folder, iteration_number, bundle_dictionary)
        specs = self.specs(manifest.get("observation_shape"))
        before = weights.read()
        _compare(weights.stored, weights.needed, before, specs, values=False)
        succeeded = original(checkpoint_dir, iteration_number, bundle_dictionary)
        after = weights.read()
        if not after.items() <= weights.stored.items() and (not succeeded or after == before):
            raise _failure("agent-not-restored", "unbundle restored nothing from {}.".format(folder), path=folder)
        self.accept_restore(weights, specs)
        return True

    def match_weights(self, manifest: Dict[str, Any], folder: str, number: int, bundle: Any) -> _AgentWeights:
        if hasattr(self.agent, "_sess"):
            specs = self.specs(manifest.get("observation_shape"))
            return _TensorFlowWeights(self.agent, manifest, folder, number, specs)
        return _JaxWeights(self.agent, manifest, folder, number, bundle)

    def accept_restore(self, weights: _AgentWeights, specs: _Specs) -> None:
        self.verify_weights = _prove(weights.stored, weights.needed, weights.read, specs, keep=False)
        self.has_acted = False
        _tell("agent-restored", agent=self.agent, trained=weights.trained, dropped=weights.dropped)
        self.agent.eval_mode = True
        if hasattr(self.agent, "log_alpha"):
            # SAC acts at random, even in evaluation mode, until its replay holds more than this. Zero is not enough.
            self.agent.min_replay_history = -1

    def require_restore(self) -> None:
        """`unbundle` was never called, but the entry may have loaded the weights by its own means."""
        folders = _packed_folders(*_DOPAMINE_FORMATS)
        for folder in folders:
            weights = self.match_weights(_manifest(folder), folder, iteration(folder), None)
            if weights.read().items() <= weights.stored.items():
                self.accept_restore(weights, self.specs())
                return
        message = "The agent was asked to act, but no checkpoint was restored into it."
        if self.runner_folder and not glob.glob(os.path.join(glob.escape(self.runner_folder), "sentinel_*")):
            message += " The Runner found none in {}.".format(self.runner_folder)
        if folders:
            message += " rlsubmit_eval.restore(agent) loads the one in {}.".format(os.path.relpath(folders[0]))
        raise _failure("agent-not-restored", message, path=self.runner_folder)

    def act(self, method: str, original: Any, *args: Any, **kwargs: Any) -> Any:
        if self.verify_weights is None:
            self.require_restore()
        elif not self.has_acted:
            self.verify_weights()  # Initialising the variables after the restore would undo it.
        self.agent.eval_mode = self.has_acted = True
        try:
            return original(*args, **kwargs)
        except ValueError:
            if method != "_select_action":
                self.require_fitting(kwargs.get("observation", args[-1] if args else None))
            raise

    def require_actions_of(self, environment: Any) -> None:
        """For a loop that hands the agent's action straight on. An entrant's own agent may translate it."""
        actions, specs = getattr(getattr(environment, "action_space", None), "n", None), self.specs()
        if actions and specs.live_actions and type(self.agent).__module__.startswith("dopamine."):
            specs.live_actions = int(actions)
            if specs.differ():
                raise specs.mismatch()

    def require_fitting(self, observation: Any) -> None:
        import numpy

        specs = self.specs()
        if specs.live_shape and hasattr(observation, "shape") and observation.size != numpy.prod(specs.live_shape):
            specs.live_shape = observation.shape
            raise specs.mismatch()

    def end_episode(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        self.agent.eval_mode = True
        return original(*args, **kwargs)
