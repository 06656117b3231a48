"""While rlsubmit tests the entry, it mounts a probe that watches the play. The evaluator has none."""

import importlib
import os
import sys

if "RLSUBMIT_PROBE" in os.environ:
    sys.path.append(os.environ["RLSUBMIT_PROBE"])
    importlib.import_module("_rlsubmit.probe.listening").attach(globals())
