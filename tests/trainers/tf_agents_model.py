"""The TF-Agents DQN that training and evaluation share."""

import tensorflow as tf
from tf_agents.agents.dqn import dqn_agent
from tf_agents.environments import suite_gym, tf_py_environment
from tf_agents.networks import q_network


def environment(name="CartPole-v0"):
    return tf_py_environment.TFPyEnvironment(suite_gym.load(name))


def build(env, layers=(32,), v1_optimizer=False):
    network = q_network.QNetwork(env.observation_spec(), env.action_spec(), fc_layer_params=layers)
    optimizer = tf.compat.v1.train.AdamOptimizer(1e-3) if v1_optimizer else tf.keras.optimizers.Adam(1e-3)
    agent = dqn_agent.DqnAgent(
        env.time_step_spec(),
        env.action_spec(),
        q_network=network,
        optimizer=optimizer,
        train_step_counter=tf.Variable(0, dtype=tf.int64),
    )
    agent.initialize()
    return agent, network
