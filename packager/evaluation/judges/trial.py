"""What the judges look at: a run's recording, beside what the commit leads one to expect."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from packager.checkpoint.model import Score
from packager.evaluation.expectation import Expected
from packager.evaluation.judges.diagnosis import Cause, diagnose, uncommitted_in_code
from packager.evaluation.recording import Recording
from packager.repo.snapshot import Snapshot
from packager.results.findings import Finding


@dataclass(frozen=True)
class Trial:
    recording: Recording
    expected: list[Expected]
    snapshot: Snapshot
    tree: Path

    @property
    def unproven(self) -> list[Expected]:
        return [one for one in self.expected if not any(map(one.is_met_by, self.recording.restored))]

    @property
    def restored(self) -> bool:
        return bool(self.expected) and not self.unproven and not self.recording.failures

    @property
    def trained(self) -> Score | None:
        return self.expected[0].scores.get(self.expected[0].iteration) if self.expected else None

    @property
    def shell(self) -> str:
        """By the commit's id, since no branch has a candidate that failed."""
        return self.snapshot.repository.printed_rlsubmit("run", "--shell", str(self.snapshot.commit)[:12])

    def explained(self, finding: Finding, text: str, *, silent: bool = False) -> Finding:
        where = (self.snapshot, self.tree, self.recording.settings.home)
        cause: Cause | None = diagnose(text, *where) or (uncommitted_in_code(*where) if silent else None)
        if cause is None:
            return finding
        return replace(
            finding, message=f"{finding.message}\n{cause.message}", fix=cause.fix, path=cause.path or finding.path
        )
