"""Asks a remote whether it holds LFS objects. A push's exit code does not tell."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from packager.repo.git import GitError, Repository, at, find_repository
from packager.repo.history import remote_names
from packager.repo.lfs_setup import require_lfs
from packager.repo.lfs_store import Store, store_of
from packager.repo.pointer import Pointer
from packager.repo.snapshot import Snapshot
from packager.results.errors import MachineError, UsageError
from packager.text.phrases import suggestion
from packager.text.portable import path_of_file_url
from packager.text.secrets import without_passwords

_NOT_FOUND = re.compile(r"\b(404|410)\b|not found|does not exist|missing", re.IGNORECASE)


def default_remote(config: Mapping[str, str]) -> str | None:
    names = remote_names(config)
    return next((name for name in ("aicrowd", "origin") if name in names), names[0] if len(names) == 1 else None)


def remote_url(repository: Repository, remote: str) -> str:
    names = remote_names(repository.config())
    if remote not in names:
        add = "Add it: " + repository.printed("remote", "add", remote, "URL")
        raise UsageError(f"There is no remote named {remote}.", suggestion(remote, names) if names else add)
    return repository.text("remote", "get-url", "--push", "--", remote)


def local_path(snapshot: Snapshot, url: str) -> Path | None:
    if url.startswith("file://"):
        return Path(path_of_file_url(url))
    return None if re.match(r"[^/]{2,}:", url) else snapshot.repository.root / url


def redirected_url(snapshot: Snapshot) -> str | None:
    """Where the committed `.lfsconfig` sends a fresh clone for its objects. A clone calls its remote `origin`."""
    committed = lfsconfig(snapshot)
    return committed.get("lfs.url") or committed.get("remote.origin.lfsurl")


def lfsconfig(snapshot: Snapshot) -> dict[str, str]:
    """The committed `.lfsconfig`."""
    entry = snapshot.entries.get(".lfsconfig")
    listed = entry and snapshot.repository.maybe("config", "--no-includes", "--blob", entry.blob, "--list", "-z")
    return dict(item.partition("\n")[::2] for item in (listed or "").split("\0") if item)


def absent_from_remote(snapshot: Snapshot, remote: str, pointers: Collection[Pointer]) -> set[Pointer]:
    """The objects that a fresh clone would fail to get. Local LFS settings play no part, as a clone has none."""
    url, wanted = remote_url(snapshot.repository, remote), sorted(pointer for pointer in set(pointers) if pointer.size)
    endpoint = redirected_url(snapshot)
    if not wanted:
        return set()
    if path := local_path(snapshot, endpoint or url):
        try:
            other = find_repository(path)
        except UsageError:
            raise MachineError(f"The remote {remote} is not a repository: {path}", "Check the remote's URL.") from None
        store = store_of(other, other.config())
        return {pointer for pointer in wanted if store.state(pointer) != "present"}
    from packager.repo import lfs_server  # Its HTTP library is slow to import.

    server: lfs_server.Endpoint | None
    if (endpoint or url).startswith(("http://", "https://")):
        server = lfs_server.http_endpoint(url, endpoint)
    else:
        server = lfs_server.ssh_endpoint(endpoint or url, snapshot.config)
    absent = lfs_server.absent_from_server(snapshot.repository, server, wanted) if server else None
    return absent_by_download(snapshot, url, wanted) if absent is None else absent


def absent_by_download(snapshot: Snapshot, url: str, pointers: list[Pointer]) -> set[Pointer]:
    """It is slower, and works with every transport, proxy and login."""
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
        store = downloaded(snapshot, url, pointers, Path(name))
        return {pointer for pointer in pointers if store.state(pointer) != "present"}


def downloaded(snapshot: Snapshot, url: str, pointers: Collection[Pointer], folder: Path) -> Store:
    """Lets git-lfs fetch into an empty folder. The store lacks only what the server says that it does not have."""
    require_lfs(snapshot.repository)
    at(folder).run("init", "--quiet", "--bare", "--template=")
    room = replace(at(folder), bare=True)
    if snapshot.repository.patience:
        room = room.unattended(snapshot.repository.patience)
    settings = {k: v for k, v in snapshot.config.items() if re.match(r"(credential|http|url)\.|core\.sshcommand", k)}
    settings.update({"remote.origin.url": url, "lfs.storage": "lfs", "lfs.fetchexclude": "", "lfs.fetchinclude": ""})
    if redirected := redirected_url(snapshot):
        settings["lfs.url"] = redirected
    room = room.using(GIT_CONFIG_COUNT=str(len(settings)))
    for index, (key, value) in enumerate(settings.items()):
        room = room.using(**{f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value})
    # A commit of just these pointers, made without touching the user's repository.
    script = b"commit refs/heads/wanted\ncommitter rlsubmit <> 0 +0000\ndata 0\n"
    for pointer in pointers:
        data = pointer.serialize()
        script += b"M 644 inline %s\ndata %d\n%s\n" % (pointer.oid.encode(), len(data), data)
    room.run("fast-import", "--quiet", stdin=script)
    result = room.attempt("lfs", "fetch", "origin", "refs/heads/wanted")
    store = Store(folder / "lfs" / "objects")
    absent = {pointer for pointer in pointers if store.state(pointer) != "present"}
    # Only the server's word that it has no such object counts. A refusal for quota or access names objects too.
    not_found = [line for line in result.stderr.decode(errors="replace").splitlines() if _NOT_FOUND.search(line)]
    if any(not any(pointer.oid in line for line in not_found) for pointer in absent):
        message = f"{without_passwords(url)} could not be asked: {GitError(('lfs',), result).detail}"
        raise MachineError(message, "Check the network and your credentials, then run the command again.")
    return store
