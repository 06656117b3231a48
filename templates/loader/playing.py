"""A loop for a Gym, Gymnasium, dm_env, Dopamine or PettingZoo environment."""

from typing import Any, Callable, List, Optional, Tuple

from .base import _failure, _Restores, _tell, episodes
from .policy import _Policy
from .steps import _is_set, _read_reset, _read_step
from .turns import _has_agents, _takes_masks, _Turns


def play(act: Callable[[Any], Any], environment: Any, max_steps: Optional[int] = None) -> List[float]:
    """Play `episodes()` episodes with `act(observation)`. Returns their returns."""
    policy = act if isinstance(act, _Policy) else _Policy(act)
    return [play_episode(policy, environment, max_steps)[0] for _ in range(episodes())]


def play_episode(act: Callable[[Any], Any], environment: Any, max_steps: Optional[int] = None) -> Tuple[float, int]:
    """Play one episode. Returns its return and its number of steps."""
    policy = act if isinstance(act, _Policy) else _Policy(act)
    choose: Callable[[Any], Any] = policy
    if _has_agents(environment):
        environment = vars(environment).setdefault("_rlsubmit_turns", _Turns(environment))
        choose = _for_each_agent(policy, environment)
    own = getattr(environment, "__dict__", {})  # Gym's wrappers warn of each attribute that they are asked for.
    max_steps = max_steps or own.get("max_steps_per_episode")
    if hasattr(policy.act, "require_environment"):
        policy.act.require_environment(environment)
    policy.extra_arguments = own["arguments_for"](policy.act) if "arguments_for" in own else ()
    _tell("episode-begins", environment=environment, max_steps=max_steps)
    observation = _read_reset(environment.reset())
    policy.reset()
    total, steps = 0.0, 0
    while True:
        result = environment.step(choose(observation))
        observation, reward, done, _ = _read_step(environment, result)
        total, steps = total + float(reward), steps + 1
        if _is_set(done) or steps == max_steps:
            break
        if hasattr(policy.act, "rewarded"):
            policy.act.rewarded(reward)
        # At a lost life, Dopamine and RL Zoo begin an episode anew.
        if own.get("has_lost_life") or (type(result) is tuple and _is_set(result[2])):
            policy.reset()
    _require_restore()
    _tell("episode-ended", environment=environment, total=total, steps=steps)
    return total, steps


def _for_each_agent(policy: _Policy, turns: _Turns) -> Callable[[Any], Any]:
    policy._act_in(len(turns.agents) - 1)
    turns.policy, takes_masks = policy, _takes_masks(policy)

    def choose(observation: Any) -> Any:
        agent, mask = turns.agents[turns.seat], turns.masks.get("action_masks")
        try:
            action = policy(observation, _seat=turns.seat, **(turns.masks if takes_masks else {}))
        except (AttributeError, KeyError, IndexError) as error:
            how = "In a game of several agents, `act` is given one agent's observation and returns that one's action"
            raise RuntimeError(f"{how}. For {agent} it raised {error!r}") from error
        if type(turns.action_space).__name__ == "Discrete" and hasattr(action, "item"):
            action = action.item()
        if mask is not None and isinstance(action, int) and not (0 <= action < len(mask) and mask[action]):
            raise _failure("invalid-action", f"The policy chose {action} for {agent}, which its action_mask forbids.")
        return action

    return choose


def record_episode(total_return: float, steps: Optional[int] = None) -> None:
    """Report the end of an episode of your own loop, with its true return."""
    _require_restore()
    _tell("episode-recorded", total=total_return, steps=steps)


def watch(environment: Any) -> Any:
    """Have rlsubmit watch an environment with `reset` and `step` that inherits from no library's. Returns it."""
    _tell("environment", environment=environment)
    return environment


def _require_restore() -> None:
    if _Restores.are_seen and not _Restores.any:
        raise _failure("agent-not-restored", "An episode was played before any weights were restored and verified.")
