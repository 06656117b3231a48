"""The policy, which is a function from an observation to an action, and the environment that it is played in."""

import hashlib
import os
import re
from typing import Any, Callable, Dict, Optional

from .choices import _pending, _timed_choice
from .evidence import _EVIDENCE, _ROOT, _emit, _failure, _here
from .kaggle import _KaggleGame, _plain, _takes_configuration
from .packed import _required_manifest, checkpoint_dir
from .project import _as_in_training, _import_project, _imported, _listed
from .proof import _restores
from .registered import _registered_environment
from .seeds import _seed_loading
from .settings import _setting
from .shares import _Choice
from .tracing import _answer_all, _is_to_answer, _record_call, _seed_of_recorded_call
from .values import _numbers

# By checkpoint format, from the trainers' parts.
_policy_loaders: Dict[str, Callable[[str, Any], Callable[[Any], Any]]] = {}
_environment_makers: Dict[str, Callable[[], Any]] = {}
_network_loaders: Dict[str, Callable[[str], Callable[..., Any]]] = {}


class _Policy:
    """An `act` function, whose choices are reported."""

    def __init__(self, act: Any) -> None:
        self.act = act
        self.is_reset = True
        self.has_acted = False
        self.kaggle_configuration: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("act"), name)

    def reset(self, *args: Any, **kwargs: Any) -> None:
        """Call this before each episode."""
        self.is_reset = True
        if hasattr(self.act, "reset"):
            self.act.reset(*args, **kwargs)

    def respond(self, first: bool, reward: float, observation: Any, *args: Any, **kwargs: Any) -> Any:
        if first:
            self.reset()
        elif hasattr(self.act, "rewarded"):
            self.act.rewarded(reward)
        return self.act(observation, *args, **kwargs)

    def completed(self, args: Any, kwargs: Any) -> Any:
        """A call's other arguments, from the environment where the caller gave none."""
        if args or kwargs:
            return args, kwargs
        if hasattr(self.act, "from_environment"):
            return (), self.act.from_environment()
        wants_it = self.kaggle_configuration is not None and _takes_configuration(self.act)
        return ((self.kaggle_configuration,) if wants_it else ()), {}

    def __call__(self, observation: Any, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self.completed(args, kwargs)
        if not _EVIDENCE or _here.unwatched or _here.in_policy:
            self.is_reset = self.is_reset and not _here.in_policy
            return self.act(observation, *args, **kwargs)
        first = self.is_reset
        is_seen = hasattr(self.act, "has_explored")  # Such a policy is ours, and takes each choice from its weights.
        if _is_to_answer("act") or (is_seen and _is_to_answer("agent")):
            _answer_all(self.respond)
            self.reset()
        seed = _seed_of_recorded_call(self, "act")
        action, seconds = _timed_choice(lambda: self.act(observation, *args, **kwargs), not self.has_acted)
        self.is_reset, self.has_acted = False, True
        if is_seen:
            _pending.offer(self, _Choice(None if self.act.has_explored else _numbers(action), seconds), observation)
        elif not _pending.weights_are_seen:  # Otherwise only the choices that the weights are seen to make count.
            _pending.offer(self, _Choice(_numbers(action), seconds, opaque=True), observation)
        if seed is not None:
            _record_call(seed, first, 0.0, observation, action, (args, kwargs) if args or kwargs else None)
        return action


def load_policy(folder: Optional[str] = None, environment: Any = None) -> Any:
    """Returns `act`, which takes an observation as the environment gives it. Call `act.reset()` before each episode.

    Each call gives a policy with a state of its own, for one of several parallel episodes. Dopamine builds an agent
    from the spaces of its environment, so giving one that you already have saves time.
    """
    folder = folder and os.path.abspath(folder)
    with _as_in_training():
        own = _setting("submission.policy")
        folders = [folder] if folder else _checkpoint_folders()
        if own:
            _import_project()
            load = _imported(own)
            _report_files(folders)
            _seed_loading()
            return _Policy(load(folders[0]))
        return load_agent(folders[0], environment)


def kaggle_agent() -> Callable[[Any, Any], Any]:
    """Returns the policy as Kaggle calls it: with an observation and the configuration, for plain Python values."""
    policy, last_step = load_policy(), None

    def agent(observation: Any, configuration: Any) -> Any:
        nonlocal last_step
        step = observation.get("step")
        if last_step is None or (step is not None and step <= last_step):  # A process may play several games.
            policy.reset()
        last_step, policy.kaggle_configuration = step or 0, configuration
        return _plain(policy(observation))

    return agent


def load_agent(folder: Optional[str] = None, environment: Any = None) -> Any:
    """Returns the trainer's own policy, for a `load` that only translates observations and actions."""
    with _as_in_training():
        folder = folder or _checkpoint_folders()[0]
        kind = _required_manifest(folder)["format"]
        if kind not in _policy_loaders:
            message = f"A {kind} checkpoint does not say how to play it. Name your `load` in submission.policy."
            raise _failure("agent-not-restored", message)
        _seed_loading()
        return _Policy(_policy_loaders[kind](folder, environment))


def load_network(folder: Optional[str] = None) -> Any:
    """Returns the network of `policy.network` as a function from NumPy arrays to one, or to a tuple of them.

    A `load` that gets its network here, and imports no framework itself, also works in a lean entry.
    """
    folder = folder or _checkpoint_folders()[0]
    kind = _required_manifest(folder)["format"]
    if kind not in _network_loaders or not _setting("policy.network"):
        raise _failure(
            "agent-not-restored", "load_network needs a torch checkpoint, and policy.network in rlsubmit.toml."
        )
    return _network_loaders[kind](folder)


def make_environment(name: Optional[str] = None) -> Any:
    """Makes an environment from a Gymnasium id or a `module:function`. For Dopamine, the default is the gin files'."""
    with _as_in_training():
        if name and re.fullmatch(r"[\w.]+:\w+", name):
            _import_project()
            return _imported(name)()
        if name and name == _setting("archive.game"):
            return _KaggleGame(name)
        manifest = _required_manifest(_checkpoint_folders()[0])
        playing = manifest.get("playing", {})
        if name or playing:
            return _registered_environment(name or playing["environment"], playing)
        if manifest["format"] not in _environment_makers:
            raise ValueError("The checkpoint does not name its environment. Give make_environment a name.")
        return _environment_makers[manifest["format"]]()


def _checkpoint_folders() -> Any:
    return [os.path.join(_ROOT, path) for path in _listed("checkpoint.paths")] or [checkpoint_dir()]


def _report_files(folders: Any) -> None:
    """What an entrant's `load` does is out of sight. Here its files are verified, and rlsubmit then shuffles them."""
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
    _restores.any = True
    _emit("loaded", files=digests)
