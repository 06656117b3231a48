"""Translates between ConnectX and a Stable-Baselines3 agent that was trained on its board."""

import numpy as np


def load(folder):
    import rlsubmit_eval

    agent = rlsubmit_eval.load_agent(folder)

    def act(observation):
        board = np.array(observation.board)
        column = agent((board == observation.mark).astype("f4") - (board == 3 - observation.mark))
        return column if board[column] == 0 else np.argmin(board[:7])

    return act
