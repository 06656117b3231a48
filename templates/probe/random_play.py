"""What is taken from an environment for the report: a random policy's returns, and a clip."""

import base64
import contextlib
import io
import os
import random
import time
from typing import Any, List, Optional, Tuple

from ..loader.steps import _read_step
from .entry import loader
from .evidence import JOB, emit, this_thread

_SURVEY_SECONDS = 5
_CLIP_FRAMES = 150
_MOST_SEATS = 4


class _Exhibits:
    def __init__(self) -> None:
        self.random_episodes = int(os.environ.get("RLSUBMIT_RANDOM_EPISODES") or 0)
        self.frames: Optional[List[Any]] = [] if os.environ.get("RLSUBMIT_CLIP") else None
        self.filmed: Any = None

    def survey(self, environment: Any, max_steps: Optional[int]) -> None:
        """Plays at random, once. The environment must be between episodes."""
        wanted, self.random_episodes = self.random_episodes, 0
        deadline = time.time() + JOB.get("survey_seconds", _SURVEY_SECONDS)
        game_over = vars(environment).get("game_over")
        this_thread.unwatched = True
        with contextlib.suppress(Exception):  # It may have no action space to draw from.
            for _ in range(wanted):
                play = _random_seats if type(environment).__name__ == "_Turns" else _random_episode
                total, finished = play(environment, max_steps, deadline)
                if finished:
                    emit("random", total=total)
        this_thread.unwatched = False
        if game_over is not None:
            environment.game_over = game_over  # Dopamine's loops read it after the step.

    def film(self, environment: Any, episode: Any) -> None:
        """Takes every other step of the first episode."""
        self.filmed = self.filmed or episode
        if self.frames is None or episode is not self.filmed:
            return
        if episode.is_open and episode.steps % 2 and len(self.frames) < _CLIP_FRAMES:
            frame = _frame(environment)
            self.frames = None if frame is None else [*self.frames, frame]
        elif not episode.is_open and self.frames:
            gif, frames, self.frames = io.BytesIO(), self.frames, None
            frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=60, loop=0)
            emit("clip", gif=base64.b64encode(gif.getvalue()).decode())


exhibits = _Exhibits()


def _frame(environment: Any) -> Any:
    with contextlib.suppress(Exception):  # No Pillow, no display, or nothing to render.
        from PIL import Image

        while not hasattr(environment, "unwrapped"):  # Dopamine's, TF-Agents' and Coach's wrappers.
            environment = next(
                getattr(environment, n) for n in ("environment", "gym", "env") if hasattr(environment, n)
            )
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


def _random_action(environment: Any) -> Any:
    import numpy

    if hasattr(environment, "action_space") and not hasattr(environment, "action_spec"):
        return environment.action_space.sample()
    spec = environment.action_spec()
    if numpy.issubdtype(spec.dtype, numpy.integer):
        return numpy.asarray(numpy.random.randint(spec.minimum, spec.maximum + 1, spec.shape), spec.dtype)
    return numpy.asarray(numpy.random.uniform(spec.minimum, spec.maximum, spec.shape), spec.dtype)


def _random_episode(environment: Any, max_steps: Optional[int], deadline: float) -> Tuple[float, bool]:
    """Returns a random policy's return, and whether its episode finished in time."""
    if hasattr(environment, "reset_internal_state"):  # Coach's name for it.
        environment.reset_internal_state(True)
    else:
        environment.reset()
    total, steps = 0.0, 0
    while time.time() < deadline:
        step = _read_step(environment, environment.step(_random_action(environment)))
        total, steps = total + float(step.reward), steps + 1
        if step.done or steps == max_steps:
            return total, True
    return total, False


def _random_seats(turns: Any, max_steps: Optional[int], deadline: float) -> Tuple[float, bool]:
    """The mean return of a random policy in one seat after another, while the entry's policy has the rest."""
    choose, totals = loader._for_each_agent(turns.policy, turns), []
    for seat in random.sample(range(len(turns.agents)), min(len(turns.agents), _MOST_SEATS)):
        observation, steps = turns.reset()[0], 0
        turns.policy.reset()
        while not turns.is_over and steps != max_steps:
            if time.time() > deadline:
                return 0, False
            action = random_turn(turns) if turns.seat == seat else choose(observation)
            observation, steps = turns.step(action)[0], steps + 1
        totals.append(turns.returns[seat])
    return sum(totals) / len(totals), True


def random_turn(turns: Any) -> Any:
    import numpy

    mask = turns.masks.get("action_masks")
    is_flat = isinstance(mask, list) or hasattr(mask, "astype")
    return turns.action_space.sample(*([] if mask is None else [numpy.asarray(mask, "i1") if is_flat else mask]))
