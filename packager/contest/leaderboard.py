"""Ranks the field, and writes it as JSON, CSV and a page. Entrants' text stays text in each."""

from __future__ import annotations

import csv
import io
import json
import re
from dataclasses import asdict, replace

from packager.results.figures import LeaderboardRow
from packager.stats.means import paired_difference
from packager.text.quoting import printable
from packager.text.templating import render

_COLUMNS = ("rank", "entry", "status", "mean", "low", "high", "ref", "commit", "message", "log")


def ranked(rows: list[LeaderboardRow]) -> list[LeaderboardRow]:
    """From the top, an entry shares the rank above it unless it is clearly below the best that has that rank."""
    scored = sorted((row for row in rows if row.mean is not None), key=lambda row: (-(row.mean or 0), row.entry))
    board: list[LeaderboardRow] = []
    leader = None
    for place, row in enumerate(scored, 1):
        if leader is None or _is_below(row.returns, leader.returns):
            leader = replace(row, rank=place)
        board.append(replace(row, rank=leader.rank))
    return board + sorted((row for row in rows if row.mean is None), key=lambda row: (row.status, row.entry))


def _is_below(returns: list[float], others: list[float]) -> bool:
    return paired_difference(returns, others).high < 0 if len(returns) > 1 else returns < others


def leaderboard_files(board: list[LeaderboardRow], title: str) -> dict[str, bytes]:
    document = {"schema": 1, "leaderboard": [asdict(row) for row in board]}
    table = io.StringIO()
    csv.writer(table).writerows([_COLUMNS, *([_cell(getattr(row, name)) for name in _COLUMNS] for row in board)])
    return {
        "leaderboard.json": json.dumps(document, indent=2).encode() + b"\n",
        "leaderboard.csv": table.getvalue().encode(),
        "leaderboard.html": _page(board, title).encode(),
    }


def _cell(value: object) -> object:
    """A spreadsheet runs a cell that begins like a formula, and in some locales begins a cell at a semicolon."""
    if not isinstance(value, str):
        return value
    return re.sub(r"""(^|;)(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])""", r"\1'", printable(value))


def _page(board: list[LeaderboardRow], title: str) -> str:
    ends = [end for row in board for end in (row.low, row.high) if end is not None]
    least, span = min(ends, default=0), max(ends, default=0) - min(ends, default=0)
    return render(
        "pages/leaderboard.html",
        title=printable(title),
        board=board,
        episodes=max((len(row.returns) for row in board), default=0),
        shown=printable,
        share=lambda value: f"{2 + 96 * (value - least) / (span or 1):.1f}%",
    )
