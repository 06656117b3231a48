"""Pushes a tag: uploads the LFS objects, confirms that the remote has them, and only then sends branch and tag."""

from __future__ import annotations

from packager.repo.git import GitError, Repository
from packager.repo.remote import absent_from_remote, default_remote, redirected_url, remote_url
from packager.repo.remote_tags import ask_for_tags
from packager.repo.snapshot import Snapshot
from packager.repo.tags import next_free_tag
from packager.results.errors import MachineError, UsageError
from packager.results.findings import Finding
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.text.phrases import count, listing
from packager.text.sizes import format_size

_OBJECTS_PER_CALL = 100


def choose_remote(repository: Repository, settings: Settings, given: str | None) -> str:
    remote = given or settings.submission.remote or default_remote(repository.config())
    if remote is None:
        fix = f"Name it with --remote, or add it: {repository.printed('remote', 'add', 'origin', 'URL')}"
        raise UsageError("rlsubmit cannot tell which remote takes the submission.", fix)
    remote_url(repository, remote)
    return remote


def refs_to_push(repository: Repository, tag: str, *, tag_only: bool) -> list[str]:
    """The current branch if it contains the tag, and then the tag."""
    ref, branch = f"refs/tags/{tag}", repository.maybe("symbolic-ref", "--quiet", "HEAD")
    if branch and not tag_only and repository.maybe("merge-base", "--is-ancestor", ref, branch) is not None:
        return [branch, ref]
    return [ref]


def push_tag(
    outcome: Outcome,
    repository: Repository,
    snapshot: Snapshot,
    tag: str,
    remote: str,
    prefix: str,
    *,
    tag_only: bool = False,
) -> None:
    """`snapshot` is the tag's commit, which the caller has checked."""
    outcome.figures.remote, outcome.figures.pushed = remote, False
    refs = refs_to_push(repository, tag, tag_only=tag_only)
    if len(refs) == 1 and not tag_only:
        outcome.notes.append(f"The current branch does not contain {tag}, so only the tag is pushed.")
    _compare_tags(outcome, repository, remote, tag, snapshot, prefix)
    if outcome.ok:
        _upload(outcome, repository, snapshot, remote, refs)
    if outcome.ok:
        with outcome.step("push") as step:
            _push_refs(repository, remote, refs)
            step.figure = f"{' and '.join(name.split('/', 2)[2] for name in refs)} to {remote}"
        outcome.figures.pushed = True
        outcome.headline = f"Pushed {tag}. {remote} holds every LFS object that it needs."


def _push_command(repository: Repository, remote: str, tag: str) -> str:
    return repository.printed_rlsubmit("push", tag, "--remote", remote)


def _push_refs(repository: Repository, remote: str, refs: list[str]) -> None:
    # A push also follows the configuration, which may mirror, force, or take other tags along.
    repository = repository.with_hooks().configured(f"remote.{remote}.mirror=false")
    plain = ("push", "--no-follow-tags")
    specs = [f"{name}:{name}" for name in refs]
    result = repository.attempt(*plain, "--atomic", "--", remote, *specs)
    if b"does not support --atomic" in result.stderr:
        for spec in specs:
            result = repository.attempt(*plain, "--", remote, spec)
            if result.returncode:
                break
    if result.returncode:
        detail = GitError(("push",), result).detail
        fix = "Mend what the remote reports, and push again."
        if len(refs) == 2 and ("fetch first" in detail or "non-fast-forward" in detail):
            # Pulling first may end in a conflict between two checkpoints, and the evaluator needs only the tag.
            branch, tag = (ref.split("/", 2)[2] for ref in refs)
            pull = repository.printed("pull", "--no-rebase", "--no-edit", remote, branch)
            detail = f"The remote has commits on {branch} that you lack. To take them in: {pull}"
            fix = f"Push the tag alone, and pull later: {_push_command(repository, remote, tag)} --tag-only"
        raise MachineError(f"{remote} did not take the push:\n{detail}", fix)


def _compare_tags(
    outcome: Outcome, repository: Repository, remote: str, tag: str, snapshot: Snapshot, prefix: str
) -> None:
    commits = ask_for_tags(repository, remote)
    if commits.get(tag, snapshot.commit) != snapshot.commit:
        free = next_free_tag(repository, prefix, commits)
        retag = repository.printed("tag", "-a", "-m", f"The same as {tag}", free, str(snapshot.commit)[:12])
        fix = f"Hand this commit in under the next free name: {retag} && {_push_command(repository, remote, free)}"
        raise UsageError(f"{remote} already has a tag {tag}, on another commit. It is left as it is.", fix)
    if others := [name for name, commit in commits.items() if commit == snapshot.commit and name.startswith(prefix)]:
        message = f"{remote} already has this commit as {listing(others)}, so this push starts no new evaluation."
        outcome.add(Finding("tag-name", None, message, "Change something, and pack again.", "warning"))


def _upload(outcome: Outcome, repository: Repository, snapshot: Snapshot, remote: str, refs: list[str]) -> None:
    with outcome.step("upload") as step:
        pointers = set(snapshot.pointers.values())
        if redirected := redirected_url(snapshot):
            # It may name `origin`, which is not what this remote is called here.
            repository = repository.configured(f"remote.{remote}.lfsurl={redirected}")
        results = [repository.attempt("lfs", "push", remote, *(ref.split("/", 2)[2] for ref in refs))]
        # git-lfs skips the objects of commits that the remote already has, though it may lack the objects.
        absent = absent_from_remote(snapshot, remote, pointers)
        oids = sorted(pointer.oid for pointer in absent if snapshot.object_state(pointer) == "present")
        for start in range(0, len(oids), _OBJECTS_PER_CALL):
            results.append(
                repository.attempt("lfs", "push", "--object-id", remote, *oids[start : start + _OBJECTS_PER_CALL])
            )
        absent = absent_from_remote(snapshot, remote, absent)
        held = pointers - absent
        step.figure = f"{remote} confirms {count(len(held), 'LFS object')}, {format_size(sum(p.size for p in held))}"
    said = next((f"\n{GitError(('lfs',), result).detail[-600:]}" for result in results if result.returncode), "")
    for path, pointer in snapshot.pointers.items():
        if pointer in absent:
            message = f"{remote} still lacks its LFS object, so neither branch nor tag was pushed.{said}"
            outcome.add(Finding("lfs-object-not-pushed", path, message, _upload_remedy(snapshot, remote)))


def _upload_remedy(snapshot: Snapshot, remote: str) -> str:
    repository = snapshot.repository
    for key in ("lfs.pushurl", "lfs.url", f"remote.{remote}.lfspushurl", f"remote.{remote}.lfsurl"):
        if repository.maybe("config", "--local", key):
            return f"{key} sends objects where a clone does not look: {repository.printed('config', '--unset', key)}"
    return "Check the remote's LFS limits and quota, and that lfs.url does not send objects elsewhere."
