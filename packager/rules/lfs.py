"""Will a fresh clone get every LFS file's content?"""

from __future__ import annotations

from packager.repo.history import only_fetched, remote_names, unpushed_blobs
from packager.repo.patterns import LFS, attribute_line
from packager.repo.remote import absent_from_remote, default_remote, lfsconfig, local_path, redirected_url, remote_url
from packager.repo.snapshot import Snapshot
from packager.results.errors import MachineError
from packager.results.findings import Finding, NotChecked, Severity
from packager.rules.submission import Results, Submission
from packager.text.phrases import count
from packager.text.portable import IS_WINDOWS
from packager.text.quoting import command, move_command, quote
from packager.text.secrets import without_passwords
from packager.text.sizes import format_size


def attributes_file(snapshot: Snapshot, path: str) -> tuple[str, str]:
    """The `.gitattributes` that has the last word on a path, and the path relative to it."""
    folder = path
    while folder := folder.rpartition("/")[0]:
        if f"{folder}/.gitattributes" in snapshot.attributes:
            return f"{folder}/.gitattributes", path[len(folder) + 1 :]
    return ".gitattributes", path


def _track(snapshot: Snapshot, path: str) -> str:
    repository = snapshot.repository
    if IS_WINDOWS:  # cmd.exe has no printf.
        return repository.printed_rlsubmit("fix")
    file, relative = attributes_file(snapshot, path)
    steps = [repository.printed("lfs", "install", "--local", "--skip-repo")]
    if path not in snapshot.lfs_ruled:
        append = command("printf", r"\n%s\n", attribute_line(relative, LFS))
        steps += [f"{append} >> {quote(repository.printed_path(file))}", repository.printed("add", "--", file)]
    return " && ".join([*steps, repository.printed("--literal-pathspecs", "add", "--renormalize", "--", path)])


def _rules_known(snapshot: Snapshot) -> bool:
    return len(snapshot.attributes) == len(snapshot.named(".gitattributes"))


def outside_lfs(submission: Submission) -> Results:
    snapshot, settings = submission.snapshot, submission.settings
    weights = {c.folder.where(name) for c in submission.needed if c.is_sure for name in c.chosen.weights}
    limit = settings.limits.raw_file
    least = min(size for size in (settings.limits.lfs_threshold, limit, 2**63) if size is not None)
    large = {path for path, entry in snapshot.entries.items() if entry.size > least}
    for path in sorted((weights | large | snapshot.lfs_ruled) - {*snapshot.pointers, *snapshot.broken_pointers}):
        size = snapshot.entries[path].size
        severity: Severity = "error" if path in weights or (limit is not None and size > limit) else "warning"
        if path in weights:
            message = f"These weights ({format_size(size)}) are committed raw, not in Git LFS."
        elif path in large:
            message = f"This file of {format_size(size)} is committed raw, not in Git LFS."
        else:
            message = "An LFS rule covers this file, but it was committed raw."
        if size > 0 and (path in weights or path in large or not path.endswith(".gitattributes")):
            yield Finding("not-in-lfs", path, message, _track(snapshot, path), severity, mendable=True)


def pointers(submission: Submission) -> Results:
    snapshot = submission.snapshot
    if snapshot.unknown:
        why = f"this partial clone lacks {count(len(snapshot.unknown), 'file')}; clone it without --filter"
        yield NotChecked("the sizes, LFS pointers and content of some files", why)
    if _rules_known(snapshot):
        yield from _pointers_without_rule(snapshot)
    for path in snapshot.broken_pointers:
        message = "This looks like an LFS pointer, but git-lfs cannot read it, so a clone gets this text."
        fix = "Put the real file in its place, then run: " + snapshot.repository.printed("add", "--", path)
        yield Finding("pointer-invalid", path, message, fix)


def _pointers_without_rule(snapshot: Snapshot) -> Results:
    for path in snapshot.pointers:
        if path.rpartition("/")[2] == ".gitattributes":
            message = "This file is itself an LFS pointer, so a clone has none of its rules."
            fix = "End it with the line `.gitattributes !filter`, then run: git add --renormalize .gitattributes"
            yield Finding("pointer-without-rule", path, message, fix)
        elif path not in snapshot.lfs_ruled:
            message = "No committed .gitattributes rule covers this LFS pointer, so a clone gets it and not the file."
            yield Finding("pointer-without-rule", path, message, _track(snapshot, path), mendable=True)


def objects(submission: Submission) -> Results:
    snapshot, repository = submission.snapshot, submission.snapshot.repository
    states = {path: snapshot.object_state(pointer) for path, pointer in snapshot.pointers.items()}
    missing = [path for path, state in states.items() if state == "missing"]
    lost = missing
    if missing and remote_names(snapshot.config) and not submission.is_fetched:
        # What came from a remote may simply not have been downloaded. What was committed here has no such excuse.
        unpushed = set() if only_fetched(snapshot) else unpushed_blobs(snapshot)
        lost = [path for path in missing if snapshot.entries[path].blob in unpushed]
    if len(lost) < len(missing):
        why = f"it is not downloaded; run {repository.printed('lfs', 'fetch')}"
        yield NotChecked(f"the content of {count(len(missing) - len(lost), 'LFS file')}", why)
    for path in (*lost, *(path for path, state in states.items() if state == "corrupt")):
        add = repository.printed("--literal-pathspecs", "add", "--renormalize", "--", path)
        if states[path] == "missing":
            message = (
                "The file's LFS object is not here, and was never pushed. If the real file is on disk, add it again."
            )
            yield Finding("lfs-object-missing", path, message, add)
        else:
            # Adding a file does not replace an object that is already in the store.
            stored = snapshot.store.path(snapshot.pointers[path])
            message = "The file's LFS object has another size or sha256 than the pointer. Add the good file again."
            yield Finding("lfs-object-corrupt", path, message, f"{move_command(stored, stored + '.bad')} && {add}")


def pushed_objects(submission: Submission) -> Results:
    snapshot, remote = submission.snapshot, submission.remote
    is_settled = submission.offline or submission.is_fetched or (submission.settings.is_archive and not remote)
    if is_settled or not snapshot.pointers:
        return
    paths = list(snapshot.pointers)
    if remote is None:
        remote = submission.settings.submission.remote or default_remote(snapshot.config)
        if remote not in remote_names(snapshot.config) or remote is None:
            yield NotChecked("lfs-object-not-pushed", "there is no remote to ask")
            return
        # Asking a server may run ssh or a credential helper, so only a remote on this machine is asked unbidden.
        if not local_path(snapshot, remote_url(snapshot.repository, remote)) or redirected_url(snapshot):
            yield NotChecked("lfs-object-not-pushed", f"add --remote {remote} to ask the server")
            return
        unpushed = set() if only_fetched(snapshot) else unpushed_blobs(snapshot, f"--remotes={remote}")
        paths = [path for path in paths if snapshot.entries[path].blob not in unpushed]
        if len(paths) < len(snapshot.pointers):
            yield NotChecked("lfs-object-not-pushed", f"the commit is not on {remote} yet")
    try:
        absent = absent_from_remote(snapshot, remote, [snapshot.pointers[path] for path in paths])
    except MachineError as error:
        if submission.remote:
            raise
        yield NotChecked("lfs-object-not-pushed", error.message)
        return
    for path in paths:
        if (pointer := snapshot.pointers[path]) in absent:
            fix = snapshot.repository.printed("lfs", "push", "--object-id", remote, pointer.oid)
            message = f"{remote} lacks its LFS object, so the evaluator's clone would fail."
            yield Finding("lfs-object-not-pushed", path, message, fix)


def redirection(submission: Submission) -> Results:
    snapshot = submission.snapshot
    if not snapshot.pointers:
        return
    for key, value in lfsconfig(snapshot).items():
        fix = snapshot.repository.printed("config", "--file", ".lfsconfig", "--unset-all", key)
        if key in ("lfs.fetchexclude", "lfs.fetchinclude") and value:
            message = f"{key} makes a clone keep pointers in place of some files."
            yield Finding("lfs-redirected", ".lfsconfig", message, fix)
        elif key == "lfs.url" or key.endswith(".lfsurl"):
            message = f"A clone will ask {without_passwords(value)} for the objects, which the evaluator may not reach."
            yield Finding("lfs-redirected", ".lfsconfig", message, fix, "warning")
