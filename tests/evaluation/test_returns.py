import random
import statistics

from packager.checkpoint.model import Score
from packager.evaluation.judges.returns import judge_returns
from packager.results.findings import Finding


def warns(returns, trained, chance):
    return any(isinstance(result, Finding) for result in judge_returns(returns, trained, chance, None))


def test_random_play_is_low():
    assert warns([12, 30, 18], Score(195, 10, 6), [22])
    assert warns([-1400, -1200], Score(-150, 80, 20), [])


def test_an_agent_that_never_learned_has_nothing_to_lose():
    assert not warns([9, 9, 9], Score(10, 0, 5), [22])


def test_noise_seldom_cries_wolf():
    generator = random.Random(1)
    draws = (
        lambda: generator.gauss(100, 60),
        lambda: generator.expovariate(0.01),
        lambda: generator.choice([200, 200, 200, 20]),
    )
    for draw in draws:
        for episodes in (1, 3, 5):
            alarms = 0
            for _ in range(500):
                log = [draw() for _ in range(20)]
                trained = Score(statistics.fmean(log), statistics.pstdev(log), len(log))
                alarms += warns([draw() for _ in range(episodes)], trained, [10])
            assert alarms <= 10
