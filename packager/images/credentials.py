"""Registry credentials, for the registries that a build names and no others.

The Python SDK asks every credential helper before every build, and fails if any is missing or has expired.
"""

from __future__ import annotations

import contextlib
import re
import warnings
from typing import Any

from docker import auth


def credentials_for(image: str) -> dict[str, Any]:
    """Empty where there are none, or the helper fails. The pull then says so itself, if it needed them."""
    # Helpers are other people's programs, and the SDK passes their failures on.
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        registry, _ = auth.resolve_repository_name(image)
        return dict(auth.load_config().resolve_authconfig(registry) or {})
    return {}


def registry_header(dockerfile: str) -> dict[str, bytes]:
    found = {}
    for image in re.findall(r"(?im)(?:^\s*FROM\s+(?:--\S+\s+)*|--from=)(\S+)", dockerfile):
        if credentials := credentials_for(image):
            registry, _ = auth.resolve_repository_name(image)
            found[auth.INDEX_URL if registry == auth.INDEX_NAME else registry] = credentials
    return {"X-Registry-Config": auth.encode_header(found)} if found else {}
