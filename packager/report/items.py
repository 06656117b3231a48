"""What the formats for CI share: an outcome's problems as one list, with all text made safe to show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from packager.results.findings import Finding
from packager.results.outcome import Outcome
from packager.text.quoting import printable


def problems(outcome: Outcome) -> list[Finding]:
    """Errors first. A command that could not finish appears as one, so that no report of it looks clean."""
    found = sorted(outcome.findings, key=lambda finding: finding.severity)
    if outcome.error:
        found.insert(0, Finding("rlsubmit", None, outcome.error.message, outcome.error.fix))
    return [
        replace(
            finding,
            path=finding.path and printable(finding.path),
            message=printable(finding.message, keep="\n"),
            fix=printable(finding.fix, keep="\n" if finding.rule == "rlsubmit" else ""),
        )
        for finding in found
    ]


def located(outcomes: Sequence[Outcome]) -> list[Finding]:
    """The problems of all outcomes. With several repositories, each path starts with its repository."""
    if not outcomes[0].one_of_many:
        return problems(outcomes[0])
    return [
        replace(finding, path=f"{printable(outcome.subject)}/{finding.path or ''}".rstrip("/"))
        for outcome in outcomes
        for finding in problems(outcome)
    ]


def gaps(outcome: Outcome) -> list[str]:
    return [printable(f"{gap.what}: {gap.why}") for gap in outcome.not_checked]


def overview(outcomes: Sequence[Outcome]) -> list[tuple[str, ...]]:
    """One row for each repository, after a header."""
    rows: list[tuple[str, ...]] = [("repository", "result", "errors", "warnings", "not checked", "rules")]
    for outcome in outcomes:
        errors = sum(finding.severity == "error" for finding in outcome.findings)
        result = "passed" if outcome.ok else "error" if outcome.error else "failed"
        if outcome.ok and outcome.figures.weights_read is False:
            result = "weights unread"
        rules = outcome.error.message if outcome.error else ", ".join(dict.fromkeys(f.rule for f in problems(outcome)))
        counts = map(str, (errors, len(outcome.findings) - errors, len(outcome.not_checked)))
        rows.append((printable(outcome.subject), result, *counts, printable(rules)))
    return rows
