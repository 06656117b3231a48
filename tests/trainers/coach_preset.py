"""An RL Coach preset: a few hundred steps of DQN on CartPole."""

from rl_coach.agents.dqn_agent import DQNAgentParameters
from rl_coach.core_types import EnvironmentEpisodes, EnvironmentSteps, TrainingSteps
from rl_coach.environments.gym_environment import GymVectorEnvironment
from rl_coach.graph_managers.basic_rl_graph_manager import BasicRLGraphManager
from rl_coach.graph_managers.graph_manager import ScheduleParameters

schedule = ScheduleParameters()
schedule.improve_steps = TrainingSteps(200)
schedule.steps_between_evaluation_periods = EnvironmentEpisodes(5)
schedule.evaluation_steps = EnvironmentEpisodes(1)
schedule.heatup_steps = EnvironmentSteps(100)

agent = DQNAgentParameters()
agent.algorithm.num_consecutive_playing_steps = EnvironmentSteps(1)
agent.exploration.evaluation_epsilon = 0.0

graph_manager = BasicRLGraphManager(agent, GymVectorEnvironment(level="CartPole-v0"), schedule)
