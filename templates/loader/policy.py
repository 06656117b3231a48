"""The policy, which is a function from an observation to an action, and the environment that it is played in."""

import hashlib
import os
import re
from typing import Any, Callable, Dict, Optional, Tuple

from .base import _ROOT, _failure, _Restores, _tell
from .packed import _readable, _required_manifest, checkpoint_dir
from .project import _as_in_training, _import_project, _imported
from .registered import _registered_environment
from .settings import _listed, _setting
from .turns import _has_agents

# By checkpoint format, from the trainers' parts.
_policy_loaders: Dict[str, Callable[[str, Any], Callable[[Any], Any]]] = {}
_environment_makers: Dict[str, Callable[..., Any]] = {}
_network_loaders: Dict[str, Callable[[str], Callable[..., Any]]] = {}


class _Policy:
    """An `act` function that can be reset, and that gets its other arguments from the environment."""

    def __init__(self, act: Any, load: Optional[Callable[[], Any]] = None) -> None:
        self.act, self._load = act, load
        self._acts = [act]  # In a game of several agents, it is loaded once for each.
        self.extra_arguments: Tuple[Any, ...] = ()

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("act"), name)

    def reset(self, *args: Any, **kwargs: Any) -> None:
        """Call this before each episode."""
        for act in self._acts:
            if hasattr(act, "reset"):
                act.reset(*args, **kwargs)

    def _act_in(self, seat: int) -> Any:
        while len(self._acts) <= seat:
            self._acts.append(self._load() if self._load else self.act)
        return self._acts[seat]

    def __call__(self, observation: Any, *args: Any, **kwargs: Any) -> Any:
        if not args and not kwargs and hasattr(self.act, "from_environment"):
            kwargs = self.act.from_environment()
        elif not args and not kwargs:
            args = self.extra_arguments
        return self._choose(observation, *args, **kwargs)

    def _choose(self, observation: Any, *args: Any, _seat: int = 0, **kwargs: Any) -> Any:
        return self._act_in(_seat)(observation, *args, **kwargs)


def load_policy(folder: Optional[str] = None, environment: Any = None) -> Any:
    """Returns `act`, which takes an observation as the environment gives it. Call `act.reset()` before each episode.

    Each call gives a policy with a state of its own, for one of several parallel episodes. Dopamine builds an agent
    from the spaces of its environment, so giving one that you already have saves time.
    """
    folder = folder and os.path.abspath(folder)
    with _as_in_training():
        own = _setting("submission.policy")
        folders = [_readable(folder)] if folder else _checkpoint_folders()
        if own:
            _import_project()
            load = _imported(own)
            _verify_files(folders)
            return _loaded(lambda: load(folders[0]))
        return load_agent(folders[0], environment)


def _loaded(load: Callable[[], Any]) -> _Policy:
    def load_one() -> Any:
        with _as_in_training():
            _tell("loading")
            return load()

    return _Policy(load_one(), load_one)


def load_agent(folder: Optional[str] = None, environment: Any = None) -> Any:
    """Returns the trainer's own policy, for a `load` that only translates observations and actions."""
    with _as_in_training():
        path = _readable(folder or _checkpoint_folders()[0])
        kind = _required_manifest(path)["format"]
        if kind not in _policy_loaders:
            message = f"A {kind} checkpoint does not say how to play it. Name your `load` in submission.policy."
            raise _failure("agent-not-restored", message)
        return _loaded(lambda: _policy_loaders[kind](path, environment))


def load_network(folder: Optional[str] = None) -> Any:
    """Returns the network of `policy.network` as a function from NumPy arrays to one, or to a tuple of them.

    A `load` that gets its network here, and imports no framework itself, also works in a lean entry.
    """
    folder = _readable(folder or _checkpoint_folders()[0])
    kind = _required_manifest(folder)["format"]
    if kind not in _network_loaders or not _setting("policy.network"):
        raise _failure(
            "agent-not-restored", "load_network needs a torch checkpoint, and policy.network in rlsubmit.toml."
        )
    return _network_loaders[kind](folder)


def make_environment(name: Optional[str] = None) -> Any:
    """Makes an environment from its id or a `module:function`. For Dopamine, the default is the gin files'."""
    environment = _environment_named(name)
    if _has_agents(environment):
        _tell("agents", name=name)
    return environment


def _environment_named(name: Optional[str]) -> Any:
    with _as_in_training():
        if name and name == _setting("archive.game") and "game" in _environment_makers:
            return _environment_makers["game"]()
        if name and re.fullmatch(r"[\w.]+:\w+", name):
            _import_project()
            return _imported(name)()
        manifest = _required_manifest(_checkpoint_folders()[0])
        name = name or manifest.get("playing", {}).get("environment")
        if name:
            _import_project()
            make: Callable[[str], Any] = _environment_makers.get("zoo", _registered_environment)
            return make(name)
        if manifest["format"] not in _environment_makers:
            raise ValueError("The checkpoint does not name its environment. Give make_environment a name.")
        return _environment_makers[manifest["format"]]()


def _checkpoint_folders() -> Any:
    return [_readable(os.path.join(_ROOT, path)) for path in _listed("checkpoint.paths")] or [checkpoint_dir()]


def _verify_files(folders: Any) -> None:
    """What an entrant's `load` does is out of sight. Its files, at least, must be the packed ones."""
    digests = []
    for folder in folders:
        for entry in _required_manifest(folder)["files"]:
            digest = hashlib.sha256()
            with open(os.path.join(folder, entry["path"]), "rb") as file:
                for chunk in iter(lambda: file.read(2**20), b""):
                    digest.update(chunk)
            if digest.hexdigest() != entry["sha256"]:
                raise _failure("weights-mismatch", "{} differs from its manifest.".format(entry["path"]))
            digests.append(entry["sha256"])
    _Restores.any = True
    _tell("loaded", files=digests)
