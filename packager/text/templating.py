"""The files under `templates/`."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING

from packager.text.quoting import quote

if TYPE_CHECKING:
    import jinja2

# The wheel holds the templates inside the package, and a checkout beside it.
PACKAGE = Path(__file__).parents[1]
TEMPLATES = PACKAGE / "templates" if (PACKAGE / "templates").is_dir() else PACKAGE.parent / "templates"
LOADER_PARTS = TEMPLATES / "loader"
PROBE_MODULES = TEMPLATES / "probe"
PINS = TEMPLATES / "pins"


@functools.cache
def _environment() -> jinja2.Environment:
    import jinja2  # `check` needs the paths above, and should not pay for this.

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A JSON string is also a string in Python, in TOML and in a Dockerfile's exec form.
    environment.filters.update(
        literal=functools.partial(json.dumps, ensure_ascii=False), shell=functools.partial(quote, windows=False)
    )
    return environment


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)
