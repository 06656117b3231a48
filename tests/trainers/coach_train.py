"""Trains the preset and saves two steps: `python coach_train.py OUT`."""

import sys

from coach_preset import graph_manager
from rl_coach.base_parameters import TaskParameters
from rl_coach.core_types import EnvironmentSteps

out = sys.argv[1]
graph_manager.create_graph(TaskParameters(experiment_path=out, checkpoint_save_dir=out + "/checkpoint", use_cpu=True))
graph_manager.heatup(EnvironmentSteps(100))
for _ in range(2):
    graph_manager.train_and_act(EnvironmentSteps(100))
    graph_manager.save_checkpoint()
