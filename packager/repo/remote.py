"""Asks a remote whether it holds LFS objects. A push's exit code does not tell."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packager.repo.git import GitError, Repository, at, find_repository, without_passwords
from packager.repo.history import remote_names
from packager.repo.lfs_setup import require_lfs
from packager.repo.lfs_store import Store, store_of
from packager.repo.pointer import Pointer
from packager.repo.snapshot import Snapshot
from packager.results.errors import MachineError, UsageError
from packager.text.phrases import suggestion

_BATCH = 100
_LFS_JSON = "application/vnd.git-lfs+json"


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
        return Path(unquote(urlsplit(url).path))
    return None if re.match(r"[^/]{2,}:", url) else snapshot.repository.root / url


def lfsconfig(snapshot: Snapshot) -> dict[str, str]:
    """The committed `.lfsconfig`."""
    entry = snapshot.entries.get(".lfsconfig")
    listed = entry and snapshot.repository.maybe("config", "--no-includes", "--blob", entry.blob, "--list", "-z")
    return dict(item.partition("\n")[::2] for item in (listed or "").split("\0") if item)


def absent_from_remote(snapshot: Snapshot, remote: str, pointers: Collection[Pointer]) -> set[Pointer]:
    """The objects that a fresh clone would fail to get. Local LFS settings play no part, as a clone has none."""
    url, wanted = remote_url(snapshot.repository, remote), sorted(pointer for pointer in set(pointers) if pointer.size)
    endpoint = lfsconfig(snapshot).get("lfs.url")
    if not wanted:
        return set()
    if path := local_path(snapshot, endpoint or url):
        try:
            other = find_repository(path)
        except UsageError:
            raise MachineError(f"The remote {remote} is not a repository: {path}", "Check the remote's URL.") from None
        store = store_of(other, other.config())
        return {pointer for pointer in wanted if store.state(pointer) != "present"}
    if (endpoint or url).startswith(("http://", "https://")):
        endpoint = endpoint or url.rstrip("/").removesuffix(".git") + ".git/info/lfs"
        absent = _ask_server(snapshot.repository, endpoint, url, wanted)
        if absent is not None:
            return absent
    return absent_by_download(snapshot, url, wanted)


def _ask_server(repository: Repository, endpoint: str, url: str, pointers: list[Pointer]) -> set[Pointer] | None:
    """Through the batch API, which downloads nothing. None if the server could not be asked this way."""
    import requests

    headers = {"Accept": _LFS_JSON, "Content-Type": _LFS_JSON}
    credentials, held = None, set()
    try:
        for start in range(0, len(pointers), _BATCH):
            objects = [pointer._asdict() for pointer in pointers[start : start + _BATCH]]
            body = {"operation": "download", "transfers": ["basic"], "objects": objects}
            address = f"{endpoint.rstrip('/')}/objects/batch"
            response = requests.post(address, json=body, headers=headers, auth=credentials, timeout=30)
            if response.status_code == 401 and not credentials:
                same_host = urlsplit(url).netloc == urlsplit(endpoint).netloc
                credentials = _credentials(repository, url if same_host else endpoint)
                response = requests.post(address, json=body, headers=headers, auth=credentials, timeout=30)
            response.raise_for_status()
            for item in response.json()["objects"]:
                if "error" not in item and "download" in (item.get("actions") or {}):
                    held.add(Pointer(item["oid"], item["size"]))
                elif item.get("error", {}).get("code") not in (404, 410, 422):
                    return None
    except (requests.RequestException, ValueError, KeyError, TypeError, AttributeError):
        return None
    return set(pointers) - held


def _credentials(repository: Repository, url: str) -> tuple[str, str] | None:
    answer = repository.attempt("credential", "fill", stdin=f"url={url}\n\n".encode()).stdout.decode(errors="replace")
    fields = dict(line.partition("=")[::2] for line in answer.splitlines())
    return (fields.get("username", ""), fields["password"]) if "password" in fields else None


def absent_by_download(snapshot: Snapshot, url: str, pointers: list[Pointer]) -> set[Pointer]:
    """Let git-lfs fetch into an empty store. It is slower, and works with every transport, proxy and login."""
    require_lfs(snapshot.repository)
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
        room = at(Path(name))
        room.run("init", "--quiet", "--bare", "--template=")
        settings = {
            k: v for k, v in snapshot.config.items() if re.match(r"(credential|http|url)\.|core\.sshcommand", k)
        }
        settings.update(
            {"remote.origin.url": url, "lfs.storage": "lfs", "lfs.fetchexclude": "", "lfs.fetchinclude": ""}
        )
        settings.update({key: value for key, value in lfsconfig(snapshot).items() if key == "lfs.url"})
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
        store = Store(Path(name) / "lfs" / "objects")
        absent = {pointer for pointer in pointers if store.state(pointer) != "present"}
    if absent and not any(pointer.oid.encode() in result.stderr for pointer in absent):
        message = f"{without_passwords(url)} could not be asked: {GitError(('lfs',), result).detail}"
        raise MachineError(message, "Check the network and your credentials, then run the command again.")
    return absent
