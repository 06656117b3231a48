"""The network, and the `load` that rlsubmit calls."""

import os

import torch


def network():
    return torch.nn.Sequential(torch.nn.Linear(84, 128), torch.nn.ReLU(), torch.nn.Linear(128, 7))


def encode(board, mark):
    """Our pieces, then the opponent's."""
    return torch.tensor([cell == mark for cell in board] + [cell == 3 - mark for cell in board], dtype=torch.float32)


def load(folder):
    model = network()
    model.load_state_dict(torch.load(os.path.join(folder, "model.pt"))["model"])
    model.eval()

    def act(observation, configuration):
        with torch.no_grad():
            scores = model(encode(observation.board, observation.mark))
        is_full = torch.tensor(observation.board[: configuration.columns]) != 0
        return scores.masked_fill(is_full, -torch.inf).argmax()

    return act
