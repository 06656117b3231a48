"""`python -m benchmarks [NAME...]`. The `large` group runs only when it is named."""

import compileall
import os
import sys
import tempfile
from pathlib import Path

import packager
from benchmarks import (
    archive,
    check,
    evaluation,
    large,
    lean,
    matches,
    proof,
    score,
    startup,
    strip,
    torch_strip,
    waiting,
    watching,
)
from tests.support import CACHE

GROUPS = {
    group.__name__.split(".")[1]: group
    for group in (
        startup,
        check,
        archive,
        strip,
        torch_strip,
        evaluation,
        waiting,
        watching,
        proof,
        lean,
        score,
        matches,
        large,
    )
}

for role in ("AUTHOR", "COMMITTER"):
    os.environ.update({f"GIT_{role}_NAME": "benchmark", f"GIT_{role}_EMAIL": "benchmark@example.com"})
os.environ["RLSUBMIT_CACHE"] = str(CACHE / "rlsubmit")
CACHE.mkdir(exist_ok=True)
compileall.compile_dir(packager.__path__[0], quiet=1)  # As installing it does.
print("| Figure | Measured | Baseline | Target | Met |\n|---|---|---|---|---|")
for name in sys.argv[1:] or [name for name in GROUPS if name != "large"]:
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        for *cells, met in GROUPS[name].measure(Path(scratch)):
            print("| " + " | ".join([*cells, "yes" if met else "**no**"]) + " |", flush=True)
