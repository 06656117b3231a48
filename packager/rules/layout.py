"""Does the tag start an evaluation, and does its tree survive a clone?"""

from __future__ import annotations

import unicodedata

from packager.repo.snapshot import SUBMODULE
from packager.results.findings import Finding, NotChecked
from packager.rules.submission import Results, Submission
from packager.system.paths import is_inside


def tag_name(submission: Submission) -> Results:
    tag, settings = submission.tag, submission.settings
    if tag and settings.host.needs_aicrowd_json and not tag.startswith(settings.submission.tag_prefix):
        message = f"Only a tag that starts with {settings.submission.tag_prefix} is evaluated, and this one is {tag}."
        name = settings.submission.tag_prefix + tag.lower().removeprefix(
            settings.submission.tag_prefix.rstrip("-")
        ).lstrip("-_")
        fix = submission.snapshot.repository.printed("tag", "-a", "-m", name, name, f"{tag}^{{}}")
        yield Finding("tag-name", None, message, fix)


def links(submission: Submission) -> Results:
    snapshot = submission.snapshot
    targets = snapshot.link_targets
    for path, entry in snapshot.special.items():
        if entry.mode == SUBMODULE:
            message = "This is a submodule, which is an empty folder unless the evaluator clones recursively."
            yield Finding("submodule", path, message, "Commit its files in its place, or install it in the image.")
        elif path not in targets:
            yield NotChecked("symlink-escapes", f"the target of {path} is not here")
        elif snapshot.resolve(path) is None:
            message = f"The link points to {targets[path]}, which is not in the evaluator's clone."
            yield Finding("symlink-escapes", path, message, "Commit the file itself in place of the link.")
    for path in snapshot.containing("..", ".git/", any_case=True):
        if not is_inside(path.replace("\\", "_").replace(":", "_")):
            message = "This path leads out of the work tree, so git refuses to check the commit out."
            yield Finding("symlink-escapes", path, message, "Remove it from the commit.")


def case_collisions(submission: Submission) -> Results:
    entries = submission.snapshot.entries
    folders = {path.rpartition("/")[0] for path in entries}
    for folder in list(folders):
        while (folder := folder.rpartition("/")[0]) not in folders:
            folders.add(folder)
    everything = "\0".join((*folders, *entries))
    if everything.isascii() and len(set(everything.lower().split("\0"))) == len(folders) + len(entries):
        return
    seen: dict[str, str] = {}
    for path in (*sorted(folders), *entries):
        folded = path.lower() if path.isascii() else unicodedata.normalize("NFC", path).casefold()
        other = seen.setdefault(folded, path)
        if other != path and other.rpartition("/")[0] == path.rpartition("/")[0]:
            message = f"This path differs from {other} only in case or accents. On Windows and macOS they are one path."
            yield Finding("case-collision", path, message, "Rename or remove one of them.", "warning")
