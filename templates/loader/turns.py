"""A PettingZoo game, in either of its interfaces, as one agent's turn after another."""

import contextlib
import inspect
from typing import Any, Dict, List, Tuple

from .steps import _has_info


def _has_agents(environment: Any) -> bool:
    return callable(getattr(type(environment), "action_space", None)) and hasattr(environment, "possible_agents")


def _takes_masks(policy: Any) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return "action_masks" in inspect.signature(getattr(policy, "act", policy)).parameters
    return False


class _Turns:
    """Each observation is that of the agent in `seat`. A reward is the mean over all agents."""

    def __init__(self, game: Any) -> None:
        self.game, self.agents, self.seat = game, list(game.possible_agents), 0
        self.is_parallel = not hasattr(game, "agent_iter")
        self.policy: Any = None
        self.infos: Dict[Any, Any] = {}

    @property
    def action_space(self) -> Any:
        return self.game.action_space(self.agents[self.seat])

    def reset(self, seed: Any = None) -> Tuple[Any, Dict[str, Any]]:
        result = self.game.reset(seed=seed)
        self.returns = [0.0] * len(self.agents)
        self.actions: Dict[Any, Any] = {}
        self.ended: List[Any] = []
        self.observations, self.infos = result if _has_info(result) else (result, {})
        return self.next_turn(), {}

    def step(self, action: Any) -> Tuple[Any, float, bool, bool, Dict[str, Any]]:
        before = sum(self.returns)
        self.actions[self.agents[self.seat]] = action
        if not self.is_parallel:
            self.game.step(action)
        elif not self.waiting():
            self.observations, rewards, terminated, truncated, self.infos = self.game.step(self.actions)
            self.returns = [total + float(rewards.get(agent, 0)) for agent, total in zip(self.agents, self.returns)]
            self.ended += [agent for agent in self.agents if terminated.get(agent) or truncated.get(agent)]
            self.actions = {}
        observation = self.next_turn()
        return observation, (sum(self.returns) - before) / len(self.agents), self.is_over, False, {}

    def waiting(self) -> List[Any]:
        return [agent for agent in self.game.agents if agent not in self.actions and agent not in self.ended]

    def next_turn(self) -> Any:
        observation, info, self.is_over = 0, None, True
        if self.is_parallel and self.waiting():
            agent, self.is_over = self.waiting()[0], False
            observation, info, self.seat = self.observations[agent], self.infos.get(agent, {}), self.agents.index(agent)
        while not self.is_parallel and self.game.agents and self.is_over:
            self.seat = self.agents.index(self.game.agent_selection)
            observation, reward, terminated, truncated, info = self.game.last()
            self.returns[self.seat] += float(reward)
            self.is_over = bool(terminated or truncated)
            if self.is_over:
                self.game.step(None)
        holders = [one for one in (observation, info) if isinstance(one, dict) and "action_mask" in one]
        self.masks = {"action_masks": holders[0]["action_mask"]} if holders else {}
        return 0 if self.is_over else observation
