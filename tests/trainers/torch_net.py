"""An entrant's network for the tiny game, and her sound `load`."""

import glob

import torch
from torch import nn


def make_network():
    return nn.Sequential(nn.Linear(4, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, 2))


def read(folder):
    (path,) = glob.glob(f"{folder}/*.pt")
    return torch.load(path)["model"]


def trained_network(folder):
    network = make_network()
    network.load_state_dict(read(folder), strict=True)
    return network


def as_policy(network):
    return lambda observation: int(network(torch.tensor(observation).float().expand(2, 4))[0].argmax())


def load(folder):
    network = make_network()
    network(torch.zeros(2, 4))  # As a network does to learn the size of its output.
    network.load_state_dict(read(folder))
    return as_policy(network.eval())
