"""The pre-push hook that checks submission tags."""

from __future__ import annotations

import sys
from pathlib import Path

from packager.repo.git import Repository
from packager.results.errors import UsageError
from packager.system.guard import Guard
from packager.text.quoting import quote
from packager.text.templating import render

_MARK = "# Written by `rlsubmit init --hook`: checks submission tags before they are pushed."
_SUFFIX = ".before-rlsubmit"


def hooks_folder(repository: Repository) -> Path:
    return Path(repository.with_hooks().text("rev-parse", "--path-format=absolute", "--git-path", "hooks"))


def install_hook(repository: Repository, tag_prefix: str) -> Path | None:
    """A hook that is already there is renamed, and still runs. Returns the hook's path if anything changed."""
    hook = hooks_folder(repository) / "pre-push"
    if not (hook.is_relative_to(repository.root) or hook.is_relative_to(repository.common_dir)):
        message = f"core.hooksPath names {hook.parent}, which other repositories may share."
        raise UsageError(message, "Call `rlsubmit check` from the pre-push hook there yourself.")
    # -I keeps a `packager` folder of the entry's own from being imported in our place.
    rlsubmit = f"{quote(sys.executable, windows=False)} -I -m packager"  # Git runs hooks in its own sh on any system.
    script = render("entry/pre-push", mark=_MARK, suffix=_SUFFIX, tag_prefix=tag_prefix, rlsubmit=rlsubmit).encode()
    present, guard = hook.read_bytes() if hook.exists() else None, Guard()
    if present == script:
        return None
    if present is not None and _MARK.encode() not in present:
        earlier = hook.with_name(hook.name + _SUFFIX)
        if earlier.exists() and earlier.read_bytes() != present:
            raise UsageError(f"Both {hook} and {earlier} exist.", "Merge the second into the first, and delete it.")
        hook.replace(earlier)
    elif present is not None and not guard.has_written(hook):
        message = f"{hook} was edited, or another rlsubmit wrote it, so it is left alone."
        raise UsageError(message, "Delete it, and run the command again.")
    guard.write(hook, script, executable=True)
    return hook
