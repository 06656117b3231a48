"""The files under `templates/`."""

from __future__ import annotations

import functools
import json
from pathlib import Path

import jinja2

from packager.text.quoting import quote

# The wheel holds the templates inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parents[1]
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A JSON string is also a string in Python, in TOML and in a Dockerfile's exec form.
    environment.filters.update(literal=functools.partial(json.dumps, ensure_ascii=False), shell=quote)
    return environment


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)
