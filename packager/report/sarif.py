"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from packager import __version__
from packager.report.items import gaps, located
from packager.results.findings import RULES, Finding
from packager.results.outcome import Outcome

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def _rule(name: str, text: str) -> dict[str, Any]:
    # GitHub requires all three texts.
    advice = f"{text}. Each result gives its remedy, and rlsubmit's docs/rules.md explains {name}."
    return {
        "id": name,
        "shortDescription": {"text": text},
        "fullDescription": {"text": f"{text}."},
        "help": {"text": advice},
    }


def _message(text: str) -> dict[str, str]:
    # Square brackets would make a link.
    return {"text": text.replace("[", "\\[").replace("]", "\\]")}


def _result(finding: Finding) -> dict[str, Any]:
    # GitHub drops a result that has no location.
    place = {"artifactLocation": {"uri": quote(finding.path or ".")}, "region": {"startLine": finding.line or 1}}
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _message(f"{finding.message}\nFix: {finding.fix}"),
        "locations": [{"physicalLocation": place}],
    }


def render(outcomes: Sequence[Outcome]) -> str:
    described = {**RULES, "rlsubmit": "The check could not finish"}
    rules = [_rule(name, text) for name, text in described.items()]
    notes = [{"level": "note", "message": _message(f"Not checked: {gap}")} for one in outcomes for gap in gaps(one)]
    run = {
        "tool": {"driver": {"name": "rlsubmit", "version": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": not any(o.error for o in outcomes), "toolExecutionNotifications": notes}
        ],
        "results": [_result(finding) for finding in located(outcomes)],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"
