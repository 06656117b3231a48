"""Usage: python train.py RUN"""

import sys

from balance.agent import create_agent
from dopamine.discrete_domains import run_experiment

run_experiment.load_gin_configs(["configs/agent.gin"], [])
run_experiment.Runner(sys.argv[1], create_agent).run_experiment()
