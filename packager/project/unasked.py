"""What is never carried unless the entrant asks for it: large files and secrets."""

from __future__ import annotations

import re
from pathlib import Path

from packager.rules.secrets import find_secrets
from packager.text.sizes import MIB, format_size

MAX_FILE_BYTES = 5 * MIB
"""Starter kits put anything larger in LFS."""
MAX_TOTAL_BYTES = 25 * MIB
_SECRET_NAME = re.compile(
    r"""\.env(?:\..*)? | .*\.(?:env|pem|key|p12|pfx) | id_(?:rsa|dsa|ecdsa|ed25519) | [._]netrc
      | \.pypirc | kaggle\.json
      | (?:.*[._-])?(?:secrets?|credentials?|token|passwords?|api[_-]?keys?)(?:\.(?!py$)\w+)?""",
    re.VERBOSE | re.IGNORECASE,
)


def why_not_carried(path: Path, carried_bytes: int) -> str | None:
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        return f"it has {format_size(size)}"
    if carried_bytes + size > MAX_TOTAL_BYTES:
        return f"{format_size(carried_bytes)} are carried already"
    if _SECRET_NAME.fullmatch(path.name):
        return "it is named like a secret"
    return next((f"it holds {kind}" for kind, _ in find_secrets(path.read_bytes())), None)
