"""Text for a terminal. Lines are never wrapped, so that commands can be pasted."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from packager.report.items import gaps, overview, problems
from packager.results.findings import Finding
from packager.results.outcome import Outcome
from packager.text.phrases import count
from packager.text.quoting import printable

_SHOWN_PER_RULE = 3

Line = list[tuple[str, str]]
"""Pieces of text, each with its style."""


def render(outcomes: Sequence[Outcome]) -> str:
    return "".join("".join(text for text, _ in line) + "\n" for line in lines(outcomes))


def lines(outcomes: Sequence[Outcome]) -> Iterator[Line]:
    outcome = outcomes[0]
    if outcome.one_of_many:
        passed = sum(one.ok for one in outcomes)
        unread = sum(one.ok and one.figures.weights_read is False for one in outcomes)
        total = f"{passed} of {len(outcomes)} passed" + (
            f", {unread} without their weights being read." if unread else "."
        )
        blocks = [_table(overview(outcomes)), [[(total, "bold")]]]
    else:
        found = list(_findings(problems(outcome)))
        notes = [[("note: ", "cyan"), (printable(note), "")] for note in outcome.notes]
        notes += [[("not checked: ", "yellow"), (gap, "")] for gap in gaps(outcome)]
        notes += [[("to do: ", "bold yellow"), (printable(text), "")] for text in outcome.to_do]
        figures = [_steps(outcome), _table(outcome.table)]
        # A failure leads with its cause.
        blocks = [*figures, found, notes] if outcome.ok else [found, *figures, notes]
        blocks.append(_ending(outcome))
    for index, block in enumerate(filter(None, blocks)):
        if index:
            yield []
        yield from block


def _findings(findings: list[Finding]) -> Iterator[Line]:
    order = {key: index for index, key in enumerate(dict.fromkeys((f.severity, f.rule) for f in findings))}
    grouped = sorted(findings, key=lambda finding: order[finding.severity, finding.rule])
    for (severity, rule), group in itertools.groupby(grouped, lambda finding: (finding.severity, finding.rule)):
        same = list(group)
        style = "bold red" if severity == "error" else "bold yellow"
        for finding in same[:_SHOWN_PER_RULE]:
            if rule == "rlsubmit":
                first, *rest = finding.message.split("\n")
                yield [("error: ", style), (first, "")]
            else:
                place = f" {finding.path}{f':{finding.line}' if finding.line else ''}" if finding.path else ""
                rest = finding.message.split("\n")
                yield [(f"{severity} {rule}", style), (place, "bold")]
            yield from ([(f"  {line}", "")] for line in rest)
            first, *rest = finding.fix.split("\n")
            yield [("  fix: ", "green"), (first, "")]
            yield from ([(f"  {line}", "")] for line in rest)
        if len(same) > _SHOWN_PER_RULE:
            yield [(f"  ... and {len(same) - _SHOWN_PER_RULE} more {rule}; --format json lists them all", "dim")]


def _steps(outcome: Outcome) -> list[Line]:
    steps = [(step.name, printable(step.figure), step.seconds) for step in outcome.steps]
    names = max((len(name) for name, _, _ in steps), default=0)
    figures = max((len(figure) for _, figure, seconds in steps if seconds is not None), default=0)
    return [
        [(name.ljust(names + 2), "bold")]
        + ([(figure, "")] if seconds is None else [(figure.ljust(figures), ""), (f"{seconds:7.1f} s", "dim")])
        for name, figure, seconds in steps
    ]


def _table(rows: list[tuple[str, ...]]) -> list[Line]:
    rows = [tuple(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    texts = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    return [[(text, "" if index else "bold")] for index, text in enumerate(texts)]


def _ending(outcome: Outcome) -> list[Line]:
    ending: list[Line] = []
    if outcome.ok and outcome.headline:
        ending.append([(printable(outcome.headline), "bold yellow" if outcome.to_do else "bold green")])
    elif not outcome.ok and not outcome.error:
        errors = sum(finding.severity == "error" for finding in outcome.findings)
        text = f"Failed: {count(errors, 'error')}, {count(len(outcome.findings) - errors, 'warning')}."
        if outcome.figures.tag is None:
            text += " Nothing was committed or tagged."
        ending.append([(text, "bold red")])
    if outcome.next_command:
        ending.append([("Next: ", "bold"), (outcome.next_command, "")])
    return ending
