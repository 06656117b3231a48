"""Switches a candidate between its full image and a lean one."""

from __future__ import annotations

import functools
from pathlib import Path

from packager.images.packages import FULL_DOCKERFILE, LEAN_FILE, is_lean
from packager.images.recipe import recipe_for
from packager.lean.export import Needs
from packager.lean.image import LEAN_NOTICE, lean_files
from packager.repo.candidate import Candidate
from packager.repo.git import Repository
from packager.results.errors import UsageError
from packager.settings import SETTINGS_FILE, Settings, stored_values, with_values
from packager.system.guard import Guard
from packager.system.paths import read_if_present
from packager.text.seal import is_untouched


def claim_image_files(guard: Guard, repository: Repository, *, lean: bool) -> None:
    """Claims the files that packing will replace or delete, before any work is done."""
    root = repository.root

    def is_generated(path: Path) -> bool:
        content = path.read_bytes()
        if content.startswith(LEAN_NOTICE.encode()):
            return is_untouched(LEAN_NOTICE, content)
        # A lean entry from before files were sealed. Git keeps what is replaced.
        is_committed = repository.maybe("ls-files", "--error-unmatch", "--", path.name)
        return bool(
            is_lean(root) and is_committed and repository.maybe("diff", "--quiet", "HEAD", "--", path.name) == ""
        )

    def is_a_copy(path: Path) -> bool:
        return path.read_bytes() == read_if_present(root / "Dockerfile")

    if lean or is_lean(root):
        guard.claim(root / LEAN_FILE, is_generated, "Move it away")
    if lean and not is_lean(root):
        guard.claim(
            root / FULL_DOCKERFILE, is_a_copy, "A lean entry keeps its full image under that name. Rename yours"
        )
    if is_lean(root) and not lean:
        guard.claim(root / "Dockerfile", is_generated, f"Move your edits to {FULL_DOCKERFILE} and undo them here")


def make_full(candidate: Candidate) -> None:
    root = candidate.repository.root
    if is_lean(root):
        dockerfile = read_if_present(root / FULL_DOCKERFILE)
        if dockerfile is None:
            fix = "Restore it from git. Or delete the Dockerfile, and run rlsubmit init again."
            raise UsageError(f"{FULL_DOCKERFILE}, which has the image with the framework, is gone.", fix)
        candidate.replace("Dockerfile", dockerfile)
        candidate.delete(FULL_DOCKERFILE)
        candidate.delete(LEAN_FILE)
    _record(candidate, lean=False)


def make_lean(candidate: Candidate, needs: Needs, settings: Settings) -> None:
    """A lean Dockerfile that is there already may have the entrant's edits, and stays."""
    root = candidate.repository.root
    files = lean_files(root, needs.python, needs.pins, settings)
    candidate.replace(LEAN_FILE, files[LEAN_FILE])
    if not is_lean(root):
        full = read_if_present(root / "Dockerfile") or recipe_for(root, settings).dockerfile.encode()
        candidate.replace(FULL_DOCKERFILE, full)  # First, so that a kill between the two loses nothing.
        candidate.replace("Dockerfile", files["Dockerfile"])
    _record(candidate, lean=True)


def _record(candidate: Candidate, *, lean: bool) -> None:
    """A flag decides for later packs too."""
    if stored_values(read_if_present(candidate.repository.root / SETTINGS_FILE)).get("submission.lean", False) != lean:
        candidate.edit(SETTINGS_FILE, functools.partial(with_values, values={"submission.lean": lean}))
