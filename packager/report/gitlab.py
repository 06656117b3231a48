"""GitLab's Code Quality report."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence

from packager.report.items import gaps, located
from packager.results.outcome import Outcome


def _issue(rule: str, severity: str, path: str | None, line: int | None, text: str) -> dict[str, object]:
    return {
        "type": "issue",
        "check_name": rule,
        "description": text,
        "severity": severity,
        # GitLab shows only one of the issues that share a fingerprint.
        "fingerprint": hashlib.sha256(repr((rule, path, text)).encode()).hexdigest(),
        "location": {"path": path or ".", "lines": {"begin": line or 1}},
    }


def render(outcomes: Sequence[Outcome]) -> str:
    issues = [
        _issue(f.rule, "blocker" if f.severity == "error" else "minor", f.path, f.line, f"{f.message} Fix: {f.fix}")
        for f in located(outcomes)
    ]
    unchecked = dict.fromkeys(gap for outcome in outcomes for gap in gaps(outcome))
    issues += [_issue("not-checked", "info", None, None, f"Not checked: {gap}") for gap in unchecked]
    return json.dumps(issues, indent=2) + "\n"
