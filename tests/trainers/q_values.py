"""Prints what the stock library computes from a checkpoint: `python q_values.py KIND FOLDER...`."""

import sys
import tempfile

import numpy as np
import tensorflow as tf

kind, *folders = sys.argv[1:]
observations = np.linspace(-1, 1, 200, dtype="f4").reshape(50, 4) * [1, -1, 0.2, -2]


def from_checkpointer(folder, whole):
    import tf_agents_model
    from tf_agents.utils import common

    agent, network = tf_agents_model.build(tf_agents_model.environment(), v1_optimizer=folders[0].endswith("v1"))
    common.Checkpointer(folder, **({"agent": agent} if whole else {"policy": agent.policy})).initialize_or_restore()
    return network(observations.astype("f4"))[0].numpy()


def from_saved_model(folder):
    from tf_agents.trajectories import time_step

    policy = tf.saved_model.load(folder)
    return policy.action(time_step.restart(observations.astype("f4"), 50)).action.numpy()


def from_coach(folder):
    from coach_preset import graph_manager
    from rl_coach.base_parameters import TaskParameters

    graph_manager.create_graph(TaskParameters(experiment_path=tempfile.mkdtemp(), checkpoint_restore_path=folder))
    return graph_manager.get_agent().networks["main"].online_network.predict({"observation": observations})


for folder in folders:
    if kind == "tf-agents":
        results = [from_checkpointer(folder, whole) for whole in (True, False)]
    else:
        results = [from_coach(folder) if kind == "rl-coach" else from_saved_model(folder)]
    for result in results:
        print("\nvalues", np.asarray(result).tobytes().hex())
