"""What is taken from an environment for the report: a random policy's returns, and a clip."""

import base64
import contextlib
import io
import os
import time
from typing import Any, List, Optional

from .evidence import _emit, _here
from .steps import _random_episode

_SURVEY_SECONDS = 5
_CLIP_FRAMES = 150


class _Exhibits:
    def __init__(self) -> None:
        self.random_episodes = int(os.environ.get("RLSUBMIT_RANDOM_EPISODES") or 0)
        self.frames: Optional[List[Any]] = [] if os.environ.get("RLSUBMIT_CLIP") else None
        self.filmed: Any = None

    def survey(self, environment: Any, max_steps: Optional[int]) -> None:
        """Plays at random, once. The environment must be between episodes."""
        wanted, self.random_episodes = self.random_episodes, 0
        deadline, game_over = time.time() + _SURVEY_SECONDS, vars(environment).get("game_over")
        _here.unwatched = True
        with contextlib.suppress(Exception):  # It may have no action space to draw from.
            for _ in range(wanted):
                total, finished = _random_episode(environment, max_steps, deadline)
                if finished:
                    _emit("random", total=total)
        _here.unwatched = False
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
            _emit("clip", gif=base64.b64encode(gif.getvalue()).decode())


_exhibits = _Exhibits()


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
