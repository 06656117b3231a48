"""JUnit XML: a suite for each repository, with a case for the verdict, each finding and each check not run."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from packager.report.items import gaps, problems
from packager.results.outcome import Outcome
from packager.text.quoting import printable


def _suite(outcome: Outcome) -> Element:
    suite = Element("testsuite", name=printable(f"rlsubmit {outcome.subject}"))
    if outcome.ok:
        SubElement(suite, "testcase", classname="rlsubmit", name=outcome.command)
    for finding in problems(outcome):
        case = SubElement(suite, "testcase", classname=finding.rule, name=finding.path or finding.rule)
        text = f"{finding.message}\nFix: {finding.fix}"
        if finding.severity == "error" or outcome.strict:
            kind = "error" if finding.rule == "rlsubmit" else "failure"
            SubElement(case, kind, type=finding.rule, message=finding.message).text = text
        else:
            SubElement(case, "system-out").text = f"Warning: {text}"
    for gap in gaps(outcome):
        SubElement(SubElement(suite, "testcase", classname="not-checked", name=gap), "skipped")
    for attribute, path in {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }.items():
        suite.set(attribute, str(len(suite.findall(path))))
    return suite


def render(outcomes: Sequence[Outcome]) -> str:
    suites = Element("testsuites")
    suites.extend(map(_suite, outcomes))
    indent(suites)
    return str(tostring(suites, "us-ascii", xml_declaration=True), "ascii") + "\n"
