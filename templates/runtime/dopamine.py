"""Dopamine, of any generation. Classes are known by their methods, so a vendored copy works too."""

import functools
import gc
import glob
import os
import pickle
import re
from typing import Any, Callable, Dict, FrozenSet, List, Optional, Set, Tuple

from .evidence import _announce, _failure
from .hooks import _when_imported, _wrap
from .playing import _tally, _use_environment
from .proof import (
    _compare,
    _manifest,
    _packed_folders,
    _prove,
    _recorded,
    _Specs,
    _weigh,
    _Weights,
    checkpoint_dir,
    iteration,
)
from .sessions import _bundle_weights, _declared, _on_run, _reader, _tf1

_POLICY_KEYS = ("online_params", "network_params")
_TARGET_KEYS = ("target_network_params", "target_params")
_OPTIMIZER = re.compile(r"/(Adam|Adamax|Adadelta|Adagrad|Ftrl|Momentum|RMSProp)(_\d+)?$|(^|/)beta[12]_power")
_hooked: List[Tuple[type, Callable[[Any], Any]]] = []


def install() -> None:
    """Call this before the agent is built."""
    _announce()
    _when_imported(lambda name: bool(re.search(r"(agent|replay|run_experiment)\w*$|^__main__$", name)), _patch)
    # Agents that exist already are guarded too, though their replay has been reserved.
    for thing in gc.get_objects() if _hooked else ():
        for kind, adopt in _hooked:
            if adopt is not _shrink and issubclass(type(thing), kind):
                adopt(thing)


def restore(agent: Any, folder: Optional[str] = None) -> None:
    """Load the packed checkpoint into a Dopamine agent, or raise."""
    folder = folder or checkpoint_dir()
    number = iteration(folder)
    (name,) = [f["path"] for f in _manifest(folder)["files"] if re.match(r"(?!sentinel_).*\.\d+$", f["path"])]
    with open(os.path.join(folder, name), "rb") as file:
        bundle = pickle.load(file)
    _guard(agent)
    agent.unbundle(folder, number, bundle)


def _patch(module: Any) -> None:
    kinds = (
        (("unbundle", "begin_episode"), _guard),
        (("_create_storage", "load"), _shrink),
        (("_run_one_episode", "_checkpoint_experiment"), _supervise),
    )
    for kind in [value for value in list(vars(module).values()) if issubclass(type(value), type)]:
        for methods, adopt in kinds:
            if all(hasattr(kind, name) for name in methods) and not any(issubclass(kind, k) for k, _ in _hooked):
                _on_new(kind, adopt)


def _on_new(kind: Any, adopt: Callable[[Any], Any]) -> None:
    """Adopt each instance of a class or its subclasses. Gin reads the signature of `__init__`, so that is left."""
    inherited = kind.__new__

    def new(cls: Any, *args: Any, **kwargs: Any) -> Any:
        thing = inherited(cls) if inherited is object.__new__ else inherited(cls, *args, **kwargs)
        adopt(thing)
        return thing

    kind.__new__ = staticmethod(new)
    _hooked.append((kind, adopt))


def _skip(*args: Any, **kwargs: Any) -> None:
    pass


def _shrink(replay: Any) -> None:
    def create(original: Any) -> Any:
        replay._replay_capacity = min(replay._replay_capacity, replay._stack_size + replay._update_horizon + 32)
        return original()

    _wrap(replay, "_create_storage", create)


def _supervise(runner: Any) -> None:
    def resume(original: Any, *args: Any, **kwargs: Any) -> Any:
        _guard(runner._agent).looked_in = getattr(runner, "_checkpoint_dir", None)
        return original(*args, **kwargs)

    def run_episode(original: Any, *args: Any, **kwargs: Any) -> Any:
        guard, environment = _guard(runner._agent), runner._environment
        actions = getattr(getattr(environment, "action_space", None), "n", None)
        # An agent that translates its actions may have fewer than the environment.
        if actions and type(runner._agent).__module__.startswith("dopamine.") and guard.specs().live_actions:
            specs = guard.specs()
            specs.live_actions = int(actions)
            if specs.differ():
                raise specs.mismatch()
        if not _tally.number:
            _use_environment(environment, getattr(runner, "_max_steps_per_episode", None))
        # The Runner knows the true return: the agent sees clipped rewards, and an end for each lost life.
        guard.in_runner = True
        try:
            result = original(*args, **kwargs)
        finally:
            guard.in_runner = False
        steps, total = result if isinstance(result, tuple) and len(result) == 2 else (None, None)
        _tally.end(total, steps)
        return result

    if vars(runner).get("_checkpoint_experiment") is not _skip:
        # Pointed at a training folder, these would write over the run and delete its older iterations.
        runner._checkpoint_experiment = runner._log_experiment = _skip
        _wrap(runner, "_initialize_checkpointer_and_maybe_resume", resume)
        _wrap(runner, "_run_one_episode", run_episode)


def _leaves(tree: Any, name: str) -> Dict[str, Any]:
    if not hasattr(tree, "items") and not isinstance(tree, (list, tuple)):
        return {name: tree} if hasattr(tree, "dtype") else {}
    leaves = {}
    for key, item in tree.items() if hasattr(tree, "items") else enumerate(tree):
        leaves.update(_leaves(item, "{}/{}".format(name, key)))
    return leaves


class _Observed:
    """An agent's attribute, whose reads and writes its guard is told of."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, agent: Any, kind: Any = None) -> Any:
        if agent is None or self.name not in vars(agent):
            raise AttributeError(self.name)
        _guard(agent).read(self.name)
        return vars(agent)[self.name]

    def __set__(self, agent: Any, value: Any) -> None:
        vars(agent)[self.name] = value
        guard = _guard(agent)
        if self.name == "action" and guard.consulted and guard.choice is None:
            guard.choice = value


def _guard(agent: Any) -> "_Guard":
    if "_rlsubmit" not in vars(agent):
        vars(agent)["_rlsubmit"] = _Guard(agent)
    guard: _Guard = vars(agent)["_rlsubmit"]
    return guard


class _Guard:
    """Stands between one agent and its callers."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.proof: Optional[Callable[[], None]] = None
        self.looked_in: Optional[str] = None
        self.policy: Set[str] = set()  # Attributes in JAX, variables in TensorFlow.
        self.untrained: Set[str] = set()
        self.in_runner = self.acting = self.checked = self.consulted = False
        self.choice: Any = None
        _wrap(agent, "unbundle", self.unbundle)
        _wrap(agent, "bundle_and_checkpoint", _skip)
        _wrap(agent, "end_episode", self.end_episode)
        for name in ("begin_episode", "step", "_select_action"):
            _wrap(agent, name, functools.partial(self.act, name))

    def specs(self, trained_shape: Any = None) -> _Specs:
        live = getattr(self.agent, "observation_shape", None)
        return _Specs(trained_shape or live, live, getattr(self.agent, "num_actions", None))

    def unbundle(self, original: Any, checkpoint_dir: Any, iteration_number: int, bundle_dictionary: Any) -> bool:
        for name, part in vars(self.agent).items():
            if "replay" in name and callable(getattr(part, "load", None)):
                part.load = _skip
        if isinstance(bundle_dictionary, dict):
            bundle_dictionary.setdefault("logs", {})  # The Runner asserts it, even with its logger off.
        folder, self.proof = str(checkpoint_dir), None
        manifest = _manifest(folder)
        if manifest and manifest["iteration"] != int(iteration_number):
            message = "Iteration {} was asked for, and {} holds {}. Use rlsubmit_eval.iteration()."
            raise _failure("agent-not-restored", message.format(iteration_number, folder, manifest["iteration"]))
        stored, needed, read = self.plan(manifest, folder, iteration_number, bundle_dictionary)
        specs, before = self.specs(manifest.get("observation_shape")), read()
        _compare(stored, needed, before, specs, values=False)
        succeeded = original(checkpoint_dir, iteration_number, bundle_dictionary)
        after = read()
        if any(stored.get(name) != weight for name, weight in after.items()) and (not succeeded or after == before):
            raise _failure("agent-not-restored", "unbundle restored nothing from {}.".format(folder), path=folder)
        self.accept(_prove(stored, needed, read, specs))
        return True

    def plan(self, manifest: Dict[str, Any], folder: str, number: int, bundle: Any) -> Any:
        """The stored weights, the names of those that the agent must have, and a function to read the live ones."""
        if hasattr(self.agent, "_sess"):
            prefix = os.path.join(folder, "tf_ckpt-{}".format(number))
            return self.plan_tensorflow(_recorded(manifest) if manifest else _bundle_weights(prefix), manifest)
        if manifest:
            stored = _recorded(manifest, "policy") or _recorded(manifest, "unknown")
        else:
            trees = [(key, bundle[key]) for key in _POLICY_KEYS if key in (bundle or ())]
            stored = _weigh({name: leaf for key, tree in trees for name, leaf in _leaves(tree, key).items()})
        if not stored:
            raise _failure("agent-not-restored", "{} has no ckpt.{} with weights.".format(folder, number), path=folder)
        self.policy = {name.split("/")[0] for name in stored}
        slim = any(name.startswith("target_params") for name in manifest.get("dropped", ()))
        self.untrained = set(_TARGET_KEYS) if slim else set()
        for name in [*self.policy, *_TARGET_KEYS, "action"]:
            if not any(name in vars(kind) for kind in type(self.agent).__mro__):
                setattr(type(self.agent), name, _Observed(name))

        def read() -> _Weights:
            trees = [_leaves(getattr(self.agent, key, None), key) for key in sorted(self.policy)]
            return _weigh({name: leaf for tree in trees for name, leaf in tree.items()})

        return stored, set(stored), read

    def plan_tensorflow(self, stored: _Weights, manifest: Dict[str, Any]) -> Any:
        agent, tf = self.agent, _tf1()
        with agent._sess.graph.as_default():
            saver = vars(agent).setdefault("_rlsubmit_saver", getattr(agent, "_saver", None))
            saved = getattr(saver, "_var_list", None) or tf.global_variables()
            variables = dict(saved) if isinstance(saved, dict) else {v.op.name: v for v in saved}
            idle = {n for n in variables if _OPTIMIZER.search(n) or re.match(r"Target(_\d+)?/", n)}
            wanted = {name: variable for name, variable in variables.items() if name in stored or name not in idle}
            needed = {name for name in stored if re.match(r"Online(_\d+)?/", name) and not _OPTIMIZER.search(name)}
            _compare(stored, needed, _declared(wanted), self.specs(manifest.get("observation_shape")), values=False)
            if len(wanted) < len(variables):
                agent._saver = tf.train.Saver(var_list=wanted)
        if not self.policy:
            _on_run(agent._sess, self.ran)
        self.policy = {variable.op.name for variable in wanted.values()}
        self.untrained = {variable.op.name for variable in variables.values()} - self.policy
        # A step counter of the entrant's may move on in evaluation. The network may not.
        fixed = {name: v for name, v in wanted.items() if name in needed or (not needed and name not in idle)}
        return stored, needed, _reader(agent._sess, fixed)

    def accept(self, proof: Callable[[], None]) -> None:
        self.proof, self.checked = proof, False
        _tally.evaluations = _tally.evaluations or 0
        self.agent.eval_mode = True
        if hasattr(self.agent, "log_alpha"):
            # SAC acts at random, even in evaluation mode, until its replay holds more than this. Zero is not enough.
            self.agent.min_replay_history = -1

    def find_restore(self) -> None:
        """`unbundle` was never called, but the entry may have loaded the weights by its own means."""
        folders = _packed_folders()
        for folder in folders:
            stored, needed, read = self.plan(_manifest(folder), folder, iteration(folder), None)
            if all(stored.get(name) == weight for name, weight in read().items()):
                self.accept(_prove(stored, needed, read, self.specs()))
                return
        message = "The agent was asked to act, but no checkpoint was restored into it."
        if self.looked_in and not glob.glob(os.path.join(glob.escape(self.looked_in), "sentinel_*")):
            message += " The Runner found none in {}.".format(self.looked_in)
        if folders:
            message += " rlsubmit_eval.restore(agent) loads the one in {}.".format(os.path.relpath(folders[0]))
        raise _failure("agent-not-restored", message, path=self.looked_in)

    def used(self, names: FrozenSet[str]) -> None:
        if self.acting and names & self.untrained:
            message = "The agent acts with {}, which slimming dropped. Pack with --no-slim."
            raise _failure("weights-mismatch", message.format(min(names & self.untrained)))
        if self.proof and names & self.policy.union(_TARGET_KEYS):
            _tally.evaluated()
            self.consulted = self.acting

    def read(self, attribute: str) -> None:
        self.used(frozenset([attribute]))

    def ran(self, fetches: Any, variables: FrozenSet[str], result: Any) -> None:
        self.used(variables)
        if self.acting and fetches is getattr(self.agent, "_q_argmax", None):
            self.choice = result

    def act(self, method: str, original: Any, *args: Any, **kwargs: Any) -> Any:
        if self.acting:
            return original(*args, **kwargs)
        if self.proof is None:
            self.find_restore()
        elif not self.checked:
            self.proof()  # Initialising the variables after the restore would undo it.
        if method == "begin_episode" and not self.in_runner:
            _tally.end()
        elif method == "step":
            _tally.rewarded(kwargs.get("reward", args[0] if args else None))
        self.agent.eval_mode = self.checked = self.acting = True
        self.consulted, self.choice = False, None
        try:
            action = original(*args, **kwargs)
        except ValueError:
            self.explain(kwargs.get("observation", args[-1] if args else None))
            raise
        finally:
            self.acting = False
        # JAX agents evaluate the network even for a step on which they explore.
        consulted = self.consulted and getattr(self.agent, "epsilon_eval", 0) < 0.5
        _tally.acted(action, (action if self.choice is None else self.choice) if consulted else None)
        return action

    def explain(self, observation: Any) -> None:
        import numpy

        specs = self.specs()
        if specs.live_shape and hasattr(observation, "shape") and observation.size != numpy.prod(specs.live_shape):
            specs.live_shape = observation.shape
            raise specs.mismatch()

    def end_episode(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        self.agent.eval_mode = True
        result = original(*args, **kwargs)
        if _tally.steps and not self.acting:
            _tally.rewarded(kwargs.get("reward", args[0] if args else None))
            if not self.in_runner:
                _tally.end()
        return result
