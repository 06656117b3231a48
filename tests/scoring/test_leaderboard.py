import csv
import html.parser
import json
import random
import statistics

import pytest

from packager.contest.leaderboard import leaderboard_files, ranked
from packager.results.figures import LeaderboardRow
from tests.support.commands import write


def row(entry, returns, message=""):
    status, mean = ("scored", statistics.fmean(returns)) if returns else ("agent-crashed", None)
    return LeaderboardRow(entry, status, None, mean, None, None, returns, entry, None, message, "logs/a.log")


def test_ranks_are_shared_unless_the_same_seeds_tell_them_apart():
    luck = [0, 100, 30, 70, 50]
    rows = [
        row("failed", []),
        row("a little worse on each", [one - 2 for one in luck]),
        row("best", luck),
        row("now better, now worse", [one + change for one, change in zip(luck, [5, -6, 4, -5, 1], strict=True)]),
        row("last", [-one - 999 for one in luck]),
    ]
    assert [(one.rank, one.entry[:4]) for one in ranked(rows)] == [
        (1, "best"),
        (1, "now "),
        (3, "a li"),
        (4, "last"),
        (None, "fail"),
    ]
    assert [one.rank for one in ranked([row("a", [2]), row("b", [2]), row("c", [1])])] == [1, 1, 3]


def test_an_entry_that_is_clearly_below_another_never_shares_its_rank():
    board = ranked([row("gambler", [1000, 0, 0, 0, 0]), row("steady", [150] * 5), row("hopeless", [1] * 5)])
    assert [(one.rank, one.entry) for one in board] == [(1, "gambler"), (1, "steady"), (3, "hopeless")]


@pytest.mark.parametrize("entries", [1, 2, 20])
def test_a_field_of_equals_on_five_seeds(entries):
    """All intervals hold together, and all entries share the first rank. The bounds allow for 500 tries."""
    chance = random.Random(0)
    boards = [
        ranked([row(str(n), [chance.gauss(200, 40) for _ in range(5)]) for n in range(entries)]) for _ in range(500)
    ]
    assert 0.93 <= statistics.fmean(all(one.low < 200 < one.high for one in board) for board in boards) <= 0.98
    assert statistics.fmean(board[-1].rank == 1 for board in boards) >= 0.93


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
