"""Counting episodes, and how many of their actions were the policy's."""

import atexit
import base64
import collections
import contextlib
import io
import os
import sys
import time
from typing import Any, Callable, List, Optional, Set, Tuple

from .evidence import _EVIDENCE, _emit, _failure, episodes
from .proof import _proofs


def _plain(action: Any) -> Any:
    import numpy

    array = numpy.asarray(action)
    return array.item() if array.size == 1 and array.dtype.kind in "biuf" else repr(array.tolist())


class _Tally:
    def __init__(self) -> None:
        self.number = 0
        self.by_hand = False  # Once the entry calls record_episode, it alone ends episodes.
        self.environment: Any = None  # A Gym environment or a wrapper of one, to render.
        self.play_at_random: Optional[Callable[[], Tuple[float, bool]]] = None
        self.frames: Optional[List[Any]] = [] if os.environ.get("RLSUBMIT_CLIP") else None
        self.reported = 0.0
        self.evaluations: Optional[int] = None  # Of the policy, by any route. None where the hooks cannot see them.
        self.clear()

    def clear(self) -> None:
        self.steps = self.observed = 0
        self.total: Optional[float] = None
        self.pairs: Any = collections.Counter()

    def acted(self, action: Any = None, choice: Any = None) -> None:
        """`choice` is what the policy chose, or None if it was not asked. `action` is None if unseen."""
        self.steps += 1
        if not _EVIDENCE:
            return
        if action is not None and self.observed < 10000:
            self.observed += 1
            if choice is not None:
                self.pairs[_plain(choice), _plain(action)] += 1
        if time.time() > self.reported + 1:
            self.reported = time.time()
            _emit("progress", steps=self.steps)
        if self.frames is not None and self.steps % 2 and len(self.frames) < 150:
            frame = _frame(self.environment)
            self.frames = None if frame is None else [*self.frames, frame]

    def evaluated(self) -> None:
        self.evaluations = (self.evaluations or 0) + 1

    def rewarded(self, reward: Any) -> None:
        with contextlib.suppress(TypeError, ValueError):
            self.total = (self.total or 0.0) + float(reward)

    def followed(self) -> int:
        """An agent may translate its policy's choices, so any one-to-one mapping counts as following them."""
        actions = {action for _, action in self.pairs}
        if len(actions) == 1 and isinstance(min(actions), int):
            return sum(n for (choice, action), n in self.pairs.items() if choice == action)
        taken: Set[Tuple[str, Any]] = set()
        followed = 0
        for (choice, action), n in self.pairs.most_common():
            if choice == action or not {("choice", choice), ("action", action)} & taken:
                taken |= {("choice", choice), ("action", action)}
                followed += n
        return followed

    def finish(self, total: Any = None, steps: Any = None) -> None:
        self.number += 1
        if _EVIDENCE:
            evaluations = self.evaluations
            for again in _proofs:
                again()
            self.evaluations = evaluations  # Reading the weights to verify them is not playing.
            if self.frames:
                gif = io.BytesIO()
                self.frames[0].save(gif, "GIF", save_all=True, append_images=self.frames[1:], duration=60, loop=0)
                _emit("clip", gif=base64.b64encode(gif.getvalue()).decode())
            self.frames = None
            total = self.total if total is None else float(total)
            counts = {"observed": self.observed, "consulted": sum(self.pairs.values()), "followed": self.followed()}
            _emit(
                "episode",
                number=self.number,
                total=total,
                steps=int(steps or self.steps),
                evaluations=evaluations,
                **counts,
            )
        self.clear()
        if self.number == episodes():
            self.survey()

    def end(self, total: Any = None, steps: Any = None) -> None:
        if self.steps and not self.by_hand:
            self.finish(total, steps)

    def survey(self) -> None:
        """A random policy's returns, after the agent's own episodes so as not to disturb them."""
        play_episode, self.play_at_random = self.play_at_random, None
        deadline = time.time() + 3
        with contextlib.suppress(Exception):  # The entry may have closed its environment.
            for _ in range(int(os.environ.get("RLSUBMIT_RANDOM_EPISODES") or 0)):
                total, finished = play_episode() if play_episode and time.time() < deadline else (0.0, False)
                if finished:
                    _emit("random", total=float(total))


_tally = _Tally()


@atexit.register
def _close() -> None:
    # A run.sh without `exec` or `set -e` exits with code 0 however this process ends.
    crashed = hasattr(sys, "last_value")
    _emit("left", crashed=crashed)
    if _EVIDENCE and _proofs and not crashed:
        # A loop that never marks the end of an episode has played one. Otherwise this one was cut short.
        if not _tally.number or _tally.steps > 1:
            _tally.end()
        _tally.survey()


def _frame(environment: Any) -> Any:
    with contextlib.suppress(Exception):  # No Pillow, no display, or nothing to render.
        from PIL import Image

        while hasattr(environment, "environment"):
            environment = environment.environment
        game = environment.unwrapped
        if hasattr(getattr(game, "ale", None), "getScreenRGB") and not hasattr(game, "_get_image"):
            pixels = game.ale.getScreenRGB()
        elif "mode" in game.render.__code__.co_varnames or type(game).__module__.startswith("gym."):
            pixels = game.render(mode="rgb_array")
        else:
            mode, game.render_mode = game.render_mode, "rgb_array"
            try:
                pixels = game.render()
            finally:
                game.render_mode = mode
        image = Image.fromarray(pixels)
        image.thumbnail((360, 240))
        return image.convert("P")
    return None


def _episode(
    environment: Any, act: Callable[[Any], Any], max_steps: Optional[int], seconds: float
) -> Tuple[float, bool]:
    """One episode in a Gym, Gymnasium or Dopamine environment: its return, and whether it finished in time."""
    start = environment.reset()
    observation = start[0] if isinstance(start, tuple) and isinstance(start[-1], dict) else start
    total, steps, deadline = 0.0, 0, time.time() + seconds
    while time.time() < deadline:
        result = environment.step(act(observation))
        observation, total, steps = result[0], total + result[1], steps + 1
        if getattr(environment, "game_over", any(result[2:-1])) or steps == max_steps:
            return total, True
    return total, False


def _use_environment(environment: Any, max_steps: Optional[int]) -> None:
    _tally.environment = environment
    _tally.play_at_random = lambda: _episode(environment, lambda _: environment.action_space.sample(), max_steps, 5)


def record_episode(total_return: float, steps: Optional[int] = None) -> None:
    """Report an episode of your own loop, with its true return."""
    if not _proofs:
        raise _failure("agent-not-restored", "An episode was played before any weights were restored and verified.")
    if not _tally.by_hand and not _tally.steps and _tally.number:
        _tally.number -= 1  # The same episode that the hooks have just counted.
    _tally.by_hand = True
    _tally.finish(total_return, steps)


def play(act: Callable[[Any], Any], environment: Any, max_steps: Optional[int] = None) -> List[float]:
    """Play `episodes()` episodes in a Gym or Gymnasium environment with `act(observation)`, and report them."""

    def counted(observation: Any) -> Any:
        steps, action = _tally.steps, act(observation)
        if steps == _tally.steps:
            _tally.acted()
        return action

    returns = []
    _use_environment(environment, max_steps)
    for _ in range(episodes()):
        returns.append(float(_episode(environment, counted, max_steps, float("inf"))[0]))
        record_episode(returns[-1])
    return returns
