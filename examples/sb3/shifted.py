import gymnasium


def make():
    environment = gymnasium.make("CartPole-v1", max_episode_steps=200)
    space = gymnasium.spaces.Box(-100, 100, (4,))
    return gymnasium.wrappers.TransformObservation(environment, lambda observation: observation + 3, space)
