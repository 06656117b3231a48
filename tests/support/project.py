"""An entrant's folder, with the tiny run, an environment and policies of her own, and an entry made from it."""

import contextlib
import importlib.metadata
import sys

from tests.support import TRAINERS, tiny
from tests.support.commands import passing, write

REQUIREMENTS = "".join(
    f"{name}=={importlib.metadata.version(name)}\n" for name in ("numpy", "gymnasium", "gym", "dm-env")
)
SOURCES = {name: (TRAINERS / name).read_text() for name in ("game.py", "own_policy.py", "tiny_agent.py")}


def make_project(folder, policy=None, environment="game:make", *, reference=False):
    """Returns the entry. Without a policy, its script is left to the caller."""
    tiny.make_run(folder / "run")
    write(folder, SOURCES)
    entry = folder / "entry"
    write(
        entry,
        {"Dockerfile": tiny.image()["Dockerfile"], "requirements.txt": REQUIREMENTS, "requirements-no-deps.txt": ""},
    )
    flags = ["--python", sys.executable] if reference else []
    if policy:
        flags += ["--policy", f"own_policy:{policy}", "--environment", environment]
    else:
        write(entry, {"run.py": ""})
    with contextlib.chdir(folder):
        passing("init", "run", "-C", "entry", "--challenge", "tiny", *flags)
    write(entry, SOURCES)
    # The training interpreter's other packages are not in this image, and do not matter to it.
    settings = (entry / "rlsubmit.toml").read_text()
    write(entry, {"rlsubmit.toml": settings + '\n[rules]\nversion-drift = "off"\n'})
    return entry
