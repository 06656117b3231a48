import gin
from dopamine.jax.agents.dqn import dqn_agent

from .networks import DuelingNetwork


@gin.configurable
class PenalisedAgent(dqn_agent.JaxDQNAgent):
    """Learns that letting the pole fall costs something."""

    def __init__(self, num_actions, penalty=0.0, summary_writer=None):
        super().__init__(num_actions, network=DuelingNetwork, summary_writer=summary_writer)
        self.penalty = penalty

    def end_episode(self, reward, terminal=True):
        super().end_episode(reward - self.penalty * terminal, terminal)


def create_agent(sess, environment, summary_writer=None):
    return PenalisedAgent(environment.action_space.n, summary_writer=summary_writer)
