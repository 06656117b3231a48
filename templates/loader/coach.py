"""RL Coach."""

import os
from typing import Any

from .base import _failure, _installers, _tell
from .hooks import _when_imported, _wrap
from .packed import _required_manifest
from .sessions import _declared, _reader
from .verifying import _compare, _prove, _recorded, _Specs


def _install_coach() -> None:
    _when_imported(lambda name: name.endswith("rl_coach.graph_managers.graph_manager"), _patch_graph_manager)
    _tell("coach")


def _patch_graph_manager(module: Any) -> None:
    def restore(original: Any, manager: Any) -> None:
        path = manager.task_parameters.checkpoint_restore_path
        if not path:
            raise _failure("agent-not-restored", "The graph was created without a checkpoint_restore_path.")
        manifest = _required_manifest(path if os.path.isdir(path) or ".ckpt" not in path else os.path.dirname(path))
        # Coach reads a distributed run's global network into the online one, and never saves the target.
        stored = {name.replace("global/", "online/"): weight for name, weight in _recorded(manifest).items()}
        variables = {v.op.name: v for v in manager.sess.graph.get_collection("variables") if "/target" not in v.name}
        needed = {name.replace("global/", "online/") for name in _recorded(manifest, "policy")}
        policy = {name: variable for name, variable in variables.items() if name in needed} or variables
        environment = manager.environments[0]
        observation = getattr(environment.state_space, "sub_spaces", {}).get("observation")
        actions = getattr(environment.action_space, "actions", None)
        specs = _Specs(None, getattr(observation, "shape", None), actions and len(actions))
        _compare(stored, needed, _declared(variables), specs, values=False)
        original(manager)
        _prove(stored, needed, _reader(manager.sess, policy), specs)
        _tell("graph-restored", session=manager.sess, names=set(policy))

    _wrap(module.GraphManager, "restore_checkpoint", restore)
    _wrap(module.GraphManager, "save_checkpoint", lambda *args: None)


_installers.append(_install_coach)
