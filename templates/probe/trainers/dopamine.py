"""Watching a Dopamine agent: its choices, whether its weights made them, and its episodes.

The watch wraps the agent's methods before the loader's guard does. So it runs inside the guard, and sees only an agent
that was restored.
"""

import functools
from typing import Any, Callable, FrozenSet, Optional, Set

from ...loader.hooks import _when_imported, _wrap
from ..choices import pending_choices, timed_choice
from ..crashes import note_survival
from ..entry import listens_to, loader
from ..environments import prepare_episode, watch_class, watch_on
from ..episodes import Episode, ledger
from ..evidence import this_thread
from ..restores import restores
from ..seeds import FIRST_SEED, reseed_agent, reseed_tensorflow
from ..shares import Choice
from ..tracing import answer_all, is_to_answer, record_call, seed_of_recorded_call
from ..values import numbers_of
from .sessions import after_each_run


class _Decision:
    """What is seen inside one call that returns an action."""

    def __init__(self) -> None:
        self.used_weights = False
        self.choice: Any = None  # The network's, before the agent translates it.


class _AgentWatch:
    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.trained: Set[str] = set()  # The attributes (JAX) or variables (TensorFlow) that hold trained weights.
        self.dropped: Set[str] = set()  # Those that slimming left untrained.
        self.has_acted = self.in_runner = False
        self.decision: Optional[_Decision] = None  # Set while the agent is choosing.
        self.episode: Optional[Episode] = None
        self.exploration = 0.0  # Adds up epsilon, to count a JAX agent's random actions, which cannot be seen.
        _wrap(agent, "end_episode", self.end_episode)
        for name in ("begin_episode", "step", "_select_action"):
            _wrap(agent, name, functools.partial(self.act, name))

    def on_weights_used(self, names: FrozenSet[str]) -> None:
        if self.decision and names & self.dropped:
            message = "The agent acts with {}, which slimming dropped. Pack with --no-slim."
            raise loader._failure("weights-mismatch", message.format(min(names & self.dropped)))
        if names & self.trained:
            restores.evaluated()
            if self.decision:
                self.decision.used_weights = True

    def on_choice(self, choice: Any) -> None:
        if self.decision and self.decision.used_weights and self.decision.choice is None:
            self.decision.choice = choice

    def on_session_run(self, fetches: Any, variables_used: FrozenSet[str], result: Any) -> None:
        self.on_weights_used(variables_used)
        if fetches is getattr(self.agent, "_q_argmax", None):
            self.on_choice(result)

    def act(self, method: str, original: Any, *args: Any, **kwargs: Any) -> Any:
        if self.decision:  # `step` calls `_select_action`.
            return original(*args, **kwargs)
        is_first, self.has_acted = not self.has_acted, True
        begins = method == "begin_episode"
        observation = kwargs.get("observation", args[-1] if args else None)
        reward = kwargs.get("reward", args[0] if args else None) if method == "step" else 0.0
        decision = _Decision()
        decide = functools.partial(self.decide, decision, lambda: original(*args, **kwargs), is_first)
        if this_thread.unwatched:
            return decide()
        if is_to_answer("agent") and begins:
            answer_all(functools.partial(ask_agent, self.agent))
        seed = seed_of_recorded_call(self, "agent")
        episode = self.episode_for(begins)
        try:
            action, seconds = timed_choice(decide, is_first)
        except Exception:
            episode.shares.count(Choice(None), ())  # If the entry plays on, it is with an action of its own.
            raise
        choice = Choice(self.chosen_by_weights(decision, action), seconds)
        choice.episode = episode
        pending_choices.offer(self, choice, observation)
        note_survival(episode)
        if method == "step":
            episode.rewarded(reward)
        episode.acted(choice, numbers_of(action), seconds)
        if seed is not None:
            record_call(seed, begins, reward, observation, action)
        return action

    def decide(self, decision: _Decision, call: Callable[[], Any], is_first: bool) -> Any:
        seed = this_thread.policy_seed
        if seed is None and is_first:
            seed = FIRST_SEED
        if seed is not None:
            reseed_agent(self.agent, seed)
        self.decision = decision
        try:
            return call()
        finally:
            self.decision = None

    def chosen_by_weights(self, decision: _Decision, action: Any) -> Any:
        if not decision.used_weights:
            return None
        if not hasattr(self.agent, "_sess"):
            # A JAX agent evaluates its network even for a step on which it explores.
            self.exploration += getattr(self.agent, "epsilon_eval", 0)
            if self.exploration >= 1:
                self.exploration -= 1
                return None
        return numbers_of(action if decision.choice is None else decision.choice)

    def episode_for(self, begins: bool) -> Episode:
        """The agent's own count, which stands only where no environment takes its choices."""
        spans_lives = self.in_runner or ledger.by_hand  # Whoever knows the true end will say so.
        is_cut_off = self.episode is not None and not self.episode.agent_ended
        if begins and self.episode and (is_cut_off or not spans_lives):
            self.episode.leave()
        if self.episode is None or (begins and not self.episode.is_open):
            self.episode = Episode("agent")
        return self.episode

    def end_episode(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if self.decision or not self.episode:
            return result
        if self.episode.is_open:
            self.episode.rewarded(kwargs.get("reward", args[0] if args else None))
            self.episode.agent_ended = True
            if not (self.in_runner or ledger.by_hand):
                self.episode.finish()
        elif self.episode.taken_by is not None:
            self.episode.taken_by.agent_ended = True
        return result


class _ObservedAttribute:
    """Tells an agent's watch when its weights are read, and when it sets `action`, as JAX agents do with a choice."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, agent: Any, kind: Any = None) -> Any:
        if agent is None or self.name not in vars(agent):
            raise AttributeError(self.name)
        if "_rlsubmit_watch" in vars(agent):
            agent._rlsubmit_watch.on_weights_used(frozenset([self.name]))
        return vars(agent)[self.name]

    def __set__(self, agent: Any, value: Any) -> None:
        vars(agent)[self.name] = value
        if self.name == "action" and "_rlsubmit_watch" in vars(agent):
            agent._rlsubmit_watch.on_choice(value)


def ask_agent(agent: Any, first: bool, reward: float, observation: Any) -> Any:
    return agent.begin_episode(observation) if first else agent.step(reward, observation)


@listens_to("dopamine")
def _watch_dopamine() -> None:
    _when_imported(lambda name: name.endswith(("atari_lib", "gym_lib", "atari.preprocessing")), _patch_wrappers)


def _patch_wrappers(module: Any) -> None:
    """Dopamine's preprocessing inherits from no library's environment."""
    for name, value in list(vars(module).items()):
        if name.endswith("Preprocessing") and isinstance(value, type):
            watch_class(value)


@listens_to("agent")
def _watch_agent(agent: Any) -> None:
    if FIRST_SEED is not None:
        reseed_tensorflow(FIRST_SEED)  # IQN draws its quantiles in the graph that is about to be built.
    vars(agent)["_rlsubmit_watch"] = _AgentWatch(agent)


@listens_to("agent-restored")
def _watch_weights(agent: Any, trained: Set[str], dropped: Set[str]) -> None:
    watch = agent._rlsubmit_watch
    if not hasattr(agent, "_sess"):
        for name in [*trained, "action"]:
            if not any(name in vars(kind) for kind in type(agent).__mro__):
                setattr(type(agent), name, _ObservedAttribute(name))
    elif not watch.trained:
        after_each_run(agent._sess, watch.on_session_run)
    watch.trained, watch.dropped, watch.has_acted = trained, dropped, False
    restores.evaluations = restores.evaluations or 0


@listens_to("runner")
def _watch_runner(runner: Any) -> None:
    def run_episode(original: Any, *args: Any, **kwargs: Any) -> Any:
        watch, environment = runner._agent._rlsubmit_watch, runner._environment
        prepare_episode(environment, getattr(runner, "_max_steps_per_episode", None))
        watch.in_runner = True
        try:
            result = original(*args, **kwargs)
        finally:
            watch.in_runner = False
        # The Runner knows the true return: the agent sees clipped rewards, and an end for each lost life.
        steps, total = result if isinstance(result, tuple) and len(result) == 2 else (None, None)
        if watch.episode and watch.episode.is_open:  # No environment was seen to take its choices.
            watch.episode.finish(total, steps)
        elif watch_on(environment).episodes:
            watch_on(environment).finish(environment, 0, total, steps)
        return result

    _wrap(runner, "_run_one_episode", run_episode)
