import gin
import jax.numpy as jnp
from dopamine.discrete_domains import atari_lib
from flax import linen as nn


@gin.configurable
class DuelingNetwork(nn.Module):
    num_actions: int
    width: int = 64

    @nn.compact
    def __call__(self, x):
        hidden = nn.relu(nn.Dense(self.width)(x.reshape(-1).astype(jnp.float32)))
        hidden = nn.relu(nn.Dense(self.width)(hidden))
        advantages = nn.Dense(self.num_actions)(hidden)
        return atari_lib.DQNNetworkType(nn.Dense(1)(hidden) + advantages - advantages.mean())
