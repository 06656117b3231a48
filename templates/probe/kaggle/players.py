"""Those who take a seat at a Kaggle game: an archive, or one of the game's built-in agents."""

import json
import sys
from typing import Any, Dict, List, Optional, Tuple

from ..contest.seat_server import Seat
from ..seeds import mixed_seed
from ..values import packed

Move = Tuple[Any, Dict[str, Any]]  # An action or an exception, and the log of the call, as Kaggle's `step` takes them.
_MOST_RECORDED_BYTES = 64 * 2**20
_SECONDS_TO_ANSWER = 1  # Kaggle waits so much longer than the seat's own clock allows.


class Player:
    is_ours = False

    def __init__(self) -> None:
        self.last: Dict[str, Any] = {}  # The latest answer.
        self.failure: Optional[str] = None  # Its status, once it has failed.
        self.failed_at: Optional[int] = None

    def act(self, observation: Any) -> Move:
        raise NotImplementedError

    def leave(self) -> None:
        pass

    def figures(self) -> Dict[str, Any]:
        said: Dict[str, Any] = {
            key: self.last[key] for key in ("error", "shown", "load_seconds", "displaced_by") if key in self.last
        }
        return dict(said, is_ours=self.is_ours, status=self.failure or "DONE", failed_at=self.failed_at)


class BuiltIn(Player):
    def __init__(self, name: str, game: Any, position: int) -> None:
        super().__init__()
        self.agent, self.game, self.position = sys.modules["kaggle_environments"].Agent(name, game), game, position

    def act(self, observation: Any) -> Move:
        if hasattr(self.game, "os_state"):  # OpenSpiel's random agent needs what the game does not tell by default.
            observation.legalActions = self.game.os_state.legal_actions(self.position)
        action, log = self.agent.act(observation)
        self.last = {"error": log["stderr"].strip()[-500:]} if isinstance(action, BaseException) else {}
        return action, dict(log, duration=0)


class Archive(Player):
    def __init__(self, seat: Seat, game: Any, seed: int, *, is_ours: bool, is_recorded: bool) -> None:
        super().__init__()
        self.seat, self.game, self.seed, self.is_ours = seat, game, seed, is_ours
        self.room = _MOST_RECORDED_BYTES if is_recorded else 0
        self.calls: List[str] = []
        self.waits: List[float] = []  # For each call, with what the wire takes.
        self.seconds: List[List[float]] = []  # By Kaggle's clock. A new list begins whenever the game fills the bank.
        self.bank = self.left = 0.0
        self.peak = 0

    def act(self, observation: Any) -> Move:
        configuration, left = self.game.configuration, observation.remainingOverageTime
        seed = mixed_seed(self.seed, len(self.waits))
        self.seconds += [[]] if not self.seconds or left > self.left else []
        self.bank, self.left = max(self.bank, left), left
        call = {"observation": observation, "configuration": configuration, "seed": seed}
        answer = self.last = self.ask(call, configuration.actTimeout + left + _SECONDS_TO_ANSWER)
        self.seconds[-1].append(answer["seconds"])
        self.waits.append(answer["waited"])
        self.peak = max(self.peak, answer.get("peak", 0))

        action = answer.get("action")
        if answer.get("is_late"):
            action = sys.modules["kaggle_environments"].errors.DeadlineExceeded()
        elif "error" in answer:
            action = RuntimeError(answer["error"])
        return action, {"duration": answer["seconds"]}

    def ask(self, call: Dict[str, Any], patience: float) -> Dict[str, Any]:
        text = json.dumps(call)
        self.room -= len(text)
        self.calls += [text] if self.room > 0 else []
        return self.seat.ask(text, patience)

    def leave(self) -> None:
        self.seat.leave()

    def figures(self) -> Dict[str, Any]:
        calls = {"data": packed(self.calls), "waits": self.waits[: len(self.calls)]}
        return dict(super().figures(), seconds=self.seconds, bank=self.bank, peak=self.peak, calls=calls)
