"""Put your agent here. The evaluator imports this class, and shares one of it among its threads."""


class Agent:
    def run_episode(self, environment):
        environment.reset()
        while True:
            environment.step(environment.action_space.sample())
