"""A policy whose own code needs only NumPy: it keeps a running mean, and samples."""

import numpy as np
import rlsubmit_eval


def load(folder):
    network, mean = rlsubmit_eval.load_network(folder), np.zeros(4)

    def act(observation):
        mean[:] = 0.99 * mean + 0.01 * observation
        scores = network(np.stack([observation - mean] * 2))[0]
        return int(np.argmax(scores + np.random.gumbel(size=2)))

    act.reset = lambda: mean.fill(0)
    return act
