"""A loop for a Gym, Gymnasium, dm_env or Dopamine environment."""

from typing import Any, Callable, List, Optional, Tuple

from .environments import _watch_on, watch
from .evidence import _EVIDENCE, _failure, episodes
from .ledger import record_episode
from .policy import _Policy
from .proof import _restores
from .steps import _read_reset, _read_step
from .watches import _is_set


def play(act: Callable[[Any], Any], environment: Any, max_steps: Optional[int] = None) -> List[float]:
    """Play `episodes()` episodes with `act(observation)`. Returns their returns."""
    policy = act if isinstance(act, _Policy) else _Policy(act)
    return [play_episode(policy, environment, max_steps)[0] for _ in range(episodes())]


def play_episode(act: Callable[[Any], Any], environment: Any, max_steps: Optional[int] = None) -> Tuple[float, int]:
    """Play one episode. Returns its return and its number of steps."""
    policy = act if isinstance(act, _Policy) else _Policy(act)
    max_steps = max_steps or getattr(environment, "__dict__", {}).get("max_steps_per_episode")
    if hasattr(policy.act, "require_environment"):
        policy.act.require_environment(environment)
    policy.kaggle_configuration = getattr(environment, "__dict__", {}).get("kaggle_configuration")
    _prepare_episode(environment, max_steps)
    observation = _read_reset(environment.reset())
    policy.reset()
    total, steps = 0.0, 0
    while True:
        result = environment.step(policy(observation))
        observation, reward, done, _ = _read_step(environment, result)
        total, steps = total + float(reward), steps + 1
        if _is_set(done) or steps == max_steps:
            break
        if hasattr(policy.act, "rewarded"):
            policy.act.rewarded(reward)
        if type(result) is tuple and _is_set(result[2]):  # A life was lost, at which Dopamine begins an episode anew.
            policy.reset()
    if not _restores.any:
        raise _failure("agent-not-restored", "An episode was played before any weights were restored and verified.")
    _conclude_episode(environment, total, steps)
    return total, steps


def _prepare_episode(environment: Any, max_steps: Optional[int]) -> None:
    """For a loop of ours or of a trainer's, which knows its environment and its limit on steps."""
    if _EVIDENCE:
        environment_watch = _watch_on(watch(environment))
        environment_watch.max_steps, environment_watch.may_survey = max_steps, True


def _conclude_episode(environment: Any, total: float, steps: int) -> None:
    """Such a loop also knows the episode's end and its return, even where the environment has shown neither."""
    if not _EVIDENCE:
        return
    environment_watch = _watch_on(environment)
    if environment_watch.episodes:
        environment_watch.finish(environment, 0, total, steps)
    else:
        record_episode(total, steps)
