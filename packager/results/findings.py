"""What a command found wrong, and the names of the rules."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]

# Every rule, with the line that describes it in reports. docs/rules.md has the causes and remedies.
RULES = {
    "checkpoint-missing": "There is no checkpoint",
    "checkpoint-incomplete": "A file that the restore needs is absent",
    "checkpoint-corrupt": "A checkpoint file is damaged",
    "checkpoint-unsupported": "The checkpoint is of a kind that rlsubmit cannot read",
    "checkpoint-misplaced": "The checkpoint is not where the entry looks for it",
    "stale-checkpoint": "A checkpoint that evaluation does not need is committed",
    "replay-committed": "Replay is committed",
    "training-leftovers": "Training logs or graphs are committed",
    "replay-not-overridden": "Nothing stops the trainer from asking for the replay",
    "weights-not-finite": "The weights hold NaN or infinity",
    "weights-unchanged": "The weights show no learning",
    "unsafe-pickle": "Loading a pickle would run code that a checkpoint does not need",
    "not-in-lfs": "Weights or a large file are outside Git LFS",
    "pointer-without-rule": "A clone gets an LFS pointer in place of the file",
    "pointer-invalid": "An LFS pointer cannot be read",
    "lfs-object-missing": "An LFS pointer has no object",
    "lfs-object-corrupt": "An LFS object differs from its pointer",
    "lfs-object-not-pushed": "The remote lacks an LFS object",
    "lfs-redirected": ".lfsconfig changes what a clone downloads",
    "file-too-large": "A file is over the host's limit",
    "over-4gib": "A file is 4 GiB or larger",
    "submission-too-large": "The submission is over its size limit",
    "large-blob-in-history": "An earlier commit holds a file that the host rejects",
    "image-too-large": "The image is over its size limit",
    "entrypoint-missing": "The entry point is absent",
    "entrypoint-not-executable": "The entry point cannot be executed",
    "entrypoint-crlf": "The entry point has Windows line ends or a byte order mark",
    "manifest-invalid": "aicrowd.json, a build file or the checkpoint's manifest cannot be used",
    "debug-enabled": "aicrowd.json asks for a debug run",
    "tag-name": "The tag's name starts no evaluation",
    "symlink-escapes": "A symbolic link leaves the repository",
    "submodule": "A submodule is empty in the evaluator's clone",
    "case-collision": "Paths differ only in case",
    "secret-committed": "A key or token is committed",
    "private-file-needed": "The entry may need a private file, which only --include lets in",
    "build-failed": "The image does not build",
    "out-of-memory": "The agent needs more memory than the cap",
    "low-memory-headroom": "The agent comes close to the memory cap",
    "timed-out": "The agent did not finish in time",
    "agent-crashed": "The entry point failed",
    "agent-not-restored": "Nothing shows that the trained weights were restored",
    "no-episodes": "The restored agent played no episode",
    "policy-not-used": "The actions do not come from the restored policy",
    "environment-failed": "The environment's command failed",
    "weights-mismatch": "The live agent's weights are not the checkpoint's",
    "spec-mismatch": "The environment's shapes are not those of training",
    "version-drift": "The image has other library versions than training had",
    "low-return": "The agent scores far less than in training",
    "no-better-than-random": "Nothing shows that the agent was trained",
    "file-unused": "A packed file is never read, or changes nothing",
    "state-not-reset": "An episode's play depends on the one before",
    "configuration-differs": "The entry's configuration disagrees with the copy that the run saved",
    "mostly-noise": "A large share of the actions is drawn uniformly at random",
    "action-outside-space": "The environment gets actions that its space does not hold",
    "better-iteration": "An earlier iteration scored far more",
    "behaviour-differs": "The entry chooses otherwise than the trained agent does",
    "environment-differs": "The entry's environment answers otherwise than training's does",
    "few-episodes": "Fewer episodes were finished than were asked for",
    "exception-swallowed": "The policy raised an exception, and the entry played on",
    "memory-grows": "Memory grows with each episode",
    "slow-action": "An action takes longer than the evaluator allows",
    "variable-needed": "The entry needs a variable that only rlsubmit sets",
    "unpinned-packages": "The evaluator's build may get other versions of packages",
    "buildkit-needed": "The Dockerfile uses what the evaluator's builder does not know",
    "normaliser-missing": "The agent lacks the statistics that its observations were normalised with",
    "training-mode": "Dropout or batch norm acts as in training",
    "training-on-import": "A module that the policy imports trains or saves when it is imported",
    "export-differs": "The exported policy is not the same as the original",
    "shrink-differs": "The shrunk policy plays worse than the original",
    "export-unsupported": "The policy or the entry cannot do without its framework",
    "archive-invalid": "The platform cannot unpack the archive, or its loader would not start the agent in it",
    "invalid-action": "The game refuses an action",
    "wrong-challenge": "The entry is not for the organiser's challenge",
    "no-policy": "The entry has no load_policy() for the referee to call",
    "entry-unreadable": "The entry cannot be fetched or opened",
    "machine-failed": "No machine could play the entry, through no fault of its own",
    "stale-copy": "A file has changed both in the entry and where it was copied from",
    "dependency-conflict": "The lists of packages cannot all be satisfied",
    "list-unread": "The Dockerfile does not install what a list of packages names",
    "stand-in-shadows": "A stand-in would hide the real environment from the evaluator",
    "user-missing": "The image lacks the user that the evaluator runs it as",
}

# A pass means that none of these happened, so no setting can switch them off.
FIXED_RULES = frozenset(
    {
        "build-failed",
        "out-of-memory",
        "timed-out",
        "agent-crashed",
        "agent-not-restored",
        "no-episodes",
        "environment-failed",
        "weights-mismatch",
        "spec-mismatch",
        "invalid-action",
        "wrong-challenge",
        "no-policy",
        "entry-unreadable",
        "machine-failed",
        "export-differs",
        "export-unsupported",
    }
)


@dataclass(frozen=True)
class Finding:
    rule: str
    path: str | None
    message: str
    fix: str
    severity: Severity = "error"
    line: int | None = None
    mendable: bool = False
    """Whether `rlsubmit fix` mends it."""


@dataclass(frozen=True)
class NotChecked:
    """A check that could not run. It is never counted as passed."""

    what: str
    why: str


def passes(findings: Iterable[Finding], *, strict: bool = False) -> bool:
    return not any(strict or finding.severity == "error" for finding in findings)
