"""A linear CartPole policy in plain TensorFlow. `python plain_tf.py saver|object FOLDER` trains it."""

import sys

import numpy as np
import tensorflow as tf

RANDOM = np.random.RandomState(0)
INPUTS = RANDOM.normal(size=(256, 4)).astype("f4")
# Push towards where the pole leans and turns.
LABELS = (INPUTS[:, 2] + 0.5 * INPUTS[:, 3] > 0).astype("i4")


def loss_of(logits):
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(LABELS, logits))


def graph():
    v1 = tf.compat.v1
    v1.disable_eager_execution()
    observations = v1.placeholder_with_default(INPUTS, (None, 4))
    return observations, observations @ v1.get_variable("policy/kernel", (4, 2))


class Model(tf.Module):
    def __init__(self):
        self.kernel = tf.Variable(tf.random.normal((4, 2), stddev=0.1))


def train_saver(folder):
    v1 = tf.compat.v1
    step = v1.train.AdamOptimizer(0.05).minimize(loss_of(graph()[1]))
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        for number in (100, 200):
            for _ in range(100):
                session.run(step)
            v1.train.Saver().save(session, folder + "/model.ckpt", number)


def train_object(folder):
    model, optimizer = Model(), tf.compat.v1.train.AdamOptimizer(0.05)
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(model=model, optimizer=optimizer), folder, 3)
    for number in (100, 200):
        for _ in range(100):
            optimizer.minimize(lambda: loss_of(INPUTS @ model.kernel), var_list=[model.kernel])
        manager.save(number)


if __name__ == "__main__":
    {"saver": train_saver, "object": train_object}[sys.argv[1]](sys.argv[2])
