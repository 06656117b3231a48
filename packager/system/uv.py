"""Asks uv about packages. Like pip in a build, it reads none of this machine's settings."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

UV = (sys.executable, "-I", "-m", "uv", "pip")


def run_uv(
    arguments: Sequence[str], wanted: Iterable[str], present: Iterable[str] = (), seconds: float | None = None
) -> subprocess.CompletedProcess[str]:
    """The arguments end where the file of `wanted` requirements goes. It looks at no package that is `present`."""
    command = [*UV, *arguments, "wanted.txt", "--overrides=present.txt", f"--python={sys.executable}"]
    command += ["--quiet", "--no-config", "--color=never"]
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as folder:
        Path(folder, "wanted.txt").write_text("\n".join(wanted), "utf-8")
        Path(folder, "present.txt").write_text("".join(f"{name} ; sys_platform == 'none'\n" for name in present))
        variables = {**os.environ, "UV_HTTP_RETRIES": "1"} if seconds else None
        return subprocess.run(
            command, capture_output=True, cwd=folder, env=variables, errors="replace", timeout=seconds, check=False
        )
