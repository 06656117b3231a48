"""Usage: python train.py RUN"""

import sys

import shifted
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

run = sys.argv[1]
environment = VecNormalize(make_vec_env(shifted.make, n_envs=8, seed=0))
evaluation = VecNormalize(make_vec_env(shifted.make, seed=1), training=False)
callbacks = [
    CheckpointCallback(1000, run, save_vecnormalize=True),
    EvalCallback(evaluation, eval_freq=1000, best_model_save_path=run, log_path=run, n_eval_episodes=10),
]
PPO("MlpPolicy", environment, n_steps=128, batch_size=256, learning_rate=1e-3, seed=0).learn(24_000, callbacks)
