"""An entrant's script for a TF-Agents Checkpointer. The variable SETTINGS makes the mistakes that tests ask for."""

import json
import os

import numpy as np
import rlsubmit_eval

rlsubmit_eval.install()

import tensorflow as tf  # noqa: E402
import tf_agents_model  # noqa: E402
from tf_agents.replay_buffers import tf_uniform_replay_buffer  # noqa: E402
from tf_agents.utils import common  # noqa: E402

settings = json.loads(os.environ.get("SETTINGS", "{}"))
env = tf_agents_model.environment(settings.get("environment", "CartPole-v0"))
agent, _ = tf_agents_model.build(env, layers=settings.get("layers", [32]))
# At this length the tables would not fit in any memory.
replay = tf_uniform_replay_buffer.TFUniformReplayBuffer(agent.collect_data_spec, 1, max_length=10**11)
folder = settings.get("folder") or rlsubmit_eval.checkpoint_dir()
common.Checkpointer(folder, replay_buffer=replay, **{settings.get("keyword", "agent"): agent}).initialize_or_restore()

act = common.function(agent.policy.action)
for _ in range(rlsubmit_eval.episodes()):
    time_step = env.reset()
    while not time_step.is_last():
        if settings.get("batched"):
            time_step = time_step._replace(observation=tf.constant(np.zeros((1, 2, 4), "f4")))
        time_step = env.step(act(time_step).action)
