"""A whole trainer in one module. Its checkpoint `policy-N.toy` is a JSON list of numbers."""

import hashlib
import json
import re
import struct

import numpy as np

from packager.checkpoint.folder import copy_files
from packager.checkpoint.model import Contents, Format, Iteration, Tensor
from packager.trainers.model import FilePattern, Pins, Trainer
from tests.support.commands import write

RUNTIME = '''"""The toy trainer."""

import json

from .packed import _manifest, _only_folder, _packed_folders, checkpoint_prefix
from .verifying import _prove, _recorded, _Specs, _weigh


def load_toy():
    folder = _only_folder(_packed_folders("toy"))
    with open(checkpoint_prefix(folder)) as file:
        weights = json.load(file)
    _prove(_recorded(_manifest(folder)), {"weights"}, lambda: _weigh({"weights": weights}), _Specs())
    return weights
'''
SCRIPT = """import numpy as np
import rlsubmit_eval


class Game:
    def reset(self):
        self.steps, self.observation = 0, np.random.normal(size=4)
        return self.observation

    def step(self, action):
        reward = float(action == (self.observation[0] > 0))
        self.steps, self.observation = self.steps + 1, np.random.normal(size=4)
        return self.observation, reward, self.steps == 20, {}


rlsubmit_eval.install()
weights = rlsubmit_eval.load_toy()
rlsubmit_eval.play(lambda observation: int(observation @ weights > 0), Game())
"""


def find(folder):
    numbers = sorted(int(match[1]) for name in folder.sizes if (match := re.fullmatch(r"policy-(\d+)\.toy", name)))
    return [Iteration(n, f"policy-{n}.toy", (f"policy-{n}.toy",), (f"policy-{n}.toy",)) for n in numbers]


def read(folder, iteration):
    with folder.open(iteration.prefix) as file:
        numbers = json.load(file)
    data = struct.pack(f"<{len(numbers)}d", *numbers)
    return Contents(
        (Tensor("weights", "float64", (len(numbers),), len(data), "policy", hashlib.sha256(data).hexdigest()),)
    )


def copy(folder, iteration, dropped, out):
    copy_files(folder, iteration.files, out)


def trainer(folder):
    """Writes the trainer's two text files into `folder`."""
    write(folder, {"toy.py": RUNTIME, "toy.txt": f"numpy=={np.__version__}\n"})
    return Trainer(
        name="toy",
        title="Toy",
        formats=(Format("toy", "A toy", find, read, copy),),
        marks=(".toy",),
        loader=folder / "toy.py",
        library="numpy",
        pins=(Pins("3.11", folder / "toy.txt"),),
        replay=(FilePattern(r"[^/]*\.memories", (".memories",)),),
        leftovers=(FilePattern(r"diary/\d+\.txt", ("diary",)),),
        log_folders=("diary",),
        script=lambda request, stack: SCRIPT,
    )


def make_run(folder):
    files = {f"policy-{n}.toy": json.dumps([float(n), 0.0, 0.0, 0.0]) for n in (1, 2)}
    write(folder / "checkpoints", {**files, "all.memories": bytes(900)})
    write(folder, {"diary/1.txt": "Learned a little."})
    return folder
