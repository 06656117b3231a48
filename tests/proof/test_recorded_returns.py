"""Training's return, from the logs that lie beside the weights."""

import os

import numpy as np
import pytest

from tests.support.commands import passing, write
from tests.support.project import KERNEL


@pytest.fixture
def run(tmp_path):
    (tmp_path / "run").mkdir()
    np.savez(tmp_path / "run" / "model.npz", kernel=KERNEL)
    return tmp_path / "run"


def training_return(run):
    return passing("strip", run, "out").json["checkpoint"]["training_return"]


def monitor(returns, start=0):
    return f'#{{"t_start": {start}}}\nr,l,t\n' + "".join(f"{one},30,{60 * at}\n" for at, one in enumerate(returns))


@pytest.mark.parametrize(
    "saved",
    [str, lambda text: text.replace("\n", "\r\n"), "\ufeff{}".format, "{}1".format],
    ids=["clean", "CRLF", "byte order mark", "a line under way"],
)
def test_a_monitor_file(run, saved):
    write(run, {"0.monitor.csv": saved(monitor([5] * 50 + [20] * 10))})
    assert training_return(run) == 20


def test_what_was_logged_after_saving_does_not_count(run):
    write(run, {"monitor.csv": monitor([5] * 50 + [20] * 50, start=10**9)})
    os.utime(run / "model.npz", (10**9 + 60 * 40,) * 2)
    assert training_return(run) == 5


def test_another_runs_log_does_not_count(run):
    write(run.parent, {"other/monitor.csv": monitor([20] * 50)})
    assert training_return(run) is None


@pytest.mark.slow
def test_tensorboards_events(run):
    from tensorboard.summary import Writer

    writer = Writer(str(run))
    for step in range(30):
        writer.add_scalar("charts/episodic_return", 12.0 * (step > 9), step)
        writer.add_scalar("charts/episodic_length", 99.0, step)
        writer.add_scalar("losses/return_loss", 7.0, step)
    writer.close()
    assert training_return(run) == 12
