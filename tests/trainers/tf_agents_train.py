"""Trains briefly and saves in every way that TF-Agents offers: `python tf_agents_train.py OUT`.

Reverb's server listens on every interface, so run this in a container with no network.
"""

import sys

import reverb
import tf_agents_model
from tf_agents.drivers import dynamic_step_driver
from tf_agents.policies import policy_saver
from tf_agents.replay_buffers import tf_uniform_replay_buffer
from tf_agents.train import triggers
from tf_agents.utils import common

out = sys.argv[1]
env = tf_agents_model.environment()


def train(folder, with_replay=True, agent=None, after_training=int, **options):
    agent = agent or tf_agents_model.build(env, **options)[0]
    replay = tf_uniform_replay_buffer.TFUniformReplayBuffer(agent.collect_data_spec, 1, max_length=100_000)
    dynamic_step_driver.DynamicStepDriver(env, agent.collect_policy, [replay.add_batch], num_steps=100).run()
    saved = {"replay_buffer": replay} if with_replay else {}
    checkpointer = common.Checkpointer(
        f"{out}/{folder}", agent=agent, policy=agent.policy, global_step=agent.train_step_counter, **saved
    )
    batches = iter(replay.as_dataset(sample_batch_size=32, num_steps=2))
    for _ in range(2):
        for _ in range(10):
            agent.train(next(batches)[0])
        checkpointer.save(agent.train_step_counter)
        after_training(agent.train_step_counter.numpy())
    return agent


policy_saver.PolicySaver(train("uniform").policy).save(f"{out}/policy")
agent, _ = tf_agents_model.build(env)
trigger = triggers.PolicySavedModelTrigger(f"{out}/policies", agent, agent.train_step_counter, interval=10)
train("triggered", with_replay=False, agent=agent, after_training=trigger)
train("v1", v1_optimizer=True)
train("reverb", with_replay=False)
server = reverb.Server(
    [reverb.Table.queue("replay", 100)], checkpointer=reverb.checkpointers.DefaultCheckpointer(f"{out}/reverb/replay")
)
client = server.localhost_client()
client.insert([1.0, 2.0], {"replay": 1.0})
client.checkpoint()
server.stop()
