"""`train FOLDER` trains each model briefly. `play RUNS ENTRIES` prints seeded actions, before and after `strip`."""

import importlib.util
import json
import sys

import numpy as np
import sb3_games as games
import torch
from sb3_contrib import ARS, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize


class Extractor(BaseFeaturesExtractor):
    """Defined in the training script, so it is pickled as code."""

    def __init__(self, space):
        super().__init__(space, 16)
        self.layer = torch.nn.Linear(space.shape[0], 16)

    def forward(self, observations):
        return torch.tanh(self.layer(observations))


ON = {"n_steps": 64, "batch_size": 64, "n_epochs": 2, "learning_rate": lambda left: 3e-3 * left}
OFF = {"learning_starts": 64, "buffer_size": 500, "batch_size": 32}
OWN = {"features_extractor_class": Extractor}
# The algorithm, its policy, the game, its arguments, and the vector wrappers from the inside out.
MODELS = {
    "ppo": (PPO, "MlpPolicy", games.cartpole, ON, ["normalise"]),
    "ppo-image": (PPO, "CnnPolicy", games.Screen, {**ON, "learning_rate": 1e-4}, ["stack"]),
    "ppo-stacked": (PPO, "MlpPolicy", games.pendulum, {**ON, "use_sde": True}, ["normalise", "stack"]),
    "a2c": (
        A2C,
        "MlpPolicy",
        games.cartpole,
        {"policy_kwargs": {**OWN, "share_features_extractor": False}},
        ["stack", "normalise"],
    ),
    "dqn": (DQN, "MlpPolicy", games.cartpole, OFF, []),
    "sac": (SAC, "MlpPolicy", games.pendulum, OFF, []),
    "sac-doubles": (SAC, "MlpPolicy", games.pendulum_in_doubles, OFF, ["normalise"]),
    "sac-doubles-raw": (SAC, "MlpPolicy", games.pendulum_in_doubles, OFF, []),
    "td3": (
        TD3,
        "MlpPolicy",
        games.pendulum,
        {**OFF, "policy_kwargs": {**OWN, "share_features_extractor": True}},
        ["normalise"],
    ),
    "ars": (ARS, "MlpPolicy", games.pendulum, {"n_delta": 2, "zero_policy": False}, []),
    "recurrent": (RecurrentPPO, "MlpLstmPolicy", games.cartpole, ON, []),
    "maskable": (MaskablePPO, "MultiInputPolicy", games.Masked, ON, []),
}


def vector(game, wrappers, statistics=None):
    environment = DummyVecEnv([game])
    for wrapper in wrappers:
        if wrapper == "stack":
            environment = VecFrameStack(environment, 4)
        else:
            environment = VecNormalize.load(statistics, environment) if statistics else VecNormalize(environment)
            environment.training = not statistics
    return environment


def balance(model):
    """So briefly trained, a policy takes one action everywhere, which would show nothing. This makes it take all."""
    last, outputs = model.q_net.q_net[-1] if isinstance(model, DQN) else model.policy.action_net, []
    hook, environment = last.register_forward_hook(lambda layer, _, output: outputs.append(output)), model.get_env()
    observation, state, done = environment.reset(), None, None
    for _ in range(200):
        _, state = model.predict(observation, state, done, deterministic=True)
        observation, _, done, _ = environment.step([model.action_space.sample()])
    hook.remove()
    last.bias.data -= torch.cat(outputs).median(0).values


def train(folder):
    for name, (algorithm, policy, game, arguments, wrappers) in MODELS.items():
        model = algorithm(policy, vector(game, wrappers), seed=0, **arguments).learn(128)
        if hasattr(model.action_space, "n") and algorithm is not MaskablePPO:
            balance(model)
        model.save(f"{folder}/{name}/model")
        if model.get_vec_normalize_env():
            model.get_vec_normalize_env().save(f"{folder}/{name}/env.pkl")
        if hasattr(model, "save_replay_buffer"):
            model.save_replay_buffer(f"{folder}/{name}/replay_buffer")


def sent(name, step, action):
    """Left to itself, such a policy may keep the pole on one side, and so never show its other action."""
    return step // 7 % 2 if MODELS[name][2] is games.cartpole else action


def stock_actions(name, folder):
    algorithm, _, game, _, wrappers = MODELS[name]
    model, environment = algorithm.load(f"{folder}/model"), vector(game, wrappers, f"{folder}/env.pkl")
    environment.seed(3)
    observation, state, done, actions = environment.reset(), None, np.ones(1, bool), []
    for step in range(100):
        masks = {"action_masks": environment.env_method("action_masks")[0]} if algorithm is MaskablePPO else {}
        action, state = model.predict(observation, state, done, deterministic=True, **masks)
        observation, _, done, _ = environment.step([sent(name, step, action[0])])
        actions.append(action.ravel().tolist())
    return actions


def runtime_actions(name, entry):
    spec = importlib.util.spec_from_file_location("rlsubmit_eval", f"{entry}/rlsubmit_eval.py")
    runtime, environment, actions = importlib.util.module_from_spec(spec), MODELS[name][2](), []
    spec.loader.exec_module(runtime)
    act, observation = runtime.load_policy(environment=environment), environment.reset(seed=3)[0]
    for step in range(100):
        action = act(observation)
        observation, _, terminated, truncated, _ = environment.step(sent(name, step, action))
        actions.append(np.ravel(action).tolist())
        if terminated or truncated:
            observation = environment.reset()[0]
            act.reset()
    return actions


def play(runs, entries):
    return {
        name: {
            "before": stock_actions(name, f"{runs}/{name}"),
            "after": stock_actions(name, f"{entries}/{name}/checkpoints"),
            "runtime": runtime_actions(name, f"{entries}/{name}"),
        }
        for name in MODELS
    }


if __name__ == "__main__":
    print(json.dumps({"train": train, "play": play}[sys.argv[1]](*sys.argv[2:])))
