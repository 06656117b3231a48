"""What `pack --lean` commits: one ONNX file, which is read like any other."""

from __future__ import annotations

import functools
from dataclasses import replace

from packager.checkpoint.manifest import find_packed
from packager.text.templating import LOADER_PARTS
from packager.trainers import weights

EXPORT_FILE = "policy.onnx"

FORMAT = replace(
    weights.FORMAT,
    name="lean",
    title="an export of rlsubmit's",
    find=functools.partial(find_packed, "lean"),
    singly=None,
    is_general=False,
)

TRAINER = replace(
    weights.TRAINER,
    name="lean",
    title="A lean entry",
    formats=(FORMAT,),
    marks=(),
    loader=LOADER_PARTS / "lean.py",
    formats_with_policy=(FORMAT.name,),
    needs_policy=False,
)
