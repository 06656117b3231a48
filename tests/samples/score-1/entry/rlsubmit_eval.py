def load_policy():
    return lambda observation: int(observation[2] > 0)
