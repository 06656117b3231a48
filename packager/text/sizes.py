"""Byte counts, as people write and read them."""

from __future__ import annotations

import re
from decimal import Decimal

KIB, MIB, GIB = 2**10, 2**20, 2**30
MB, GB = 10**6, 10**9

_SIZE = re.compile(r"(\d[\d_]{0,24}(?:\.\d{1,12})?|\.\d{1,12})\s*(?:([kmgt])(i?)b?|b|bytes?)?", re.IGNORECASE)


def parse_size(text: str) -> int:
    """Read `10GB`, `10 gb`, `10g` (all 10^9 times ten) or `9.5GiB`."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 10GB, 500MB or 9.5GiB")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(Decimal(number.replace("_", "")) * (1024 if binary else 1000) ** power)


def format_size(size: float) -> str:
    if size < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if size < 999.5:
            return f"{size:.3g} {unit}"
    return f"{size / 1000:,.1f} TB"
