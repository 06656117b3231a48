"""Plays the reference with the training interpreter.

That runs twice. The first run records a trace. The second follows it, as the entry will, which shows what differs by
chance alone: whether the environment repeats itself, which choices are sampled, and which are near ties.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from packager.checkpoint import alter
from packager.checkpoint.choose import Choice
from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.strip import tensors_to_drop, write_checkpoint
from packager.evaluation.events import Event, deliver
from packager.evaluation.judges.diagnosis import last_exception
from packager.evaluation.log import Log
from packager.evaluation.reference import cache
from packager.evaluation.reference.differences import text_digest
from packager.evaluation.reference.model import REFERENCE_VERSION, Reference
from packager.evaluation.trace import TraceEvents
from packager.project import gin
from packager.project.training_side import Observed, TrainingSide
from packager.results.errors import UsageError
from packager.scaffold.runtime import runtime_source
from packager.settings import SETTINGS_FILE, Settings, with_values
from packager.system.paths import RUNTIME_FILE, write_atomically
from packager.text.templating import RUNTIME_PARTS

STEPS = 600
_MOST_EPISODES = 10
OTHER_SEEDS = [1, 2, 3, 4]
_START = "import rlsubmit_eval\n\nif __name__ == '__main__':\n    rlsubmit_eval._play_reference()\n"
# Training may still be running, and must keep its GPU.
_VARIABLES = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "PYTHONDONTWRITEBYTECODE": "1"}


@dataclass
class _Played:
    trace: TraceEvents = field(default_factory=TraceEvents)
    versions: dict[str, str] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    files: dict[str, bool] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)
    package_folders: list[str] = field(default_factory=list)

    def _on_installed(self, event: Event) -> None:
        self.versions = event["versions"]

    def _on_sources(self, event: Event) -> None:
        self.modules, self.files, self.libraries = event["modules"], event["files"], event["libraries"]
        self.package_folders = event["package_folders"]

    def observed(self, scratch: Path) -> Observed:
        modules = {name: path for name, path in self.modules.items() if not Path(path).is_relative_to(scratch)}
        files = {path: how for path, how in self.files.items() if not Path(path).is_relative_to(scratch)}
        return Observed(modules, files, self.libraries)


@dataclass(frozen=True)
class Recorded:
    reference: Reference
    observed: Observed
    was_cached: bool


def can_record(side: TrainingSide, choice: Choice) -> bool:
    has_policy = side.policy or choice.run.format.name in choice.run.trainer.formats_with_policy
    return _is_by_trainer(side, choice) or bool(has_policy and side.environment)


def _is_by_trainer(side: TrainingSide, choice: Choice) -> bool:
    return bool(side.gin_files and choice.run.trainer.reference_runtime)


def record(side: TrainingSide, choice: Choice, settings: Settings, progress: Callable[[str], None]) -> Recorded:
    seed, timeout = settings.seed or 0, settings.timeout
    played: dict[str, object] = {"policy.frame_stack": settings.frame_stack, "policy.actions": settings.actions}
    played |= {"policy.network": settings.network, "archive.game": settings.game}
    trainer, folder = choice.run.trainer, Path(side.folder or ".")
    if not folder.is_dir():
        raise UsageError(f"{folder}, where training was started, is gone.", "Run rlsubmit init again from there.")
    configuration = gin.collect([Path(name) for name in side.gin_files], side.gin_bindings, folder)
    parts = [trainer.runtime, RUNTIME_PARTS / "reference.py", *filter(None, [trainer.reference_runtime])]
    runtime = runtime_source(parts)
    weights = [tensor.sha256 for tensor in choice.contents.tensors if tensor.sha256]
    others = [name for name in choice.iteration.files if name not in choice.iteration.weights]
    statistics = [text_digest(choice.run.folder.path / name) for name in (*choice.statistics, *others)]
    key: tuple[object, ...] = (
        msgspec.to_builtins(side),
        configuration.files,
        weights,
        statistics,
        choice.iteration.number,
        seed,
        runtime,
    )
    key = (*key, played, choice.playing)
    if earlier := cache.cached(key):
        return Recorded(*earlier, was_cached=True)

    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
        scratch = Path(name).resolve()
        nudged = _write_stand_in(scratch, side, choice, configuration, runtime, played)
        beside = [path.parent for path in (*configuration.sources, *map(Path, side.stand_ins))]
        places = list(dict.fromkeys(map(str, [folder, *beside, folder / "src"])))
        by_trainer = _is_by_trainer(side, choice)
        orders: dict[str, object] = {
            "seed": seed,
            "leave": True,
            "by_trainer": by_trainer,
            "environment": side.environment,
            "places": places,
            "protected": [
                os.path.realpath(path) for path in (*places, str(choice.run.base), str(choice.run.folder.path))
            ],
            "writable": [str(scratch)],
            "nudged": [],
        }
        levels = ["agent" if by_trainer else "act"]
        progress("reference: playing on the training side")
        first = _play(side, scratch, orders | {"record": {"steps": STEPS, "levels": levels}}, timeout)
        trace = first.trace.recorded
        trace.seed = seed
        if first.trace.obstacle or not trace.calls or len(trace.calls) != len(trace.positions):
            why = first.trace.obstacle or "its policy was not asked once for each step"
            raise UsageError(f"The training side gave no trace: {why}.", "Pack with --no-reference.")
        progress("reference: playing the same again")
        orders |= {**trace.to_answer(levels, [0, *OTHER_SEEDS]), **trace.to_follow(substitute=False), "nudged": nudged}
        second = _play(side, scratch, orders, timeout)

    answers = second.trace.answers
    if len(answers) != len(nudged) + 1 + len(OTHER_SEEDS):
        raise UsageError(f"The training side gave no trace: {second.trace.obstacle}.", "Pack with --no-reference.")
    observed = first.observed(scratch)
    reference = Reference(
        version=REFERENCE_VERSION,
        iteration=choice.iteration.number,
        weights=weights,
        by_trainer=by_trainer,
        trace=trace,
        is_repeatable=not second.trace.partings,
        nudged=answers[: len(nudged)],
        repeated=answers[len(nudged)],
        resampled=answers[len(nudged) + 1 :],
        gin=configuration.files,
        files={name: text_digest(Path(path)) for name, path in _names_in_an_entry(observed, folder).items()},
        versions=first.versions,
    )
    cache.keep(key, reference, observed, first.package_folders)
    return Recorded(reference, observed, was_cached=False)


def _write_stand_in(
    scratch: Path,
    side: TrainingSide,
    choice: Choice,
    configuration: gin.Configuration,
    runtime: str,
    played: Mapping[str, object],
) -> list[str]:
    """Fills `scratch` like an entry, from the originals and with the whole weights. Returns the nudged copies."""
    weights = scratch / "checkpoints"
    weights.mkdir()
    manifest = write_checkpoint(choice, tensors_to_drop(choice, slim=False), weights)
    values = {
        "checkpoint.paths": ["checkpoints"],
        "policy.gin_files": configuration.order,
        "policy.create_agent": side.create_agent,
        "policy.imports": list(side.imports),
        "submission.policy": side.policy,
        **played,
    }
    write_atomically(scratch / SETTINGS_FILE, with_values(None, {key: value for key, value in values.items() if value}))
    files = {RUNTIME_FILE: runtime, "rlsubmit_reference.py": _START}
    for name, text in configuration.files.items():
        # Gin looks in the working folder first, which may have a config/ of its own.
        files[name] = re.sub(r"(?m)^([ \t]*include[ \t]+')", lambda match: f"{match[1]}{scratch.as_posix()}/", text)
    for name, text in files.items():
        write_atomically(scratch / name, text.encode())

    kind, packed = choice.run.format, DiskFolder(weights)
    if kind.write_altered is None:
        return []
    copies = {sign: scratch / f"nudged{sign}" for sign in (1, -1)}
    for sign, out in copies.items():
        alter.write_altered(
            packed, kind, choice.iteration if kind.is_loose else kind.find(packed)[0], manifest, alter.nudged(sign), out
        )
    return list(map(str, copies.values()))


def _play(side: TrainingSide, scratch: Path, orders: dict[str, object], timeout: float) -> _Played:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "job.json").write_text(json.dumps(orders))
    (folder / "evidence").touch()
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RLSUBMIT_")}
    variables |= {**_VARIABLES, "TMPDIR": str(folder), "RLSUBMIT_EPISODES": str(_MOST_EPISODES)}
    variables |= {"RLSUBMIT_EVIDENCE": str(folder / "evidence"), "RLSUBMIT_JOB": str(folder / "job.json")}
    command = [str(side.python), str(scratch / "rlsubmit_reference.py")]
    fix = "Give the interpreter that you trained with to --python, or pack with --no-reference."
    with Log("reference") as log, tempfile.TemporaryFile() as output:
        try:
            code = subprocess.call(
                command,
                cwd=side.folder,
                env=variables,
                timeout=timeout,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise UsageError(f"{side.python} cannot be started: {error.strerror}.", fix) from None
        except subprocess.TimeoutExpired:
            raise UsageError(f"The training side was still playing after {timeout:g} s.", "Raise --timeout.") from None
        finally:
            output.seek(0)
            for chunk in iter(lambda: output.read(2**16), b""):
                log.write(chunk)
    if code:
        cause = last_exception(log.tail()) or log.last_lines(5)
        raise UsageError(f"The training side exited with code {code}.\n{cause}\nIts log: {log.path}", fix)
    played = _Played()
    with (folder / "evidence").open("rb") as lines:
        for line in lines:
            deliver(json.loads(line), played, played.trace)
    return played


def _names_in_an_entry(played: Observed, folder: Path) -> dict[str, str]:
    """The entrant's own files that were read, by the path that each would have in an entry."""
    names = {Path(p).relative_to(folder).as_posix(): p for p in played.files if Path(p).is_relative_to(folder)}
    for module, path in played.modules.items():
        ending = "/__init__.py" if path.endswith("__init__.py") else ".py"
        names[module.replace(".", "/") + ending] = path
    return {name: path for name, path in names.items() if os.path.isfile(path)}
