"""Episodes, each counted by itself, whichever thread or process plays it.

One is reported as it begins and as it ends, so rlsubmit knows of an unfinished one however the process leaves.
"""

import collections
import itertools
import os
import threading
import time
import weakref
from typing import Any, Dict, List, Optional

from .entry import listens_to
from .evidence import emit, this_thread
from .processes import own_memory
from .restores import restores
from .shares import Choice, Shares
from .values import Numbers

_PROGRESS_SECONDS = 1


class _Ledger:
    """What this process has played."""

    def __init__(self) -> None:
        self.ids = itertools.count(1)
        self.numbers = itertools.count(1)
        self.open: Any = weakref.WeakSet()
        self.lock = threading.RLock()
        self.finished_in_environments = 0
        self.unclaimed: Any = collections.deque(maxlen=100)  # Finished, and not yet met by a `record_episode`.
        self.by_hand = False  # Once the entry calls `record_episode`, an agent's own ends of episodes do not count.
        self.policy_was_asked = False
        self.has_acted = False
        self.reported_at = 0.0

    def open_episodes(self) -> List["Episode"]:
        with self.lock:
            return list(self.open)

    def open_in_this_thread(self) -> List["Episode"]:
        thread = threading.get_ident()
        return [one for one in self.open_episodes() if one.thread == thread and one.pid == os.getpid()]


ledger = _Ledger()


class Episode:
    def __init__(self, side: str) -> None:
        self.side = side  # Who shows it: an "environment", an "agent", or the "entry" by `record_episode` alone.
        self.id = next(ledger.ids)
        self.number = 0  # Among the finished ones.
        self.pid, self.thread = os.getpid(), threading.get_ident()
        self.steps = 0
        self.total: Optional[float] = None
        self.shares = Shares()
        self.action_seconds, self.timed_actions, self.slowest_action = 0.0, 0, 0.0
        self.is_announced = False
        self.is_open = True
        self.agent_ended = False  # The agent was told that it is over. In Atari, so it is at each lost life.
        self.taken_by: Optional[Episode] = None  # For an agent's: the environment's episode that took its last choice.
        self.exception: Any = None  # The place of one that was raised since the last step.
        with ledger.lock:
            ledger.open.add(self)
        this_thread.episode = self

    def announce(self) -> None:
        if not self.is_announced:
            self.is_announced = True
            emit("began", id=self.id, side=self.side, thread=self.thread, has_policy=restores.any)

    def acted(self, choice: Optional[Choice], action: Numbers, seconds: Optional[float], bounds: Any = None) -> None:
        if not self.is_open:
            return
        self.pid, self.thread, this_thread.episode = os.getpid(), threading.get_ident(), self
        self.announce()
        self.steps += 1
        self.agent_ended = False
        self.shares.count(choice, action, bounds)
        if not ledger.has_acted:
            ledger.has_acted = True
            emit("acted")
        if seconds is not None:
            self.timed_actions += 1
            self.action_seconds += seconds
            self.slowest_action = max(self.slowest_action, seconds)
        if time.time() > ledger.reported_at + _PROGRESS_SECONDS:
            ledger.reported_at = time.time()
            emit("progress", steps=self.steps)

    def rewarded(self, reward: Any) -> None:
        import numpy

        try:
            self.total = (self.total or 0.0) + float(numpy.asarray(reward, "f8").sum())
        except (TypeError, ValueError):
            return  # Several agents' rewards, say. `record_episode` can give the return.

    def figures(self) -> Dict[str, Any]:
        # With the policy out of sight, in another process or in a loop of the entrant's own, no action can be judged.
        shares = self.shares if ledger.policy_was_asked else Shares()
        return dict(
            shares.summary(),
            id=self.id,
            side=self.side,
            steps=self.steps,
            timed_actions=self.timed_actions,
            action_seconds=self.action_seconds,
            slowest_action=self.slowest_action,
            own_memory=own_memory(),
        )

    def close(self) -> bool:
        """Returns whether it was still open."""
        with ledger.lock:
            was_open, self.is_open = self.is_open, False
            ledger.open.discard(self)
        return was_open

    def finish(self, total: Any = None, steps: Any = None, claimed: bool = False) -> None:
        if not self.close():
            return
        restores.verify_again()
        self.number = next(ledger.numbers)
        self.steps = int(steps or self.steps)
        self.report(self.total if total is None else float(total))
        ledger.finished_in_environments += self.side == "environment"
        if not claimed:
            ledger.unclaimed.append(self)

    def report(self, total: Optional[float]) -> None:
        self.total = total
        emit("episode", number=self.number, total=total, evaluations=restores.evaluations, **self.figures())

    def leave(self) -> None:
        """The entry has moved on. Unless the agent was told of an end, the episode stays unfinished."""
        if self.agent_ended:
            self.finish()
        elif self.close() and self.is_announced:
            emit("abandoned", **self.figures())

    def withdraw(self) -> None:
        """For an agent's episode that an environment shows too, and better."""
        if self.close() and self.is_announced:
            emit("withdrawn", id=self.id)


def leave_ended_episodes(episodes_left: List[Episode]) -> None:
    for episode in episodes_left:
        if episode.agent_ended and episode.pid == os.getpid():
            episode.finish()


@listens_to("episode-recorded")
def record_episode(total: float, steps: Optional[int]) -> None:
    restores.require()
    ledger.by_hand = True
    with ledger.lock:
        ours = [one for one in ledger.unclaimed if one.thread == threading.get_ident()]
        counted = next((one for one in ours if one.total == total), ours[-1] if ours else None)
        for episode in ours:
            if episode is counted or episode.side == "agent":
                ledger.unclaimed.remove(episode)
    if counted:  # The hooks saw this episode end.
        counted.report(float(total))
        return
    under_way = [one for one in ledger.open_in_this_thread() if one.steps]
    under_way.sort(key=lambda one: (one.side == "environment", one is this_thread.episode))
    (under_way[-1] if under_way else Episode("entry")).finish(total, steps, claimed=True)
