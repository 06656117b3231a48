"""Markdown, for a job summary or a comment."""

from __future__ import annotations

import re
from collections.abc import Sequence

from packager.report.items import gaps, located, overview
from packager.results.outcome import Outcome

_MAX_ROWS = 200


def _text(text: str) -> str:
    """As character references, which nothing reads as markup, a link or a mention."""
    return re.sub(r"""[\\`*_{}\[\]<>#|~&$@!]|:(?=\S)""", lambda match: f"&#{ord(match[0])};", text).replace(
        "\n", "<br>"
    )


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    lines = ["| " + " | ".join(map(_text, row)) + " |" for row in rows[: _MAX_ROWS + 1]]
    more = [f"\n{len(rows) - _MAX_ROWS - 1} more rows are left out."] if len(rows) > _MAX_ROWS + 1 else []
    return [lines[0], "|" + "---|" * len(rows[0]), *lines[1:], *more, ""]


def render(outcomes: Sequence[Outcome]) -> str:
    lines = [f"## rlsubmit {outcomes[0].command}: {'passed' if all(o.ok for o in outcomes) else 'failed'}", ""]
    if outcomes[0].one_of_many:
        lines += _table(overview(outcomes))
    if rows := [(f.severity, f.rule, f.path or "", f.message, f.fix) for f in located(outcomes)]:
        lines += _table([("severity", "rule", "path", "message", "fix"), *rows])
    lines += [f"- Not checked: {_text(gap)}" for gap in dict.fromkeys(g for outcome in outcomes for g in gaps(outcome))]
    return "\n".join(lines).rstrip() + "\n"
