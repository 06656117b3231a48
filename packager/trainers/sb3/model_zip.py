"""One zip of Stable-Baselines3's: `data`, which is JSON with pickles in it, and some files of `torch.save`'s.

The stock `load` wants every file and every tensor. So slimming leaves each optimizer with an empty state, and stores
each tensor that only training uses as one zero, expanded to its shape.
"""

from __future__ import annotations

import base64
import contextlib
import io
import json
import re
import tempfile
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from packager.checkpoint.codecs.pickle_arrays import as_array, as_number
from packager.checkpoint.codecs.pickle_reader import Global, Persistent, Pickle, read_pickle
from packager.checkpoint.codecs.pickle_safety import judge_globals, modules_of
from packager.checkpoint.codecs.torch_file import TorchFile, read_torch, write_torch
from packager.checkpoint.codecs.torch_tensors import mapping_of, rebuilding_call, storage_of, walk
from packager.checkpoint.codecs.zip_archive import Archive, Stretch, add_member
from packager.checkpoint.folder import Damaged, Folder
from packager.checkpoint.model import Alteration, Contents, Role, Tensor
from packager.text.sizes import MIB
from packager.trainers.pytorch.tensors import describe_tensors, views_in

MAX_DATA_BYTES = 64 * MIB
_POLICY = "policy.pth"
_FOR_TRAINING = re.compile(
    r"(?:mlp_extractor\.value_net|value_net|vf_features_extractor|lstm_critic|critic|\w+_target)\."
)
_STOCK = ("stable_baselines3.", "sb3_contrib.")
# A function is pickled as code, which another Python cannot load. Acting needs none of these.
_SCHEDULES = {
    "learning_rate": 0.0,
    "lr_schedule": None,
    "clip_range": 0.2,
    "clip_range_vf": None,
    "exploration_schedule": None,
}
_FOR_ACTING = ("policy_class", "policy_kwargs", "observation_space", "action_space")
_BUILDS_CODE = re.compile(
    r"cloudpickle\..*|builtins\.(?:getattr|type|property|classmethod|staticmethod)|typing\..*|_operator\.getitem|types\.\w+Type|functools\.partial"
)
_VERSIONS = {
    "Python": "python",
    "Stable-Baselines3": "stable-baselines3",
    "PyTorch": "torch",
    "Numpy": "numpy",
    "Gymnasium": "gymnasium",
}


class ModelZip:
    def __init__(self, file: BinaryIO, name: str, cleanup: contextlib.ExitStack) -> None:
        self.name, self.cleanup, self.archive = name, cleanup, Archive(file, name, cleanup)
        self.data: dict[str, Any] = {}
        if self.is_model:
            try:
                self.data = dict(json.loads(self.archive.member("data").read(MAX_DATA_BYTES)))
            except (ValueError, TypeError, RecursionError):
                raise Damaged(name, "has a `data` that is not JSON") from None

    @property
    def is_model(self) -> bool:
        return {"data", _POLICY} <= self.archive.members.keys()

    @property
    def steps(self) -> int | None:
        steps = self.data.get("num_timesteps")
        return steps if type(steps) is int and 0 <= steps < 2**63 else None

    @property
    def was_normalised(self) -> bool | None:
        """None where that cannot be told."""
        if "gae_lambda" in self.data:
            return self.data.get("_last_original_obs") is not None
        # An off-policy algorithm keeps that field either way. But VecNormalize turns any observation into float32.
        space = self.data.get("observation_space")
        declared = space.get("dtype") if isinstance(space, dict) else None
        if declared in (None, "float32"):
            return None
        try:
            seen, original = (as_array(self._pickle(key).value) for key in ("_last_obs", "_last_original_obs"))
        except (Damaged, ValueError):
            return None
        if not (seen and original and original.dtype == declared):
            return None
        return {"float32": True, "uint8": False, "int64": False}.get(seen.dtype)

    def _recent_returns(self) -> tuple[float, ...]:
        """From `ep_info_buffer`, a deque with a dictionary for each episode."""
        try:
            episodes = getattr(self._pickle("ep_info_buffer").value, "appended", None) or []
            totals = [as_number(one.get("r")) for one in episodes if isinstance(one, dict)]
        except (Damaged, ValueError):
            return ()
        return tuple(total for total in totals if total is not None)

    def _torch_files(self) -> Iterator[tuple[str, TorchFile]]:
        for member in self.archive.members:
            if member.endswith(".pth"):
                yield member, read_torch(self.archive.member(member).open(), self.name, self.cleanup)

    def _pickles(self) -> Iterator[tuple[str, Pickle]]:
        for key, value in self.data.items():
            if isinstance(value, dict) and ":serialized:" in value:
                yield key, self._pickle(key)

    def _pickle(self, key: str) -> Pickle:
        try:
            return read_pickle(io.BytesIO(base64.b64decode(self.data[key][":serialized:"])), self.name)
        except (ValueError, TypeError, KeyError):
            raise Damaged(self.name, f"has a {key[:80]} that cannot be decoded") from None

    def _for_training(self, policy: TorchFile) -> set[str]:
        """A critic may share its extractor with the actor. A policy of the entrant's own may act with its critic."""
        kind = self.data.get("policy_class")
        if not (isinstance(kind, dict) and str(kind.get("__module__")).startswith(_STOCK)):
            return set()
        views = dict(views_in(policy))
        acting = {view.storage.key for path, view in views.items() if not _FOR_TRAINING.match(path)}
        return {path for path, view in views.items() if view.storage.key not in acting}

    def read(self, where: str) -> Contents:
        tensors, judged = [], set[Global]()
        for member, read in self._torch_files():
            judged |= read.pickle.globals
            if member == _POLICY:
                training = self._for_training(read)

                def role_of(path: str, training: set[str] = training) -> Role:
                    return "training" if path in training else "policy"

                tensors += describe_tensors(read, role_of)
            elif "optimizer" in member:
                size = sum(stored.size for stored in read.storages.values())
                tensors.append(Tensor(member, "state", (), size, "training"))
        modules, has_code = set(), False
        for key, one in self._pickles():
            is_code = any(name.module.startswith("cloudpickle") for name in one.globals)
            # Pickled code refers to whatever it uses, so there only what loading calls is judged.
            judged |= {name for name in one.called if not _BUILDS_CODE.fullmatch(str(name))} if is_code else one.called
            if key in _FOR_ACTING:
                modules |= set(modules_of(one.globals))
                has_code |= is_code
        # An extractor or a policy of the entrant's own is pickled by design, and is worth no warning.
        findings = tuple(finding for finding in judge_globals(judged, where) if finding.severity == "error")
        return Contents(
            tuple(tensors),
            findings,
            training_steps=self.steps,
            versions=self._versions(),
            modules=tuple(sorted(modules)),
            has_pickled_code=has_code,
            recent_returns=self._recent_returns(),
        )

    def _versions(self) -> dict[str, str]:
        if "system_info.txt" not in self.archive.members:
            return {}
        text = self.archive.member("system_info.txt").read(MIB).decode(errors="replace")
        found = re.findall(r"(?m)^(?:- )?([\w-]+): (\d[\w.]*)", text)
        return {_VERSIONS[name]: version for name, version in found if name in _VERSIONS}

    def write(self, out: BinaryIO, dropped: frozenset[str], alter: Alteration | None = None) -> None:
        data = self.data | {key: plain for key, plain in _SCHEDULES.items() if isinstance(self.data.get(key), dict)}
        if dropped:
            data["_last_obs"] = None
        rewritten = dict(self._torch_files())
        with zipfile.ZipFile(out, "w") as archive:
            for member in self.archive.members:
                if member == "data":
                    content = json.dumps(data, indent=4).encode()
                    add_member(archive, member, [content], len(content))
                    continue
                stored = self.archive.member(member)
                if member in rewritten:
                    _slim(rewritten[member], member, dropped)
                    scratch = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                    write_torch(rewritten[member], scratch, alter if member == _POLICY else None)
                    stored = Stretch(scratch, self.name, 0, scratch.tell())
                add_member(archive, member, stored.chunks(), stored.size)


def _slim(read: TorchFile, member: str, dropped: frozenset[str]) -> None:
    items = mapping_of(read.pickle.value)
    if member in dropped and items:
        items["state"] = {}
    for path, value in list(walk(read.pickle.value, read.name)) if member == _POLICY else ():
        if path in dropped and (call := rebuilding_call(value)):
            reference, _, shape, _, *rest = call.arguments
            storage = storage_of(reference, read.name)
            zero = f"zero-{storage.dtype}"
            read.storages[zero] = Stretch(io.BytesIO(bytes(storage.width)), read.name, 0, storage.width)
            one_number = Persistent((*reference.key[:2], zero, "cpu", 1, *reference.key[5:]))
            call.arguments = (one_number, 0, shape, (0,) * len(shape), *rest)


@contextlib.contextmanager
def opened(folder: Folder, name: str) -> Iterator[ModelZip]:
    with folder.open(name) as file, contextlib.ExitStack() as cleanup:
        yield ModelZip(file, name, cleanup)
