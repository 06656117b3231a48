"""Knowing what was shipped, and choosing among runs."""

import pickle
import shutil
import tarfile

import numpy as np
import pytest

from packager.stats.means import interval, is_clearly_below
from tests.support import ROOT, tiny
from tests.support.commands import cli, git, passing, state, text, write
from tests.support.project import make_project

LOCAL = ("--engine", "local")


@pytest.fixture
def entry(tmp_path):
    """Iteration 0 guesses, and 1 and 2 play alike. The log has no returns."""
    entry = make_project(tmp_path, "load")
    shutil.rmtree(tmp_path / "run" / "logs")
    for number in range(3):
        bundle = tiny.bundle(number, logs={})
        if number == 0:
            bundle["online_params"]["dense"]["kernel"] = np.eye(4, 2, -2, dtype="f4")
        write(tmp_path, {f"run/checkpoints/ckpt.{number}": pickle.dumps(bundle)})
    return entry


def pack(*flags):
    return passing("pack", "run", "-C", "entry", "--all", *LOCAL, *flags)


@pytest.mark.matrix
@pytest.mark.slow
def test_history_and_the_remark_on_a_loss(entry, remote, tmp_path):
    assert passing("history", "-C", entry).json["submissions"] == []
    pack("--push", "--seed", 7, "--iteration", 1)
    assert "clearly below" not in pack().out
    worse = pack("--iteration", 0, "--episodes", 12, "--min-return", 0)
    assert "clearly below the 30.0 of submission-v2" in worse.out
    git(entry, "tag", "submission-zz")

    message = git(entry, "tag", "-l", "--format=%(contents)", "submission-v1")
    assert "run\niteration: 1\nseed: 7\nreference: none\n" in message
    rows = passing("history", "-C", entry).json["submissions"]
    by_tag = {row["tag"][-2:]: (row["iteration"], row["pushed"]) for row in rows}
    assert by_tag == {"v1": (1, True), "v2": (2, False), "v3": (0, False), "zz": (None, False)}
    third = next(row for row in rows if row["tag"] == "submission-v3")
    assert third["mean"] == pytest.approx(np.mean(worse.json["smoke"]["returns"]))
    assert third["commit"] == worse.json["commit"] and third["run"].endswith("/run")

    shutil.rmtree(remote)
    offline = passing("history", "-C", entry)
    assert offline.json["submissions"] == rows and "did not answer" in offline.out


def test_history_reads_the_first_releases_tags(tmp_path):
    with tarfile.open(ROOT / "tests" / "samples" / "version-1" / "entry-unedited.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    (row,) = passing("history", "-C", "entry").json["submissions"]
    assert (row["tag"], row["iteration"], row["mean"], row["returns"]) == ("submission-v1", 2, 30, [30] * 3)


@pytest.mark.slow
@pytest.mark.matrix
def test_compare_refs_runs_and_iterations(entry):
    pack("--iteration", 0, "--min-return", 0)
    before = state(entry)
    result = passing("compare", "submission-v1", "run", "run/checkpoints/ckpt.0", "-C", entry, *LOCAL)
    tag, latest, first = result.json["comparison"]
    assert tag["returns"] == first["returns"] and len(set(tag["returns"])) > 1 and len(tag["returns"]) == 20
    assert tag["low"] < tag["mean"] < tag["high"] < latest["mean"] == 30 and tag["is_worse"]
    assert state(entry) == before
    alike = text("compare", "run", "--iteration", 1, "--iteration", 2, "-C", entry, *LOCAL, "--episodes", 4)
    assert "Cannot tell run@1 from run@2" in alike.out


@pytest.mark.slow
@pytest.mark.matrix
def test_compare_goes_on_past_one_that_fails(entry):
    pack()
    write(entry, {"run.py": "raise SystemExit(3)"})
    result = cli("compare", "run@1", "HEAD", "-C", entry, *LOCAL)
    assert result.finding("agent-crashed")["message"].startswith("run@1: ")
    assert [row["name"] for row in result.json["comparison"]] == ["HEAD"] and result.code == 1


@pytest.mark.parametrize("names", [["run"], ["run", "run"], ["run", "nothing"], ["run", "run@1", "--episodes", "1"]])
def test_compare_refuses_at_once(entry, names):
    assert cli("compare", *names, "-C", entry).code == 2


@pytest.mark.parametrize("size", [2, 5, 11, 12, 40])
def test_an_interval_is_students(size):
    from scipy import stats

    sample = list(np.random.default_rng(size).normal(size=size))
    found = interval(sample)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(sample, 0).confidence_interval(), abs=0.005)


def test_chance_is_seldom_remarked_on():
    draws = np.random.default_rng(0).normal(100, 40, (2000, 2, 3)).tolist()
    assert sum(is_clearly_below(new, old) for new, old in draws) < 40


def test_inspect_shows_a_sweep_as_one_table(tmp_path):
    tiny.make_run(tmp_path / "sweep" / "a")
    tiny.make_run(tmp_path / "sweep" / "b", numbers=[0])
    rows = passing("inspect", "sweep").json["runs"]
    assert [(row["run"], row["latest"], row["return"], row["best"]) for row in rows] == [
        ("sweep/a", 2, 29, 1),
        ("sweep/b", 0, 29, 0),
    ]
    assert text("inspect", "sweep").out.endswith("Next: rlsubmit inspect sweep/a\n")


@pytest.mark.slow
def test_the_page_says_what_was_played_and_how_it_failed(entry, tmp_path):
    pack("--report", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "The slowest action" in page and "/run</td>" in page and "end of the log" not in page
    write(
        entry,
        {"run.py": "from rlsubmit_eval import play\nprint('<b>first words')\nprint('x\\n' * 20)\nraise SystemExit(3)"},
    )
    cli("pack", "run", "-C", entry, *LOCAL, "--report", "page.html")
    assert "<pre>&lt;b&gt;first words" in (tmp_path / "page.html").read_text()
