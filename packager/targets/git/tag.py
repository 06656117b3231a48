"""A submission as an annotated tag on the entry's branch."""

from __future__ import annotations

from packager.repo.candidate import Candidate
from packager.repo.git import Repository
from packager.repo.remote import default_remote
from packager.repo.remote_tags import known_tags
from packager.repo.snapshot import take_snapshot
from packager.repo.tags import next_free_tag, submission_tags, tagged_commit
from packager.results.errors import UsageError
from packager.results.outcome import Outcome, Step
from packager.settings import Settings
from packager.targets.git.push import choose_remote, push_tag
from packager.targets.git.tag_message import tag_message
from packager.targets.model import Destination, Target


class GitTag(Target):
    def __init__(self, repository: Repository, settings: Settings, destination: Destination) -> None:
        if destination.archive and not settings.is_archive:
            raise UsageError(f"The profile {settings.profile} takes a tag, not an archive.", "Leave --archive out.")
        self.repository = repository
        self.prefix = settings.submission.tag_prefix
        self.remote = choose_remote(repository, settings, destination.remote) if destination.push else None
        self.asked_for = destination.tag
        if self.asked_for:
            tagged_commit(repository, self.asked_for)  # Refuses what cannot be a tag's name.
        self.tag = ""
        remote = destination.remote or settings.submission.remote or default_remote(repository.config())
        self.remote_tags = known_tags(repository, None if settings.is_archive else remote)

    def name_for(self, commit: str) -> str:
        self.tag = self.asked_for or next_free_tag(self.repository, self.prefix, self.remote_tags)
        if self.remote_tags.get(self.tag, commit) != commit:
            message = f"The remote has a tag {self.tag}, on another commit."
            raise UsageError(message, "Leave --tag out, or give a new name.")
        if tagged_commit(self.repository, self.tag) not in (None, commit):
            message = f"The tag {self.tag} exists, and marks another commit."
            raise UsageError(message, "Leave --tag out, or give a new name.")
        return self.tag

    def publish(self, outcome: Outcome, candidate: Candidate, commit: str, subject: str) -> None:
        earlier = self._earlier_tag(commit)
        candidate.publish(commit, None if earlier else self.tag, tag_message(outcome, subject))
        outcome.figures.tag = self.tag = earlier or self.tag
        outcome.steps.append(Step("tag", f"{self.tag} at {commit[:12]}"))
        outcome.headline = f"Passed. Tagged {self.tag}."
        if earlier:
            outcome.headline = f"Passed. Nothing changed since {self.tag}, so no new tag was made."

    def _earlier_tag(self, commit: str) -> str | None:
        """A second tag on one commit starts no evaluation."""
        if tagged_commit(self.repository, self.tag):
            return self.tag
        tags = submission_tags(self.repository, self.prefix, f"--points-at={commit}")
        pushable = [tag for tag in tags if self.remote_tags.get(tag, commit) == commit]
        return pushable[-1] if pushable else None

    def deliver(self, outcome: Outcome) -> None:
        if self.remote:
            snapshot = take_snapshot(self.repository, tagged_commit(self.repository, self.tag))
            push_tag(outcome, self.repository, snapshot, self.tag, self.remote, self.prefix)
        else:
            outcome.next_command = self.repository.printed_rlsubmit("push", self.tag)
