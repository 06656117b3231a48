"""Learns against a random player, by REINFORCE. Usage: python train.py RUN"""

import pathlib
import sys

import torch
from policy import network

GAMES = 256
LINES = [torch.ones(1, 4), torch.ones(4, 1), torch.eye(4), torch.eye(4).flip(0)]


def has_four(pieces):
    counts = [torch.nn.functional.conv2d(pieces[:, None], line[None, None]).amax((1, 2, 3)) for line in LINES]
    return torch.stack(counts).amax(0) == 4


def play(model, begins):
    """Returns each game's result, and the log-probability of our moves in it."""
    boards, results, likelihood = torch.zeros(GAMES, 2, 6, 7), torch.zeros(GAMES), torch.zeros(GAMES)
    for turn in range(42):
        side, heights = (turn + begins) % 2, boards.sum((1, 2)).long()
        scores = torch.zeros(GAMES, 7) if side else model(boards.flatten(1).clone())
        choice = torch.distributions.Categorical(logits=scores.masked_fill(heights == 6, -torch.inf))
        columns, games = choice.sample(), torch.arange(GAMES)
        likelihood = likelihood + choice.log_prob(columns) * (results == 0)
        boards[games, side, 5 - heights[games, columns], columns] = 1
        results[(results == 0) & has_four(boards[:, side])] = -1 if side else 1
    return results, likelihood


torch.manual_seed(0)
model = network()
optimizer = torch.optim.Adam(model.parameters(), 3e-3)
for step in range(80):
    results, likelihood = play(model, begins=step % 2)
    optimizer.zero_grad()
    ((results.mean() - results) * likelihood).mean().backward()
    optimizer.step()
print(f"It won {(results == 1).float().mean():.0%} of its last games.")
run = pathlib.Path(sys.argv[1])
run.mkdir(exist_ok=True)
torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, run / "model.pt")
