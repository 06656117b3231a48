import hashlib
import random
from pathlib import Path

from benchmarks.process import RLSUBMIT, compare, ratio
from packager.repo.lfs_store import Store
from packager.repo.pointer import Pointer
from tests.support import tiny
from tests.support.commands import commit, git, passing


def make_repository(folder, files, pointers):
    """A sound entry, then a commit of source files of 50 to 2,000 bytes and of pointers with their objects."""
    entry = tiny.make_entry(folder / "entry", tiny.make_run(folder / "run"))
    passing("strip", folder / "run", entry / "checkpoints")
    commit(entry, {"data/.gitattributes": "*.bin filter=lfs -text\n"})
    generator, store = random.Random(0), Store(entry / ".git" / "lfs" / "objects")
    branch = git(entry, "symbolic-ref", "HEAD")
    script = [f"commit {branch}\ncommitter benchmark <> 0 +0000\ndata 0\nfrom {branch}^0\n"]
    for number in range(files + pointers):
        path = f"src/{number // 100}/{number}.py"
        text = f"# {number}\n" + "".join(f"x = {generator.random():.5f}\n" for _ in range(generator.randint(4, 165)))
        if number >= files:
            pointer = Pointer(hashlib.sha256(text.encode()).hexdigest(), len(text))
            Path(store.path(pointer)).parent.mkdir(parents=True, exist_ok=True)
            Path(store.path(pointer)).write_text(text)
            path, text = f"data/{number}.bin", pointer.serialize().decode()
        script.append(f"M 644 inline {path}\ndata {len(text)}\n{text}\n")
    git(entry, "fast-import", "--quiet", input="".join(script))
    git(entry, "read-tree", "HEAD")
    return entry


def measure(scratch):
    for files, pointers, target in ((10_000, 200, 1), (100_000, 2000, 0.15)):
        entry = make_repository(scratch / str(files), files, pointers)
        ours, fsck = compare([RLSUBMIT, "check"], ["git", "lfs", "fsck", "--pointers", "HEAD"], cwd=entry)
        yield (
            f"`check`, {files:,} files and {pointers:,} pointers",
            f"{ours} ({ratio(ours.seconds, fsck.seconds)})",
            f"`git lfs fsck --pointers`: {fsck.seconds:.2f} s",
            f"{target}x, 200 MB",
            ours.seconds <= target * fsck.seconds and ours.peak < 200e6,
        )
