"""Names the checkpoints of trainers that rlsubmit has no loader for, and finds the policy in RLlib's."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence

from packager.checkpoint.folder import Folder
from packager.results.errors import SubmissionError, Unavailable
from packager.results.findings import Finding
from packager.text.quoting import quote

_RLLIB = re.compile(r"((?:[^/]+/)?)(?:rllib_checkpoint\.json|class_and_ctor_args\.pkl)")
_RLLIB_POLICIES = ("policies/", "learner_group/learner/rl_module/")
_MOST_LOOKED_AT = 200
_END_OF_A_ZIP = 1000


def rllib_policies(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """For each checkpoint here or one folder down, the files that its policies are loaded from."""
    for top in sorted({match[1] for name in names if (match := _RLLIB.fullmatch(name))}):
        if files := tuple(name for name in names if name.startswith(tuple(top + one for one in _RLLIB_POLICIES))):
            yield files


def origin_of(folder: Folder, files: Sequence[str]) -> str | None:
    """A note for the runs that are packed as plain files of weights."""
    if any(one in files[0] for one in _RLLIB_POLICIES):
        return "This is RLlib's checkpoint. Its policies are kept, and not the algorithm's state, which has the replay."
    if re.search(r"checkpoint_p\d+$", folder.where("")):
        return "This is Sample Factory's checkpoint. Its config.json is one folder up."
    return None


def refuse_foreign(folder: Folder, only: str | None = None) -> None:
    for name in [name for name in folder.sizes if only in (None, name)][:_MOST_LOOKED_AT]:
        if what := _kind_of(folder, name):
            fix = f"Pack it whole, with a `load` of your own: rlsubmit init {quote(folder.where(name))} "
            fix += "--policy MODULE:FUNCTION --environment ID --python PATH"
            raise SubmissionError(Finding("checkpoint-unsupported", folder.where(name), f"This is {what}.", fix))


def is_of_stable_baselines_2(folder: Folder, name: str) -> bool:
    with folder.open(name) as file:
        head = file.read(4096)
        file.seek(max(0, folder.sizes[name] - _END_OF_A_ZIP))
        is_zip = head.startswith(b"PK") and b"parameter_list" in file.read()
    return is_zip or (head.startswith(b"\x80") and re.search(rb"stable_baselines\.", head) is not None)


def _kind_of(folder: Folder, name: str) -> str | None:
    if f"{name}.tune_metadata" in folder.sizes:
        return "a checkpoint of RLlib before 2.0, with the policy and the optimizer in one pickle"
    with contextlib.suppress(Unavailable, OSError):
        if name.endswith((".zip", ".pkl")) and is_of_stable_baselines_2(folder, name):
            return "a model of Stable-Baselines 2, which needs TensorFlow 1 and which Stable-Baselines3 cannot load"
    return None
