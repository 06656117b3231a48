"""Joins the parts under `templates/runtime` into the one file that entries carry."""

from __future__ import annotations

import hashlib
import re

from packager.text.templating import TEMPLATES

_PART_IMPORT = re.compile(r"^from \.(\w+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)

_IMPORT = re.compile(r"^(?:import \S+|from typing import (.*))\n", re.MULTILINE)


def runtime_source(part: str) -> str:
    """`rlsubmit_eval.py` for one trainer: that trainer's part, after the parts that it imports."""
    bodies: dict[str, str] = {}

    def gather(name: str) -> None:
        source = (TEMPLATES / "runtime" / f"{name}.py").read_text(encoding="utf-8")
        for needed in _PART_IMPORT.findall(source):
            if needed not in bodies:
                gather(needed)
        bodies[name] = _PART_IMPORT.sub("", source)

    gather("playing")  # Every entry can report episodes of its own.
    gather(part)
    matches = [match for body in bodies.values() for match in _IMPORT.finditer(body)]
    imports = sorted({match[0] for match in matches if not match[1]})
    typing = sorted({name for match in matches if match[1] for name in match[1].split(", ")})
    head = (TEMPLATES / "runtime" / "__init__.py").read_text(encoding="utf-8")
    sections = [f"{head}\n{''.join(imports)}from typing import {', '.join(typing)}"]
    for body in bodies.values():
        title, rest = _IMPORT.sub("", body).split("\n", 1)
        sections.append(f"# ---- {title.strip(chr(34))}\n\n{rest.strip()}")
    return _sealed("\n\n\n".join(sections) + "\n")


def is_untouched_runtime(content: bytes) -> bool:
    """Whether this is a runtime as some release wrote it, so that replacing it loses nothing."""
    text = content.decode(errors="replace").replace("\r\n", "\n")
    return text == _sealed(text.partition("\n")[2])


def _sealed(body: str) -> str:
    seal = hashlib.sha256(body.encode()).hexdigest()[:16]
    return f"# Written by rlsubmit. `rlsubmit pack` renews this file unless you have edited it. {seal}\n{body}"
