"""A Dopamine agent as a policy, and its environment, both built from the entry's gin files."""

import contextlib
import functools
import glob
import importlib
import importlib.util
import os
import re
import tempfile
from typing import Any, Callable, List, Optional

from .base import _ROOT, _failure
from .dopamine import restore
from .dopamine_guard import _DOPAMINE_FORMATS, _guard
from .dopamine_weights import _live_shapes
from .packed import _required_manifest
from .policy import _environment_makers, _policy_loaders
from .project import _import_project, _imported, _project_folders
from .sessions import _tf1
from .settings import _listed, _setting
from .verifying import _recorded, _reshaped, _size_in_training

_GIN_INCLUDE = re.compile(r"""^[ \t]*include[ \t]+['"](.+?)['"]""", re.MULTILINE)
_FIRST_AGENTS = (("implicit_quantile", "ImplicitQuantileAgent"), ("rainbow", "RainbowAgent"), ("dqn", "DQNAgent"))
_PROBE_ACTIONS = 2


def _gin_path(path: str) -> str:
    paths = [os.path.join(folder, path) for folder in _project_folders()]
    return next(filter(os.path.isfile, paths), paths[-1])


def _gin_text(path: str) -> str:
    """A gin file's statements, with those of the files that it includes from the entry."""
    path = _gin_path(path)
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8") as file:
        text = re.sub(r"#.*", "", file.read())
    return "\n".join([text, *map(_gin_text, _GIN_INCLUDE.findall(text))])


def _gin_files() -> List[str]:
    """Those of the settings, or else those in config/ that no other includes, with the bindings last."""
    if _listed("policy.gin_files"):
        return [os.path.join(_ROOT, path) for path in _listed("policy.gin_files")]
    found = [
        "config/" + os.path.basename(path) for path in glob.glob(os.path.join(glob.escape(_ROOT), "config", "*.gin"))
    ]
    included = {name for path in found for name in _GIN_INCLUDE.findall(_gin_text(path))}
    return sorted(set(found) - included, key=lambda path: (path == "config/bindings.gin", path))


class _Experiment:
    """The entry's configuration, and the classes of Dopamine's that it is for."""

    def __init__(self, with_tensorflow_agent: bool) -> None:
        if with_tensorflow_agent and importlib.util.find_spec("tf_keras"):
            os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
        files = _gin_files()
        self.gin = "\n".join(map(_gin_text, files))
        self.is_continuous = bool(re.search(r"continuous_domains|create_continuous_agent", self.gin))
        if self.is_continuous:
            os.environ.setdefault("MUJOCO_GL", "disable")  # Its Runner imports dm_control, which looks for a display.
        package = "dopamine.continuous_domains" if self.is_continuous else "dopamine.discrete_domains"
        if not importlib.util.find_spec(package):
            package = "dopamine.atari"
        self.module = importlib.import_module(f"{package}.run_experiment")
        if with_tensorflow_agent and hasattr(_tf1(), "disable_v2_behavior"):
            _tf1().disable_v2_behavior()  # As Dopamine's training command does.
        _import_project()
        own_factory = _setting("policy.create_agent")
        self.own_factory = _imported(own_factory) if own_factory else None
        self.parse(files)

    def parse(self, files: List[str]) -> None:
        gin = importlib.import_module("gin")
        if gin.config_is_locked():  # The entry has parsed its configuration itself.
            return
        if not files:
            raise _failure("agent-not-restored", "Dopamine needs its gin files. Name them in policy.gin_files.")

        def read(path: str) -> Any:
            return open(_gin_path(path))

        gin.config.register_file_reader(read, lambda path: os.path.isfile(_gin_path(path)))
        # Gin's reader of packages raises on a plain folder that is on Python's path, so ours must come before it.
        readers = getattr(gin.config, "_FILE_READERS", [])
        readers[1:] = readers[1:][-1:] + readers[1:-1]
        self.module.load_gin_configs([_gin_path(path) for path in files], [])

    def factory(self) -> Callable[..., Any]:
        """The function that a Runner calls to build the agent."""
        stock = getattr(self.module, "create_continuous_agent" if self.is_continuous else "create_agent", None)
        return self.own_factory or stock or self.create_first_generation_agent

    def create_first_generation_agent(self, sess: Any, environment: Any, summary_writer: Any = None) -> Any:
        """Dopamine 1 names its agent by a flag, so the gin files' bindings must tell."""
        package, name = next((agent for agent in _FIRST_AGENTS if agent[1] + "." in self.gin), _FIRST_AGENTS[-1])
        kind = getattr(importlib.import_module(f"dopamine.agents.{package}.{package}_agent"), name)
        return kind(sess, num_actions=environment.action_space.n)

    def runner_class(self) -> Any:
        prefix = "Continuous" if self.is_continuous else ""
        # A run without evaluation binds its environment on the TrainRunner.
        bound_on = set(re.findall(r"(\w+)\.create_environment_fn", self.gin))
        return getattr(
            self.module, f"{prefix}TrainRunner" if bound_on == {f"{prefix}TrainRunner"} else f"{prefix}Runner"
        )

    def clips_rewards(self) -> bool:
        with contextlib.suppress(ValueError):
            name = "ContinuousRunner" if self.is_continuous else "Runner"
            return bool(importlib.import_module("gin").query_parameter(f"{name}.clip_rewards"))
        return not self.is_continuous


@functools.lru_cache(maxsize=None)
def _experiment(kind: str) -> _Experiment:
    return _Experiment(kind == "dopamine-tf")


class _EnvironmentIsMade(Exception):
    pass


def _make_dopamine_environment(kind: str) -> Any:
    """Each generation's Runner makes it in its own way, and then asks for the agent. There it is stopped."""

    def stop(*args: Any, **kwargs: Any) -> None:
        raise _EnvironmentIsMade

    runner_class = _experiment(kind).runner_class()
    runner = runner_class.__new__(runner_class)
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(_EnvironmentIsMade):
        runner.__init__(scratch, stop)
    # Dopamine takes Gym's time limit off, and counts the steps in the Runner.
    runner._environment.max_steps_per_episode = runner._max_steps_per_episode
    return runner._environment


class _Lazy:
    """Stands in for an object that is made only if something is asked of it that is not known without it."""

    def __init__(self, make: Callable[[], Any], **known: Any) -> None:
        vars(self).update(known, _make=functools.lru_cache(maxsize=None)(make))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._make(), name)


def _build_agent(kind: str, environment: Any) -> Any:
    experiment = _experiment(kind)
    if experiment.is_continuous:
        return experiment.factory()(environment, summary_writer=None)
    if kind == "dopamine-jax":
        return experiment.factory()(None, environment, summary_writer=None)
    tf = _tf1()
    with tf.Graph().as_default():  # Its own, so that several agents have the same names for their variables.
        config = tf.ConfigProto(allow_soft_placement=True)
        config.gpu_options.allow_growth = True
        session = tf.Session(config=config)
        agent = experiment.factory()(session, environment, summary_writer=None)
        agent._sess.run(tf.global_variables_initializer())
    return agent


def _build_agent_without_environment(kind: str, manifest: Any) -> Any:
    """The number of actions is read off the weights, since a competition's environment may not be made twice."""
    real = _Lazy(lambda: _make_dopamine_environment(kind))

    def build(actions: int) -> Any:
        return _build_agent(kind, _Lazy(real._make, action_space=_Lazy(lambda: real.action_space, n=actions)))

    if _experiment(kind).is_continuous:
        return _build_agent(kind, real._make())
    agent = build(_PROBE_ACTIONS)
    reshaped = list(_reshaped(_recorded(manifest), _live_shapes(agent)).values())
    if not reshaped:
        return agent
    actions = _size_in_training(reshaped, -1, _PROBE_ACTIONS)
    return build(actions) if actions else _build_agent(kind, real._make())


class _DopaminePolicy:
    def __init__(self, folder: str, environment: Any) -> None:
        manifest = _required_manifest(folder)
        kind = manifest["format"]
        if environment is None:
            self.agent = _build_agent_without_environment(kind, manifest)
        else:
            self.agent = _build_agent(kind, environment)
        restore(self.agent, folder)
        self.clips_rewards = _experiment(kind).clips_rewards()
        self.reward: Optional[float] = None  # None at the start of an episode.

    def reset(self) -> None:
        self.reward = None

    def rewarded(self, reward: float) -> None:
        """Optional. Dopamine's own agents act without the reward, and an entrant's may not."""
        self.reward = max(-1.0, min(1.0, reward)) if self.clips_rewards else reward

    def require_environment(self, environment: Any) -> None:
        _guard(self.agent).require_actions_of(environment)

    def __call__(self, observation: Any) -> Any:
        import numpy

        reward, self.reward = self.reward, 0.0
        observation = numpy.asarray(observation)
        chosen = self.agent.begin_episode(observation) if reward is None else self.agent.step(reward, observation)
        action = numpy.asarray(chosen)
        return action.item() if action.ndim == 0 else action


_policy_loaders.update(dict.fromkeys(_DOPAMINE_FORMATS, _DopaminePolicy))
_environment_makers["dopamine-tf"] = functools.partial(_make_dopamine_environment, "dopamine-tf")
_environment_makers["dopamine-jax"] = functools.partial(_make_dopamine_environment, "dopamine-jax")
