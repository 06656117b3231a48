"""Can the evaluator start the entry point?"""

from __future__ import annotations

import json
import shlex

from packager.repo.clean_room import checkout_eol
from packager.repo.snapshot import EXECUTABLE, Snapshot
from packager.results.errors import Unavailable
from packager.results.findings import Finding, NotChecked
from packager.rules.kits import CLASS_FILES
from packager.rules.submission import Results, Submission
from packager.settings import SETTINGS_FILE, Settings
from packager.text.phrases import listing


def entrypoint(submission: Submission) -> Results:
    snapshot, path = submission.snapshot, submission.settings.submission.entrypoint
    repository = snapshot.repository
    path = snapshot.resolve(path) or path
    if submission.settings.evaluation.command and not snapshot.is_file(path):
        yield from _kit_script(submission)
        return
    kit_files = [name for name in CLASS_FILES if snapshot.is_file(name)]
    if not snapshot.is_file(path) and kit_files and path == Settings().submission.entrypoint:
        yield NotChecked("the entry point", f"there is no {path}, and a kit with {kit_files[0]} imports a class")
        return
    if not snapshot.is_file(path):
        name = path.rpartition("/")[2].lower()
        similar = [other for other in snapshot.entries if other.lower().endswith(f"/{name}") or other.lower() == name]
        message = "The evaluator starts this file, and it is not committed."
        message += f" There is {listing(similar)}." if similar and similar != [path] else ""
        fix = f"Commit it, or set submission.entrypoint in {SETTINGS_FILE}."
        yield Finding("entrypoint-missing", path, message, fix)
        return
    if snapshot.entries[path].mode != EXECUTABLE:
        fix = repository.printed("update-index", "--chmod=+x", "--", path)
        message = "The script is committed without the executable bit, so starting it fails with exit code 126."
        yield Finding("entrypoint-not-executable", path, message, fix, mendable=True)
    try:
        script = snapshot.read(path) or b""
    except Unavailable:
        yield NotChecked("entrypoint-crlf", f"the content of {path} is not here")
        return
    if not script.startswith(b"\x7fELF"):
        yield from _judge_script(snapshot, path, script)


def _kit_script(submission: Submission) -> Results:
    settings, snapshot = submission.settings, submission.snapshot
    if settings.script != settings.submission.entrypoint and not snapshot.is_file(
        snapshot.resolve(settings.script) or ""
    ):
        fix = f"Commit it, or correct evaluation.command in {SETTINGS_FILE}."
        yield Finding(
            "entrypoint-missing", settings.script, "The smoke test starts this, and it is not committed.", fix
        )
    yield NotChecked(
        "the entry point", f"the evaluator imports a class, and {shlex.join(settings.evaluation.command)} stands for it"
    )


def _judge_script(snapshot: Snapshot, path: str, script: bytes) -> Results:
    # Python reads CRLF, so there only the shebang's line end matters. A shell stumbles over every one.
    shebang = script.partition(b"\n")[0]
    problem = None
    if json.detect_encoding(script) != "utf-8":
        problem = "The script starts with a byte order mark or is UTF-16"
    elif shebang.endswith(b"\r") or (b"\r\n" in script and b"python" not in shebang):
        problem = "The script has CRLF line ends"
    elif checkout_eol(snapshot.attributes, path) == "crlf":
        problem = ".gitattributes gives it CRLF line ends in every clone"
    elif not script.startswith(b"#!"):
        message = "The script has no #! line, so Docker cannot start it."
        yield Finding("entrypoint-not-executable", path, message, "Make its first line #!/bin/sh", line=1)
    if problem:
        message = f"{problem}, so Linux cannot start it."
        yield Finding(
            "entrypoint-crlf", path, message, snapshot.repository.printed_rlsubmit("fix"), line=1, mendable=True
        )
