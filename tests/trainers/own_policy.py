"""An entrant's own policies for the tiny run. Each `load` is sound."""

import glob
import os
import pickle

import numpy as np


def read_kernel(folder):
    (path,) = glob.glob(os.path.join(folder, "ckpt.*"))
    with open(path, "rb") as file:
        return pickle.load(file)["online_params"]["dense"]["kernel"]


def load(folder):
    kernel = read_kernel(folder)
    return lambda observation: int(np.argmax(observation @ kernel))


def load_sampling(folder):
    """Draws from NumPy's global generator, which can be seeded."""
    kernel = read_kernel(folder)
    return lambda observation: int(np.argmax(8 * observation @ kernel + np.random.gumbel(size=2)))


def load_unseedable(folder):
    kernel, generator = read_kernel(folder), np.random.default_rng()
    return lambda observation: int(np.argmax(8 * observation @ kernel + generator.gumbel(size=2)))


def load_tied(folder):
    """Whenever the first number is above 1, the two actions are worth the same but for the last bit."""
    kernel = read_kernel(folder)

    def act(observation):
        values = np.array([kernel[2, 0], kernel[2, 1]], "f8") if observation[0] > 1 else observation @ kernel
        return int(np.argmax(np.add(values, [1e-12, 0])))

    return act


def load_steering(folder):
    kernel = read_kernel(folder)
    return lambda observation: np.tanh([observation @ (kernel[:, 0] - kernel[:, 1])])
