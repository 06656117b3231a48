"""What `init` can see that the entrant must still write herself."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from packager.rules.kits import CLASS_FILES
from packager.settings import Settings
from packager.system.paths import LOADER_FILE, read_if_present


def left_to_the_entrant(root: Path, settings: Settings) -> Iterator[str]:
    if settings.host.needs_aicrowd_json and Settings().host.challenge.encode() in (
        read_if_present(root / "aicrowd.json") or b""
    ):
        yield "Put your challenge's id into aicrowd.json."
    for folder in settings.evaluation.stand_ins:
        for path in sorted((root / folder).glob("[!_]*")):
            if (root / path.name).exists():
                yield f"Remove {path.name} from the root, where it would hide the real one. {folder}/ has a copy."
    if _uses_loader(root):
        return
    if settings.evaluation.command or any((root / name).is_file() for name in CLASS_FILES):
        yield "Have the kit's agent class take its actions from the policy: act = rlsubmit_eval.load_policy()"
    else:
        yield "Add to your script, before the agent is built: import rlsubmit_eval; rlsubmit_eval.install()"


def _uses_loader(root: Path) -> bool:
    scripts = (path for pattern in ("*.py", "*/*.py", "*/*/*.py") for path in root.glob(pattern))
    return any(
        path.name != LOADER_FILE and path.is_file() and b"rlsubmit_eval" in path.read_bytes() for path in scripts
    )
