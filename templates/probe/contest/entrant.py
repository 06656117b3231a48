"""An entry's policy as a referee sees it: it gives a legal action in time, or is at fault."""

import math
import socket
import time
from typing import Any, Dict

from ..legal import legal_action, require_unmasked
from .wire import Wire

MOST_ACTION_BYTES = 2**20
_GRACE_SECONDS = 3  # How long after its limit an action still counts as slow, and not as never given.
_EXCUSES = ("no-policy", "agent-not-restored", "invalid-action", "out-of-memory")


class Fault(Exception):
    """The entry's. Its arguments are a rule's name and a message."""


class Entrant:
    def __init__(self, wire: Wire, limits: Dict[str, Any]) -> None:
        self.wire, self.limits = wire, limits
        self.steps = 0
        self.spent = self.slowest = 0.0
        self.has_hung_up = False

    def ask(self, observation: Any, is_first: bool, space: Any, masks: Dict[str, Any]) -> Any:
        """The first answer includes the loading."""
        limit = self.limits["action_timeout" if self.steps else "load_timeout"] or math.inf
        started, left = time.perf_counter(), self.limits["timeout"] - self.spent
        self.wire.deadline = started + min(limit + _GRACE_SECONDS, left)
        try:
            self.wire.send(observation=observation, is_first=is_first, **masks)
            action = self.heard(space, masks.get("action_masks"))
        except socket.timeout:
            waited = f"The entry gave no action in {time.perf_counter() - started:.1f} s"
            used_up = f"The entry's {self.limits['timeout']:g} s for all its actions were used up"
            raise Fault("timed-out", used_up if left < limit + _GRACE_SECONDS else waited) from None
        except ConnectionError:
            self.has_hung_up = True
            raise Fault("agent-crashed", "The entry ended without a word") from None
        seconds = time.perf_counter() - started
        if seconds > limit:
            raise Fault("slow-action", f"The action took {seconds:.2f} s, and the limit is {limit:g} s")
        self.spent, self.slowest = self.spent + seconds, max(self.slowest, seconds if self.steps else 0)
        self.steps += 1
        return action

    def heard(self, space: Any, masks: Any) -> Any:
        answer: Dict[str, Any] = {}
        try:
            answer = self.wire.receive()
            if "excuse" in answer:
                rule = answer["excuse"] if answer["excuse"] in _EXCUSES else "agent-crashed"
                raise Fault(rule, str(answer["message"])[:1000])
            action = legal_action(answer["action"], space)
            require_unmasked(action, space, masks)
            return action
        except (OSError, Fault):
            raise
        except Exception as error:
            shown = repr(answer["action"])[:100] if "action" in answer else "The answer"
            raise Fault("invalid-action", f"{shown} is no action: {str(error)[:300]}") from None
