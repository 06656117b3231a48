"""Would the push publish a key or a token? Only forms that are unmistakable are reported."""

from __future__ import annotations

import re
from collections.abc import Iterator

from packager.results.findings import Finding, NotChecked
from packager.rules.submission import Results, Submission
from packager.text.phrases import count
from packager.text.sizes import KIB, MIB

_MAX_FILE_BYTES = 256 * KIB
_MAX_TOTAL_BYTES = 16 * MIB
_MAX_FILES = 2000

# Each starts with a literal, which the regular expression engine finds fast.
_SECRETS = {
    "a private key": rb"-----BEGIN (?:[A-Z]+ )?PRIVATE KEY-----(?:\s|\\n)+[A-Za-z0-9+/:, -]{20}",
    "an AWS access key": rb"AKIA(?![A-Z0-9]*EXAMPLE)[A-Z2-7]{16}\b",
    "a GitHub token": rb"g(?:h[opsur]_[A-Za-z0-9]{36}\b|ithub_pat_\w{80})",
    "a GitLab token": rb"glpat-[\w-]{20}",
    "a Hugging Face token": rb"hf_[A-Za-z]{34}\b",
    "a Slack token": rb"xox[abp]-\d{8,}-[\w-]{20}",
    "a Weights & Biases key": rb"WANDB_API_KEY\W{1,8}[0-9a-f]{40}\b",
    "an AIcrowd key": rb"AICROWD_API_KEY\W{1,8}[0-9a-f]{32}\b",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _SECRETS.items()}
_LIKELY = (
    ".env",
    ".pem",
    ".key",
    "id_rsa",
    "id_dsa",
    "id_ed25519",
    "id_ecdsa",
    "secret",
    "credential",
    "token",
    "rc\0",
)


def secrets(submission: Submission) -> Results:
    snapshot = submission.snapshot
    small = [p for p, e in snapshot.entries.items() if 20 <= e.size <= _MAX_FILE_BYTES and p not in snapshot.pointers]
    likely = set(snapshot.containing(*_LIKELY, any_case=True))
    small.sort(key=lambda path: -1 if path in likely else path.count("/"))
    chosen, total = [], 0
    for path in small[:_MAX_FILES]:
        total += snapshot.entries[path].size
        if total <= _MAX_TOTAL_BYTES:
            chosen.append(path)
    if len(chosen) < len(small):
        why = f"only {count(len(chosen), 'file')} were searched, the likeliest and the nearest to the root"
        yield NotChecked(f"secret-committed in {count(len(small) - len(chosen), 'file')}", why)
    for path, data in snapshot.contents(chosen):
        for kind, line in find_secrets(data):
            fix = "Revoke it. Then remove it from the file, and from every commit that is not pushed yet."
            yield Finding("secret-committed", path, f"It holds {kind}.", fix, line=line)


def find_secrets(data: bytes) -> Iterator[tuple[str, int]]:
    """Each kind of secret in a file, with its first line."""
    for kind, pattern in _PATTERNS.items():
        if match := pattern.search(data):
            yield kind, data.count(b"\n", 0, match.start()) + 1
