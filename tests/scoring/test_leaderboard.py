import csv
import html.parser
import json
import random
import statistics

import pytest

from packager.contest.leaderboard import leaderboard_files, ranked
from packager.results.figures import LeaderboardRow
from packager.stats.means import bootstrap
from tests.support.commands import write


def row(entry, returns, message=""):
    mean, low, high = vars(bootstrap(returns)).values() if returns else (None, None, None)
    status = "scored" if returns else "agent-crashed"
    return LeaderboardRow(entry, status, None, mean, low, high, returns, entry, None, message, "logs/a.log")


def test_ranks_are_shared_unless_the_same_seeds_tell_them_apart():
    luck = [0, 100, 30, 70, 50]
    rows = [
        row("failed", []),
        row("a little worse on each", [one - 2 for one in luck]),
        row("best", luck),
        row("now better, now worse", [one + change for one, change in zip(luck, [5, -6, 4, -5, 1], strict=True)]),
        row("last", [-one - 99 for one in luck]),
    ]
    assert [(one.rank, one.entry[:4]) for one in ranked(rows)] == [
        (1, "best"),
        (1, "now "),
        (3, "a li"),
        (4, "last"),
        (None, "fail"),
    ]
    assert [one.rank for one in ranked([row("a", [2]), row("b", [2]), row("c", [1])])] == [1, 1, 3]


def test_the_interval_holds_the_true_mean_about_as_often_as_it_says():
    chance = random.Random(0)
    intervals = [bootstrap([chance.gauss(0, 1) for _ in range(30)]) for _ in range(100)]
    assert 0.87 <= statistics.fmean(one.low < 0 < one.high for one in intervals) < 1


@pytest.mark.parametrize(
    "text",
    ["=HYPERLINK(1)", "+1", "-1+2", "@SUM(A1)", " =1", "\t=1", "a;=1", 'a"\n=1', "<script>x</script>", "\x1b[2J\udcff"],
)
def test_entrants_text_stays_text(tmp_path, text):
    write(tmp_path, leaderboard_files(ranked([row(text, [-1.5, -2.5]), row(text, [], text)]), text))
    assert json.loads((tmp_path / "leaderboard.json").read_text())["leaderboard"][1]["message"] == text
    with (tmp_path / "leaderboard.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    cells = [part for one in rows for name in ("entry", "ref", "message") for part in one[name].split(";")]
    assert len(rows) == 2 and rows[0]["mean"] == "-2.0"
    assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@")) or not cell.isprintable()]
    tags, parser = [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed((tmp_path / "leaderboard.html").read_text())
    assert "script" not in tags and tags.count("tr") == 3
