"""GitHub Actions: an annotation for each finding, and the Markdown report as the job's summary."""

from __future__ import annotations

import os
from collections.abc import Sequence

from packager.report import markdown
from packager.report.items import gaps, located
from packager.results.outcome import Outcome


def _escaped(text: str, also: str = "") -> str:
    # The runner also obeys `##[command]` anywhere in a line.
    return "".join(f"%{ord(c):02X}" if c in f"%\r\n{also}" else c for c in text).replace("##[", "## [")


def render(outcomes: Sequence[Outcome]) -> str:
    lines = []
    for finding in located(outcomes):
        values = {"title": finding.rule, "file": finding.path, "line": finding.line}
        properties = ",".join(f"{name}={_escaped(str(value), ':,')}" for name, value in values.items() if value)
        text = f"{finding.path + ': ' if finding.path else ''}{finding.message}\nFix: {finding.fix}"
        lines.append(f"::{finding.severity} {properties}::{_escaped(text)}")
    lines += [f"::notice title=not checked::{_escaped(gap)}" for outcome in outcomes for gap in gaps(outcome)]
    lines.append(f"rlsubmit: {'passed' if all(outcome.ok for outcome in outcomes) else 'failed'}")
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(markdown.render(outcomes))
    return "\n".join(lines) + "\n"
