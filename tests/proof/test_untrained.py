"""Checkpoints that should not be the ones to hand in."""

import pickle

import pytest

from tests.support import tiny
from tests.support.commands import cli, commit, passing, write


def run_with_returns(folder, *returns):
    tiny.make_run(folder, range(len(returns)))
    logs = {f"iteration_{n}": {"eval_episode_returns": episodes} for n, episodes in enumerate(returns)}
    write(folder, {f"checkpoints/ckpt.{len(returns) - 1}": pickle.dumps(tiny.bundle(len(returns) - 1, logs=logs))})
    return folder


@pytest.mark.parametrize("means", [(20, 200, 200, 9), (-21, 20, -20), (-1200, -150, -1100)])
def test_a_collapsed_iteration(means, tmp_path):
    run = run_with_returns(tmp_path / "run", *([mean] * 4 for mean in means))
    assert passing("strip", run, "out").rules == {"better-iteration"}
    for asked in ("latest", "best", len(means) - 1):
        assert not passing("strip", run, "out", "--iteration", asked).rules


@pytest.mark.parametrize(
    "returns", [([20], [200], [150]), ([-21], [-19], [-21]), ([-1200], [-150], [-300]), ([0, 400], [0, 120])]
)
def test_the_usual_swings(returns, tmp_path):
    assert not passing("strip", run_with_returns(tmp_path / "run", *returns), "out").rules


def test_no_training_step_is_an_error_unless_the_settings_allow_it(entry, run):
    write(run, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(2, training_steps=0))})
    passing("strip", run, entry / "checkpoints")
    commit(entry)
    assert cli("pack", run, "-C", entry, "--engine", "local").errors == {"weights-unchanged"}
    commit(entry, {"rlsubmit.toml": '[rules]\nweights-unchanged = "warning"\n'})
    assert passing("check", "-C", entry).rules == {"weights-unchanged"}
