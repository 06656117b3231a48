"""An environment's actions: how many there are, and which are legal now."""

import contextlib
from typing import Any, Dict, Optional

from .verifying import _actions_mismatch

_MASKS_NEEDED = "This policy needs the legal actions: act(observation, action_masks=masks)."


def _action_count(environment: Any) -> Optional[int]:
    with contextlib.suppress(AttributeError, TypeError):
        return int(environment.action_space.n)
    return None


def _require_actions(trained: Optional[int], environment: Any) -> None:
    live = _action_count(environment)
    if trained and live and trained != live:
        raise _actions_mismatch(trained, live)


def _masks_of(environment: Any) -> Dict[str, Any]:
    """The legal actions, as an argument for a policy, if the environment or one that it wraps knows them."""
    while environment is not None and not hasattr(environment, "action_masks"):
        environment = getattr(environment, "env", None)
    return {} if environment is None else {"action_masks": environment.action_masks()}
