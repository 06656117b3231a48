"""Ranks the field, and writes it as JSON, CSV and a page. Entrants' text stays text in each."""

from __future__ import annotations

import csv
import io
import json
import re
from dataclasses import asdict, fields, replace

from packager.results.figures import LeaderboardRow, Record
from packager.stats.means import interval, ranks_by_returns
from packager.text.quoting import printable
from packager.text.templating import render

_COLUMNS = ("rank", "entry", "status", "mean", "low", "high", "ref", "commit", "message", "log")
_METHOD = "95% intervals that hold all together. An entry that is clearly below another never shares its rank."


def ranked(rows: list[LeaderboardRow]) -> list[LeaderboardRow]:
    """By mean return. The intervals depend on the size of the field, so they are not stored."""
    scored = sorted((row for row in rows if row.mean is not None), key=lambda row: (-(row.mean or 0), row.entry))
    board = []
    for row, rank in zip(scored, ranks_by_returns([row.returns for row in scored]), strict=True):
        own = interval(row.returns, len(scored))
        board.append(replace(row, rank=rank, low=own.low, high=own.high))
    return board + unranked(rows)


def unranked(rows: list[LeaderboardRow]) -> list[LeaderboardRow]:
    return sorted((row for row in rows if row.mean is None), key=lambda row: (row.status, row.entry))


def measure_of(board: list[LeaderboardRow]) -> str:
    """The key that the rows are ranked by."""
    return "rating" if board and isinstance(board[0], Record) else "mean"


def leaderboard_files(board: list[LeaderboardRow], title: str, method: str = _METHOD) -> dict[str, bytes]:
    document = {"schema": 1, "leaderboard": [asdict(row) for row in board]}
    table = io.StringIO()
    columns = [*_COLUMNS, *(one.name for one in fields(Record) if measure_of(board) == "rating")]
    csv.writer(table).writerows([columns, *([_cell(getattr(row, name)) for name in columns] for row in board)])
    return {
        "leaderboard.json": json.dumps(document, indent=2).encode() + b"\n",
        "leaderboard.csv": table.getvalue().encode(),
        "leaderboard.html": _page(board, title, method).encode(),
    }


def _cell(value: object) -> object:
    """A spreadsheet runs a cell that begins like a formula, and in some locales begins a cell at a semicolon."""
    if not isinstance(value, str):
        return value
    return re.sub(r"""(^|;)(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])""", r"\1'", printable(value))


def _page(board: list[LeaderboardRow], title: str, method: str) -> str:
    ends = [end for row in board for end in (row.low, row.high) if end is not None]
    least, span = min(ends, default=0), max(ends, default=0) - min(ends, default=0)
    return render(
        "pages/leaderboard.html",
        title=printable(title),
        board=board,
        method=method,
        measure=measure_of(board),
        episodes=max((len(row.returns) for row in board), default=0),
        shown=printable,
        share=lambda value: f"{2 + 96 * (value - least) / (span or 1):.1f}%",
    )
