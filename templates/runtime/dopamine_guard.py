"""The guard of a Dopamine agent.

It replaces the agent's `unbundle`, `begin_episode`, `step` and `end_episode` on the instance. A restore then skips the
replay and is verified, an agent that was never restored cannot act, and each action is reported.
"""

import functools
import glob
import os
import sys
from typing import Any, Callable, Dict, FrozenSet, Optional

from .choices import _pending, _timed_choice
from .crashes import _note_survival
from .dopamine_weights import _AgentWeights, _JaxWeights, _TensorFlowWeights
from .evidence import _EVIDENCE, _failure, _here
from .hooks import _skip, _wrap
from .ledger import _Episode, _ledger
from .packed import _manifest, _packed_folders, iteration
from .proof import _compare, _prove, _restores, _Specs
from .seeds import _FIRST_SEED
from .shares import _Choice
from .tracing import _answer_all, _is_to_answer, _record_call, _seed_of_recorded_call
from .values import _numbers

_DOPAMINE_FORMATS = ("dopamine-tf", "dopamine-jax")


def _guard(agent: Any) -> "_Guard":
    if "_rlsubmit" not in vars(agent):
        vars(agent)["_rlsubmit"] = _Guard(agent)
    guard: _Guard = vars(agent)["_rlsubmit"]
    return guard


class _Decision:
    """What is seen inside one call that returns an action."""

    def __init__(self) -> None:
        self.used_weights = False
        self.choice: Any = None  # The network's, before the agent translates it.


class _Guard:
    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.weights: Optional[_AgentWeights] = None
        self.verify_weights: Optional[Callable[[], None]] = None  # Set once a restore is proved.
        self.has_acted = False
        self.decision: Optional[_Decision] = None  # Set while the agent is choosing.
        self.runner_folder: Optional[str] = None  # Where a Runner looked for a checkpoint.
        self.in_runner = False
        self.episode: Optional[_Episode] = None
        self.exploration = 0.0  # Adds up epsilon, to count a JAX agent's random actions, which cannot be seen.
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
        self.weights, self.has_acted = weights, False
        _restores.evaluations = _restores.evaluations or 0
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

    def on_weights_used(self, names: FrozenSet[str]) -> None:
        if self.weights is None:
            return
        if self.decision and names & self.weights.dropped:
            message = "The agent acts with {}, which slimming dropped. Pack with --no-slim."
            raise _failure("weights-mismatch", message.format(min(names & self.weights.dropped)))
        if self.verify_weights and names & self.weights.trained:
            _restores.evaluated()
            if self.decision:
                self.decision.used_weights = True

    def on_choice(self, choice: Any) -> None:
        if self.decision and self.decision.used_weights and self.decision.choice is None:
            self.decision.choice = choice

    def act(self, method: str, original: Any, *args: Any, **kwargs: Any) -> Any:
        if self.decision:  # `step` calls `_select_action`.
            return original(*args, **kwargs)
        is_first = not self.has_acted
        if self.verify_weights is None:
            self.require_restore()
        elif is_first:
            self.verify_weights()  # Initialising the variables after the restore would undo it.
        self.agent.eval_mode = self.has_acted = True
        begins = method == "begin_episode"
        observation = kwargs.get("observation", args[-1] if args else None)
        reward = kwargs.get("reward", args[0] if args else None) if method == "step" else 0.0
        decision = _Decision()
        decide = functools.partial(self.decide, decision, observation, lambda: original(*args, **kwargs), is_first)
        if not _EVIDENCE or _here.unwatched:
            return decide()

        if _is_to_answer("agent") and begins:
            _answer_all(self.respond)
        seed = _seed_of_recorded_call(self, "agent")
        episode = self.episode_for(begins)
        try:
            action, seconds = _timed_choice(decide, is_first)
        except Exception:
            episode.shares.count(_Choice(None), ())  # If the entry plays on, it is with an action of its own.
            raise
        choice = _Choice(self.chosen_by_weights(decision, action), seconds)
        choice.episode = episode
        _pending.offer(self, choice, observation)
        _note_survival(episode)
        if method == "step":
            episode.rewarded(reward)
        episode.acted(choice, _numbers(action), seconds)
        if seed is not None:
            _record_call(seed, begins, reward, observation, action)
        return action

    def decide(self, decision: _Decision, observation: Any, call: Callable[[], Any], is_first: bool) -> Any:
        seed = _here.policy_seed
        if seed is None and is_first:
            seed = _FIRST_SEED
        if seed is not None and hasattr(self.agent, "_rng") and "jax" in sys.modules:
            self.agent._rng = sys.modules["jax"].random.PRNGKey(seed)
        self.decision = decision
        try:
            return call()
        except ValueError:
            self.require_fitting(observation)
            raise
        finally:
            self.decision = None

    def respond(self, first: bool, reward: float, observation: Any) -> Any:
        return self.agent.begin_episode(observation) if first else self.agent.step(reward, observation)

    def chosen_by_weights(self, decision: _Decision, action: Any) -> Any:
        if not decision.used_weights:
            return None
        if not hasattr(self.agent, "_sess"):
            # A JAX agent evaluates its network even for a step on which it explores.
            self.exploration += getattr(self.agent, "epsilon_eval", 0)
            if self.exploration >= 1:
                self.exploration -= 1
                return None
        return _numbers(action if decision.choice is None else decision.choice)

    def episode_for(self, begins: bool) -> _Episode:
        """The agent's own count, which stands only where no environment takes its choices."""
        spans_lives = self.in_runner or _ledger.by_hand  # Whoever knows the true end will say so.
        is_cut_off = self.episode is not None and not self.episode.agent_ended
        if begins and self.episode and (is_cut_off or not spans_lives):
            self.episode.leave()
        if self.episode is None or (begins and not self.episode.is_open):
            self.episode = _Episode("agent")
        return self.episode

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
        result = original(*args, **kwargs)
        if self.decision or not self.episode:
            return result
        if self.episode.is_open:
            self.episode.rewarded(kwargs.get("reward", args[0] if args else None))
            self.episode.agent_ended = True
            if not (self.in_runner or _ledger.by_hand):
                self.episode.finish()
        elif self.episode.taken_by is not None:
            self.episode.taken_by.agent_ended = True
        return result
