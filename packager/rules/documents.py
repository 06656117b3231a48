"""Can the evaluator read `aicrowd.json` and the files that describe the image?"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from packager.results.errors import Unavailable
from packager.results.findings import Finding, NotChecked
from packager.rules.submission import Results, Submission
from packager.settings import Settings
from packager.text.decoding import TextError, decode
from packager.text.phrases import listing

AICROWD_JSON = "aicrowd.json"


def _invalid(path: str, message: str, fix: str, line: int | None = None) -> Finding:
    return Finding("manifest-invalid", path, message, fix, line=line)


def _resave(submission: Submission, path: str, data: bytes, reader: str) -> Finding:
    how = "with a byte order mark" if json.detect_encoding(data) == "utf-8-sig" else "as UTF-16 or UTF-32"
    fix, path = submission.snapshot.repository.printed_rlsubmit("fix"), submission.snapshot.resolve(path) or path
    return Finding("manifest-invalid", path, f"{path} is saved {how}, which {reader}.", fix, line=1, mendable=True)


def aicrowd_json(submission: Submission) -> Results:
    snapshot, path = submission.snapshot, AICROWD_JSON
    if not submission.settings.host.needs_aicrowd_json:
        return
    try:
        data = snapshot.read(path)
        if data is None:
            yield _absent(submission)
            return
        text = decode(data)
        if json.detect_encoding(data) != "utf-8":
            yield _resave(submission, path, data, "Python's json.load refuses")
        document = json.loads(text)
    except Unavailable:
        yield NotChecked(path, "its content is not here")
        return
    except json.JSONDecodeError as error:
        yield _not_json(text, error)
        return
    except (ValueError, RecursionError) as error:
        yield _invalid(path, f"{path} cannot be read: {error}.", "Save it as UTF-8 JSON.", getattr(error, "line", None))
        return
    yield from _judge_keys(text, document)


def challenge(submission: Submission) -> Results:
    if submission.settings.contest.challenge_id:
        try:
            yield from judge_challenge(submission.snapshot.read(AICROWD_JSON), submission.settings.contest.challenge_id)
        except Unavailable:
            yield NotChecked("wrong-challenge", f"the content of {AICROWD_JSON} is not here")


def judge_challenge(data: bytes | None, required: str) -> Iterator[Finding]:
    try:
        named = json.loads(decode(data or b""))["challenge_id"]
    except (ValueError, RecursionError, LookupError, TypeError):
        named = None
    if named != required:
        has = (
            "aicrowd.json names no challenge_id" if named is None else f"The challenge_id is {json.dumps(named)[:100]}"
        )
        message = f"{has}, and the contest's is {json.dumps(required)}."
        yield Finding("wrong-challenge", AICROWD_JSON, message, "Enter it under the contest's challenge_id.")


def _absent(submission: Submission) -> Finding:
    snapshot, path = submission.snapshot, AICROWD_JSON
    if elsewhere := [other for other in snapshot.entries if other.lower().rpartition("/")[2] == path]:
        message = f"The evaluator reads {path} at the root only, and it is at {listing(elsewhere)}."
        return _invalid(elsewhere[0], message, snapshot.repository.printed("mv", "--", elsewhere[0], path))
    fix = "Copy it from the challenge's starter kit. For another host, use --profile."
    return _invalid(path, "AIcrowd needs this file at the root, and it is not committed.", fix)


def _not_json(text: str, error: json.JSONDecodeError) -> Finding:
    line, problem = error.lineno, f"{error.msg} at column {error.colno}"
    # Python points at a trailing comma or at the bracket after it, depending on its version.
    for comma in re.finditer(r",\s*[]}]", text):
        if comma.start() <= error.pos < comma.end():
            line, problem = text.count("\n", 0, comma.start()) + 1, "a comma follows the last item"
    return _invalid(
        AICROWD_JSON, f"{AICROWD_JSON} is not valid JSON: line {line}: {problem}.", "Correct that line.", line
    )


def _judge_keys(text: str, document: object) -> Results:
    path = AICROWD_JSON

    def line_of(key: str) -> int | None:
        return text.count("\n", 0, text.index(f'"{key}"')) + 1 if f'"{key}"' in text else None

    challenge = document.get("challenge_id") if isinstance(document, dict) else None
    fix = "Copy the challenge_id from the challenge's starter kit."
    if not isinstance(challenge, str) or not challenge.strip():
        yield _invalid(path, f"{path} has no challenge_id.", fix, line_of("challenge_id"))
    elif challenge == Settings().host.challenge:
        message = f"{path} still has the placeholder challenge_id, which no evaluator will accept."
        yield Finding("manifest-invalid", path, message, fix, "warning", line_of("challenge_id"))
    if isinstance(document, dict) and document.get("docker_build") is False:
        message = 'With "docker_build": false the platform uses an image of its own, and ignores your Dockerfile and '
        message += "requirements.txt. rlsubmit tests yours."
        fix = 'Set "docker_build": true, unless the competition\'s image has all that the entry needs.'
        yield Finding("manifest-invalid", path, message, fix, "warning", line_of("docker_build"))
    if isinstance(document, dict) and document.get("debug"):
        message = f'"debug" is {json.dumps(document["debug"])[:20]}. A debug run does not count, or scores zero.'
        yield Finding("debug-enabled", path, message, 'Set "debug": false.', line=line_of("debug"))


def build_files(submission: Submission) -> Results:
    """pip and YAML readers follow a byte order mark. Docker takes UTF-8's only, and repo2docker's readers none."""
    snapshot = submission.snapshot
    readable: dict[str, tuple[str, ...]] = {"Dockerfile": ("utf-8", "utf-8-sig")}
    if "Dockerfile" not in snapshot.entries:
        readable = {"apt.txt": ("utf-8",), "runtime.txt": ("utf-8",)}
        readable |= dict.fromkeys(("requirements.txt", "environment.yml"), ("utf-8", "utf-8-sig"))
    for path, encodings in readable.items():
        try:
            data = snapshot.read(path) or b""
            text = decode(data)
        except Unavailable:
            yield NotChecked(path, "its content is not here")
            continue
        except TextError as error:
            if path != "Dockerfile":  # Docker passes over stray bytes in comments.
                yield _invalid(path, f"{path} cannot be read: {error}.", "Save it as UTF-8.", error.line)
            continue
        if json.detect_encoding(data) not in encodings:
            yield _resave(submission, path, data, "the evaluator's image builder misreads")
        if path == "environment.yml" and path in snapshot.entries:
            yield from _conda_file(path, text)


def _conda_file(path: str, text: str) -> Results:
    import yaml

    try:
        document = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else None
        problem = f"line {line}: {getattr(error, 'problem', '')}" if line else type(error).__name__
        yield _invalid(path, f"{path} is not valid YAML: {problem}.", "Correct that line.", line)
        return
    if not isinstance(document, dict) or not isinstance(document.get("dependencies"), list):
        yield _invalid(path, f"{path} has no list of dependencies.", "Write it with: conda env export --no-builds")
