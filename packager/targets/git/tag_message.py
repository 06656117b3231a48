"""The message of a submission's tag, which is its record: writing it, and reading it back."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packager import __version__
from packager.repo.git import Repository
from packager.repo.tags import submission_tags
from packager.results.outcome import Outcome
from packager.text.quoting import printable
from packager.text.secrets import hide_secrets

_NUMBER = r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?"


@dataclass(frozen=True)
class Submitted:
    """What a tag's message does not say is None or empty, as for one made by hand."""

    tag: str
    commit: str
    date: str
    run: str | None
    iteration: int | None
    mean: float | None
    returns: list[float]


def provenance(outcome: Outcome) -> dict[str, str]:
    """Where the entry came from, and what it was held to."""
    figures, rows = outcome.figures, {}
    if figures.run:
        rows["run"] = figures.run
    if figures.checkpoint and figures.checkpoint.iteration is not None:
        rows["iteration"] = str(figures.checkpoint.iteration)
    if figures.smoke:
        rows["seed"] = "none was set" if figures.smoke.seed is None else str(figures.smoke.seed)
        rows["reference"] = next((step.figure for step in outcome.steps if step.name == "reference"), "none")
    return rows


def tag_message(outcome: Outcome, subject: str) -> str:
    rows = provenance(outcome) | {step.name: step.figure for step in outcome.steps if step.name != "log"}
    if outcome.figures.smoke and outcome.figures.smoke.returns:
        rows["each return"] = ", ".join(f"{value:.10g}" for value in outcome.figures.smoke.returns)
    lines = [printable(f"{name}: {text}") for name, text in rows.items()]
    lines += [f"warning: {rule}" for rule in dict.fromkeys(finding.rule for finding in outcome.findings)]
    lines += [f"not checked: {gap.what}" for gap in outcome.not_checked]
    return hide_secrets("\n".join([f"Submit {subject}", "", *lines, "", f"Tested by rlsubmit {__version__}.", ""]))


def read_submissions(repository: Repository, prefix: str) -> list[Submitted]:
    """Oldest first."""
    layout = "--format=%(refname:strip=2)%00%(*objectname) %(objectname)%00%(creatordate:iso)%00%(contents)%00"
    fields = repository.fields("for-each-ref", layout, "refs/tags")
    tags = {fields[at].strip(): fields[at + 1 : at + 4] for at in range(0, len(fields), 4)}
    return [_read(tag, *tags[tag]) for tag in submission_tags(repository, prefix) if tag in tags]


def _read(tag: str, objects: str, date: str, message: str) -> Submitted:
    rows = dict(re.findall(r"(?m)^([a-z ]+): (.*)$", message))
    iteration = re.match(r"Submit \S+ iteration (\d{1,18})\b", message)
    # The first release wrote no `each return`, and shortened a long list.
    listed = rows.get("each return") or re.split(r" and | \(", rows.get("returns", ""))[0]
    returns = [float(number) for number in re.findall(_NUMBER, listed)]
    stated = re.search(rf"\(mean ({_NUMBER})", rows.get("returns", ""))
    mean = float(stated[1]) if stated else None
    if "each return" in rows and returns:
        mean = sum(returns) / len(returns)
    return Submitted(
        tag, objects.split()[0], date, rows.get("run"), int(iteration[1]) if iteration else None, mean, returns
    )
