"""Prints a Dopamine agent's seeded actions over whole episodes: `python actions.py MODE BASE_DIR AGENT GIN...`.

MODE is `stock`, `override` (stock, with nothing but the replay's `load` replaced) or `runtime`. In each, Dopamine's own
Runner does the restore.
"""

import importlib
import json
import os
import random
import sys

import numpy as np

mode, base_dir, agent_name, *gin_files = sys.argv[1:]
sys.path.insert(0, os.getcwd())
if mode == "runtime":
    importlib.import_module("rlsubmit_eval").install()

tf = importlib.import_module("tensorflow").compat.v1
if agent_name in ("dqn", "rainbow", "implicit_quantile"):
    tf.disable_v2_behavior()
    tf.set_random_seed(1)  # IQN samples its quantiles in the graph.

if agent_name in ("sac", "ppo"):
    module = importlib.import_module("dopamine.continuous_domains.run_experiment")
    runner_class, create = module.ContinuousRunner, module.create_continuous_agent
elif importlib.util.find_spec("dopamine.discrete_domains"):
    module = importlib.import_module("dopamine.discrete_domains.run_experiment")
    runner_class, create = module.Runner, module.create_agent
else:
    train = importlib.import_module("dopamine.atari.train")
    train.FLAGS(["train", "--agent_name", agent_name, "--base_dir", base_dir])
    module, runner_class, create = train.run_experiment, train.run_experiment.Runner, train.create_agent
if agent_name == "own":
    create = importlib.import_module("own").create_agent


def create_agent(*args, **kwargs):
    agent = create(*args, **kwargs)
    if mode == "override":
        agent._replay.load = lambda *_: None
    return agent


module.load_gin_configs(gin_files, [])
runner = runner_class(base_dir, create_agent)
agent, environment = runner._agent, runner._environment
agent.eval_mode = True
random.seed(1)
np.random.seed(1)
if hasattr(agent, "_rng"):
    agent._rng = importlib.import_module("jax").random.PRNGKey(1)
inner = getattr(environment, "environment", environment)
inner.reset(seed=1) if type(inner).__module__.startswith("gymnasium") else inner.seed(1)

actions, values, step = [], [], environment.step


def q_values():
    if hasattr(agent, "_sess") and agent_name != "implicit_quantile":
        return agent._sess.run(agent._net_outputs.q_values, {agent.state_ph: agent.state})
    return agent.network_def.apply(agent.online_params, agent.state).q_values if agent_name == "jax_dqn" else []


def recorded_step(action):
    actions.append(np.asarray(action).tolist())
    values.append(np.asarray(q_values()).tobytes().hex() if len(values) < 20 else "")
    return step(action)


environment.step = recorded_step
returns = [float(runner._run_one_episode()[1]) for _ in range(2)]
print(
    "\n" + json.dumps({"actions": actions, "q_values": values, "returns": returns, "resumed": runner._start_iteration})
)
