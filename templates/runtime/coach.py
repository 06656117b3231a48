"""RL Coach."""

import os
from typing import Any, FrozenSet

from .choices import _pending
from .environments import _watch_class
from .evidence import _EVIDENCE, _failure
from .hooks import _when_imported, _wrap
from .ledger import _ledger
from .packed import _required_manifest
from .proof import _compare, _prove, _recorded, _Specs
from .sessions import _declared, _on_run, _reader
from .shares import _Choice
from .start import _installer
from .values import _numbers

_consulted = [False]


@_installer
def _install_coach() -> None:
    _when_imported(lambda name: name.endswith("rl_coach.graph_managers.graph_manager"), _patch_graph_manager)
    _when_imported(lambda name: name.endswith("rl_coach.environments.environment"), _patch_coach_environment)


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

        def ran(fetches: Any, behind: FrozenSet[str], result: Any) -> None:
            _consulted[0] = _consulted[0] or not behind.isdisjoint(policy)

        _on_run(manager.sess, ran)
        _ledger.policy_was_asked = True  # From here on, an action without a run of the network is not the policy's.

    _wrap(module.GraphManager, "restore_checkpoint", restore)
    _wrap(module.GraphManager, "save_checkpoint", lambda *args: None)


def _patch_coach_environment(module: Any) -> None:
    def step(original: Any, environment: Any, action: Any) -> Any:
        # Coach's agent is not watched. An action counts as the policy's if the network ran since the last one.
        if _consulted[0]:
            _consulted[0] = False
            _pending.offer(environment, _Choice(_numbers(action)))
        return original(environment, action)

    if _EVIDENCE:
        _watch_class(module.Environment, reset="reset_internal_state")
        _wrap(module.Environment, "step", step)
