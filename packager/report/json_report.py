"""JSON for scripts. Its keys are public."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from packager.results.outcome import Outcome

SCHEMA = 1


def document(outcome: Outcome) -> dict[str, Any]:
    keys = ("rule", "severity", "path", "line", "message", "fix")
    error = outcome.error
    return {
        "schema": SCHEMA,
        "ok": outcome.ok,
        "findings": [{key: getattr(finding, key) for key in keys} for finding in outcome.findings],
        "not_checked": [asdict(gap) for gap in outcome.not_checked],
        "notes": [*outcome.notes, *outcome.to_do],
        "error": error and {"message": error.message, "fix": error.fix, "exit_code": error.exit_code},
        "steps": [asdict(step) for step in outcome.steps],
        **outcome.figures.as_json(),
    }


def render(outcomes: Sequence[Outcome]) -> str:
    whole = document(outcomes[0])
    if outcomes[0].one_of_many:
        repositories = [{"repository": outcome.subject, **document(outcome)} for outcome in outcomes]
        findings = [{"repository": one["repository"], **found} for one in repositories for found in one["findings"]]
        whole = {
            "schema": SCHEMA,
            "ok": all(o.ok for o in outcomes),
            "findings": findings,
            "repositories": repositories,
        }
    return json.dumps(whole, indent=2) + "\n"
