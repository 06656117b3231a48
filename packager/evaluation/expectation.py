"""What the live agent is held to: taken from the commit's files by us, never from the agent's word."""

from __future__ import annotations

from dataclasses import dataclass

from packager.checkpoint.folder import Unavailable
from packager.checkpoint.model import Contents, Score
from packager.checkpoint.verify import verify
from packager.rules.submission import Submission


@dataclass(frozen=True)
class Expected:
    path: str
    format: str
    iteration: int
    contents: Contents
    scores: dict[int, Score]

    def is_met_by(self, digests: frozenset[str]) -> bool:
        known = {tensor.sha256 for tensor in self.contents.tensors if tensor.role == "policy"}
        return known <= digests and not digests.isdisjoint(tensor.sha256 for tensor in self.contents.policy)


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
        expected.append(Expected(found.folder.where(""), found.format.name, iteration.number, contents, dict(scores)))
    return expected
