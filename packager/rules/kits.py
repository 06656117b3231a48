"""Starter kits whose evaluator imports the agent's class, and stand-ins for their environments."""

from __future__ import annotations

import re
from collections.abc import Iterable

from packager.results.findings import Finding
from packager.rules.submission import Results, Submission
from packager.system.paths import is_below

CLASS_FILES = ("submission_config.py", "agents/user_config.py", "agents/user_agent.py", "test_submission_code.py")
"""Where AIcrowd's later starter kits name the agent's class."""
_LOCAL_EVALUATION = re.compile(
    r"(?:run_)?local_(?:eval\w*|test)\.py|eval\w*_local(?:ly)?\.py|test_submission\.py|(?:utility/)?eval\w*_locally\.sh"
)


def local_evaluation(paths: Iterable[str]) -> tuple[str, ...]:
    """The command for a kit's own evaluation script, if one of the paths is named like one."""
    script = min(filter(_LOCAL_EVALUATION.fullmatch, paths), key=len, default=None)
    if script is None:
        return ()
    return ("python" if script.endswith(".py") else "bash", script)


def stand_ins(submission: Submission) -> Results:
    snapshot, settings = submission.snapshot, submission.settings
    for folder in settings.evaluation.stand_ins:
        names = {path[len(folder) + 1 :].partition("/")[0] for path in snapshot.entries if is_below(path, folder)}
        for name in sorted({name.removesuffix(".py") for name in names} - {"__init__"}):
            twins = [f"{place}{name}{end}" for place in _on_the_path(submission) for end in (".py", "/__init__.py")]
            for twin in filter(snapshot.is_file, twins):
                message = (
                    f"The evaluator would import this in place of the real {name}. Only {folder}/ is kept from it."
                )
                fix = snapshot.repository.printed("rm", "-r", "--", twin.removesuffix("/__init__.py"))
                yield Finding("stand-in-shadows", twin, message, fix)


def _on_the_path(submission: Submission) -> list[str]:
    return ["", *(f"{path}/" for path in submission.settings.policy.paths)]
