"""`check` of an archive at Kaggle's limit, beside listing it."""

import random

from benchmarks.process import RLSUBMIT, compare, ratio
from packager.archives.writing import write_tar
from packager.text.sizes import MIB
from tests.support.archives import BOT
from tests.support.commands import write


def weights(size):
    """As float32 weights, they shrink by a tenth: one byte in four is an exponent."""
    chance, data = random.Random(0), bytearray()
    while len(data) < size:
        chunk = bytearray(chance.randbytes(MIB))
        chunk[3::4] = chunk[3::4].translate(bytes(0x3B + byte % 4 + (byte & 0x80) for byte in range(256)))
        data += chunk
    return bytes(data)


def measure(scratch):
    sources = {f"package/{number}.py": f"x = {number}\n" * 500 for number in range(500)}
    write(scratch, {"main.py": BOT, "model.bin": weights(106 * MIB), **sources})
    archive = scratch / "submission.tar.gz"
    write_tar({name: scratch / name for name in ("main.py", "model.bin", *sources)}, archive)
    ours, tar = compare([RLSUBMIT, "check", archive], ["tar", "-tzf", archive])
    yield (
        f"`check` of an archive of {archive.stat().st_size / MIB:.0f} MiB",
        f"{ours} ({ratio(ours.seconds, tar.seconds)})",
        f"`tar -tzf`: {tar.seconds:.2f} s",
        "2x, 100 MB",
        ours.seconds <= 2 * tar.seconds and ours.peak < 100e6,
    )
