"""Judges the globals that loading a pickle would import and call."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator

from packager.checkpoint.codecs.pickle_reader import Global
from packager.results.findings import Finding
from packager.text.phrases import listing

_KNOWN = re.compile(
    r"""numpy\.(?:ndarray|dtype|bool_?|u?int\d+|float\d+)
      | numpy\._?core\.(?:multiarray\.(?:_reconstruct|scalar)|numeric\._frombuffer)
      | numpy\.random\.(?:_pickle\.__\w+_ctor|\w+\.(?:MT19937|PCG64|SeedSequence|__pyx_unpickle_SeedSequence))
      | jax\._src\.(?:array\._reconstruct_array|device_array\.reconstruct_device_array)
      | ml_dtypes\.bfloat16
      | flax\.core\.frozen_dict\.FrozenDict
      | optax(?:\.\w+)+State
      | collections\.(?:OrderedDict|defaultdict|deque|Counter)
      | datetime\.(?:date|datetime|timedelta) | random\.Random | array\.(?:array|_array_reconstructor)
      | argparse\.Namespace | types\.SimpleNamespace | pathlib\.\w*Path
      | copy_?reg\._reconstructor | _codecs\.encode
      | (?:builtins|__builtin__)\.(?:set|frozenset|list|dict|tuple|int|float|complex|bool|bytes|bytearray)
      | (?:builtins|__builtin__)\.(?:slice|range|object)
      | torch\._utils\._rebuild_\w+ | torch\._tensor\._rebuild_from_type_v2 | torch\.serialization\._get_layout
      | torch\.(?:storage\.)?\w*Storage | torch\.(?:Size|Tensor|device|bool|b?float\w*|u?int\d+|complex\d+|q\w*int\d+)
      | torch\.(?:per_tensor_affine|per_channel_affine|nn\.parameter\.Parameter|torch_version\.TorchVersion)
      | torch\.(?:optim|nn\.modules)\.\w+\.[A-Z]\w*
      | rl_coach\.memories\.non_episodic\.differentiable_neural_dictionary\.(?:QDND|AnnoyDictionary)""",
    re.VERBOSE,
)
# A name in these that is not known above is no entrant's own class, and many of them can run any code.
_LIBRARIES = sys.stdlib_module_names | {"__builtin__", "numpy", "jax", "tensorflow", "torch", "pandas", "pip"}
_LIBRARIES |= {"dill", "cloudpickle", "joblib", "setuptools", "requests"}


def judge_globals(names: Iterable[Global], path: str) -> Iterator[Finding]:
    own: list[Global] = []
    dangerous: list[Global] = []
    for name in sorted(names, key=str):
        # From protocol 4, the name `os.system` reaches through any module that imports os.
        reached = {name.module.split(".")[0], *name.name.split(".")[:-1]} - {"__main__"}
        if "." in name.name and (reached & _LIBRARIES or "__" in name.name or name.name[0].islower()):
            dangerous.append(name)
        elif not _KNOWN.fullmatch(str(name)):
            (dangerous if reached & _LIBRARIES else own).append(name)
    if dangerous:
        message = f"Loading it would call {listing(dangerous)}, which no checkpoint needs."
        yield Finding("unsafe-pickle", path, message, "Do not load it. Take the checkpoint from a source you trust.")
    if own:
        message = f"Loading it imports and runs {listing(own)}."
        fix = "If that is your own class, commit its module. Otherwise do not load the file."
        yield Finding("unsafe-pickle", path, message, fix, "warning")
