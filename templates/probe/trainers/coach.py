"""RL Coach, whose agent is not watched. An action counts as the policy's if the network ran since the last one."""

from typing import Any, FrozenSet, Set

from ...loader.hooks import _when_imported, _wrap
from ..choices import pending_choices
from ..entry import listens_to
from ..environments import watch_class
from ..episodes import ledger
from ..shares import Choice
from ..values import numbers_of
from .sessions import after_each_run


class _Network:
    has_run = False


@listens_to("coach")
def _watch_coach() -> None:
    _when_imported(lambda name: name.endswith("rl_coach.environments.environment"), _patch_environment)


@listens_to("graph-restored")
def _watch_network(session: Any, names: Set[str]) -> None:
    def on_run(fetches: Any, variables_used: FrozenSet[str], result: Any) -> None:
        _Network.has_run = _Network.has_run or not variables_used.isdisjoint(names)

    after_each_run(session, on_run)
    ledger.policy_was_asked = True  # From here on, an action without a run of the network is not the policy's.


def _patch_environment(module: Any) -> None:
    def step(original: Any, environment: Any, action: Any) -> Any:
        if _Network.has_run:
            _Network.has_run = False
            pending_choices.offer(environment, Choice(numbers_of(action)))
        return original(environment, action)

    watch_class(module.Environment, reset="reset_internal_state")
    _wrap(module.Environment, "step", step)
