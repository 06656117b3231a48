"""Judges the globals that loading a pickle would import and call.

A name of Python's or of a framework's must be known to be harmless. Any other is dangerous if picklescan's list says
so, and is otherwise taken for a class of the entrant's own.
"""

from __future__ import annotations

import _compat_pickle
import io
import pickle
import re
import sys
from collections.abc import Iterable, Iterator

from packager.checkpoint.codecs.pickle_reader import Global
from packager.results.findings import Finding
from packager.text.phrases import listing

_ACTIVATIONS = r"(?:leaky_)?relu6?_?|[cgs]?elu|silu|swish|mish|tanh|sigmoid|(?:log_)?soft(?:max|plus|sign)|hard\w+"
_KNOWN = re.compile(
    rf"""numpy\.(?:ndarray|dtype|bool_?|u?int\d+|float\d+|tanh|exp|dtypes\.\w+DType)
      | numpy\._?core\.(?:multiarray\.(?:_reconstruct|scalar)|numeric\._frombuffer|_multiarray_umath\.tanh)
      | numpy\.random\.(?:_pickle\.__\w+_ctor|__\w+_ctor|\w+\.(?:MT19937|PCG64|SeedSequence|RandomState|Generator))
      | numpy\.random\.\w+\.__pyx_unpickle_SeedSequence
      | jax\._src\.(?:array\._reconstruct_array|device_array\.reconstruct_device_array)
      | jax\.(?:_src\.nn\.functions|nn)\.(?:{_ACTIVATIONS})
      | ml_dtypes\.bfloat16
      | flax\.core\.frozen_dict\.FrozenDict
      | optax(?:\.\w+)+State
      | omegaconf\.(?:base|dictconfig|listconfig|nodes)\.[A-Z]\w+
      | collections\.(?:OrderedDict|defaultdict|deque|Counter)
      | datetime\.(?:date|datetime|time|timedelta|timezone) | time\.struct_time
      | uuid\.(?:UUID|SafeUUID) | decimal\.Decimal | fractions\.Fraction
      | random\.Random | array\.(?:array|_array_reconstructor)
      | argparse\.Namespace | types\.SimpleNamespace | pathlib\.(?:_local\.)?\w*Path
      | typing\.(?:Any|Dict|List|Tuple|Union|Optional)
      | copyreg\._reconstructor | _codecs\.encode
      | builtins\.(?:set|frozenset|list|dict|tuple|int|float|complex|bool|str|bytes|bytearray|slice|range|object)
      | torch\._utils\._rebuild_\w+ | torch\._tensor\._rebuild_from_type_v2 | torch\.serialization\._get_layout
      | torch\.(?:storage\.)?\w*Storage | torch\.(?:Size|Tensor|device|bool|b?float\w*|u?int\d+|complex\d+|q\w*int\d+)
      | torch\.(?:per_tensor_affine|per_channel_affine|nn\.parameter\.(?:Parameter|Buffer)|torch_version\.TorchVersion)
      | torch\.(?:optim|nn\.modules|distributions)\.\w+\.[A-Z]\w*
      | torch\.nn\.backends\.thnn\._get_thnn_function_backend
      | torch\.nn\.parallel\.data_parallel\.DataParallel | torch\.nn\.init\.[a-z_]+_
      | torch\.(?:nn\.functional|_C\._nn|_C\._VariableFunctionsClass)\.(?:{_ACTIVATIONS})
      | rl_coach\.memories\.non_episodic\.differentiable_neural_dictionary\.(?:QDND|AnnoyDictionary)""",
    re.VERBOSE,
)
# A name in these that is not known above is no entrant's own class, and many of them can run any code.
_LIBRARIES = sys.stdlib_module_names | {"numpy", "jax", "tensorflow", "torch", "pandas", "pip"}
_LIBRARIES |= {"dill", "cloudpickle", "joblib", "setuptools", "requests"}


def judge_globals(names: Iterable[Global], path: str) -> Iterator[Finding]:
    own: list[Global] = []
    dangerous: list[Global] = []
    for name in sorted(set(map(_as_in_python_3, names)), key=str):
        # From protocol 4, the name `os.system` reaches through any module that imports os.
        reached = {name.module.split(".")[0], *name.name.split(".")[:-1]} - {"__main__"}
        if "." in name.name and (reached & _LIBRARIES or "__" in name.name or name.name[0].islower()):
            dangerous.append(name)
        elif not _KNOWN.fullmatch(str(name)):
            (dangerous if reached & _LIBRARIES or _is_on_picklescans_list(name) else own).append(name)
    if dangerous:
        message = f"Loading it would call {listing(dangerous)}, which no checkpoint needs."
        yield Finding("unsafe-pickle", path, message, "Do not load it. Take the checkpoint from a source you trust.")
    if own:
        message = f"Loading it imports and runs {listing(own)}."
        fix = "If that is your own class, commit its module. Otherwise do not load the file."
        yield Finding("unsafe-pickle", path, message, fix, "warning")


def modules_of(names: Iterable[Global]) -> tuple[str, ...]:
    """Those that loading imports."""
    return tuple(sorted({_as_in_python_3(name).module for name in names} - {"__main__"}))


def _as_in_python_3(name: Global) -> Global:
    """Up to protocol 2, which `torch.save` uses, a pickle has Python 2's names."""
    module = _compat_pickle.IMPORT_MAPPING.get(name.module, name.module)
    return Global(*_compat_pickle.NAME_MAPPING.get((name.module, name.name), (module, name.name)))


def _is_on_picklescans_list(name: Global) -> bool:
    from picklescan.scanner import scan_pickle_bytes  # Few checkpoints get this far, and `check` must start quickly.

    if not str(name).replace(".", "_").isidentifier():
        return True
    alone = pickle.GLOBAL + f"{name.module}\n{name.name}\n".encode("ascii", "replace") + pickle.STOP
    return bool(scan_pickle_bytes(io.BytesIO(alone), str(name)).issues_count)
