"""The packages that an interpreter has. The training interpreter runs this file by itself."""

import json
import sys
from typing import Any, Dict, Iterator


def _each_distribution() -> Iterator[Dict[str, Any]]:
    try:
        from importlib import metadata
    except ImportError:
        import pkg_resources

        for old in pkg_resources.working_set:
            modules = list(old.get_metadata_lines("top_level.txt")) if old.has_metadata("top_level.txt") else []
            requires = [str(requirement) for requirement in old.requires()]
            yield {"name": old.project_name, "version": old.version, "requires": requires, "modules": modules}
        return
    for found in metadata.distributions():
        tops = {file.parts[0].partition(".")[0] for file in found.files or () if file.suffix in (".py", ".so", ".pyd")}
        yield {
            "name": found.metadata["Name"] or "",
            "version": found.version,
            "requires": found.requires or [],
            "modules": sorted(tops),
            "is_pure": "-none-any" in (found.read_text("WHEEL") or ""),
            "from_source": bool(found.read_text("direct_url.json")),
        }


def installed_packages() -> Dict[str, Any]:
    return {"python": ".".join(map(str, sys.version_info[:3])), "packages": list(_each_distribution())}


if __name__ == "__main__":
    print(json.dumps(installed_packages()))
