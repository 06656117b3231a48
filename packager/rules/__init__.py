"""Plain functions from a commit's snapshot to findings. A new rule is a function and a line in the table."""

from __future__ import annotations

from packager.results.findings import Finding, NotChecked
from packager.rules import checkpoint, documents, entrypoint, kits, layout, lfs, override, secrets, size
from packager.rules.submission import Submission

CHECKS = (
    checkpoint.presence,
    checkpoint.integrity,
    checkpoint.unneeded_files,
    override.replay_override,
    lfs.outside_lfs,
    lfs.pointers,
    lfs.objects,
    lfs.pushed_objects,
    lfs.redirection,
    size.files,
    size.history,
    size.binaries,
    size.repository_size,
    entrypoint.entrypoint,
    kits.stand_ins,
    documents.aicrowd_json,
    documents.challenge,
    documents.build_files,
    layout.tag_name,
    layout.links,
    layout.case_collisions,
    secrets.secrets,
)


def judge(submission: Submission) -> list[Finding | NotChecked]:
    return [result for check in CHECKS for result in check(submission)]
