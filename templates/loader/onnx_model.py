"""An exported network under ONNX Runtime, with the description of what lies around it."""

import contextlib
import json
import os
from typing import Any, Dict

_DESCRIPTION = "rlsubmit"  # The key in the model's metadata.
_DESCRIPTION_VERSION = 1
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # Of cgroup v2 and v1.
_NUMPY_TYPES = {"float": "float32", "double": "float64"}


def _usable_cpus(cgroup: str = "/sys/fs/cgroup") -> int:
    """Left alone, ONNX Runtime starts a thread for each core of the host, which use up the container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):  # No such file, or no limit.
            words = []
            for name in names:
                with open(os.path.join(cgroup, name)) as file:
                    words += file.read().split()
            quota, period = map(int, words)
            if quota > 0:
                return max(1, min(cpus, quota // period))
    return cpus


class _OnnxModel:
    def __init__(self, content: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = _usable_cpus(), 1
        options.log_severity_level = 3
        # Between two actions the environment needs the processor more than a waiting thread does.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self.description = json.loads(self.session.get_modelmeta().custom_metadata_map[_DESCRIPTION])
        types = {one.name: one.type[len("tensor(") : -1] for one in self.session.get_inputs()}
        self.types = {name: _NUMPY_TYPES.get(kind, kind) for name, kind in types.items()}
        self.outputs = [one.name for one in self.session.get_outputs()]

    def run(self, inputs: Dict[str, Any]) -> Dict[str, Any]:
        """A converter leaves out an input that the network does not use."""
        import numpy

        fed = {name: numpy.asarray(inputs[name], dtype) for name, dtype in self.types.items()}
        return dict(zip(self.outputs, self.session.run(None, fed)))
