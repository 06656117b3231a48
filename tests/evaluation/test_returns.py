import random
import statistics

from packager.checkpoint.model import Score
from packager.proof.judges.returns import is_unsettled, judge_returns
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


def is_error(returns, trained, chance):
    return [r.severity for r in judge_returns(returns, trained, chance, None) if isinstance(r, Finding)] == ["error"]


def test_a_loss_is_an_error_once_it_is_beyond_doubt():
    halved, trained = [60, 92, 130, 85, 99, 70, 110, 95, 88, 91], Score(200, 0, 5)
    assert is_unsettled(halved[:3], trained, [18, 25]) and not is_error(halved[:3], trained, [18, 25])
    assert is_error(halved, trained, [18, 25]) and not is_unsettled(halved, trained, [18, 25])


def test_no_better_than_random_is_an_error_though_training_was_noisy():
    chance = [12, 30, 18, 25, 14, 22, 19, 17, 28, 15]
    assert is_error(chance, Score(120, 55, 5), chance)
    assert not is_error(chance, Score(30, 12, 5), chance)


def test_playing_on_never_turns_noise_into_an_error():
    generator = random.Random(2)
    for draw in (lambda: generator.expovariate(0.01), lambda: generator.choice([200, 200, 20])):
        for _ in range(500):
            log, returns = [draw() for _ in range(10)], [draw() for _ in range(3)]
            trained = Score(statistics.fmean(log), statistics.pstdev(log), len(log))
            while is_unsettled(returns, trained, [8, 12]):
                returns += [draw() for _ in range(10)]
            assert not is_error(returns, trained, [8, 12])
