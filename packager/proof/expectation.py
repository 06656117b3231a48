"""What the live agent is held to: taken from the commit's files by us, never from the agent's word."""

from __future__ import annotations

from dataclasses import dataclass

from packager.checkpoint.model import Contents, Score
from packager.checkpoint.verify import verify
from packager.results.errors import Unavailable
from packager.rules.submission import Committed, Submission


@dataclass(frozen=True)
class Expected:
    checkpoint: Committed
    contents: Contents
    scores: dict[int, Score]

    @property
    def path(self) -> str:
        return self.checkpoint.folder.where("")

    @property
    def trained(self) -> Score | None:
        return self.scores.get(self.checkpoint.chosen.number)

    def is_met_by(self, digests: frozenset[str]) -> bool:
        """Whether live tensors with these digests are this checkpoint's policy."""
        known = {tensor.sha256 for tensor in self.contents.tensors if tensor.role == "policy"}
        return known <= digests and not digests.isdisjoint(tensor.sha256 for tensor in self.contents.policy)

    def is_among(self, file_digests: set[str]) -> bool:
        manifest = self.checkpoint.manifest
        return manifest is not None and {file.sha256 for file in manifest.files.values()} <= file_digests


def expectations(submission: Submission) -> list[Expected]:
    expected = []
    for found in submission.needed:
        iteration = found.chosen
        try:
            readable = not iteration.missing or iteration.rescuable
            contents = verify(found.folder, found.format, iteration) if readable else Contents(())
        except Unavailable:
            contents = Contents(())
        scores = found.manifest.scores if found.manifest else found.format.scores(found.folder, found.iterations)
        expected.append(Expected(found, contents, dict(scores) if found.format.scores_are_returns else {}))
    return expected
