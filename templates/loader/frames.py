"""Stacking frames, for observations that are an array or a dictionary of them."""

from typing import Any, Optional


def _each_array(function: Any, *nests: Any) -> Any:
    if isinstance(nests[0], dict):
        return {key: function(*(nest[key] for nest in nests)) for key in nests[0]}
    return function(*nests)


class _FrameStack:
    """The newest frame comes last, and an episode begins with zeros before it."""

    def __init__(self, size: int, axis: Optional[int] = None) -> None:
        self.size, self.axis = size, axis
        self.frames: Any = None

    def axis_of(self, frame: Any) -> int:
        """Unless one is given, VecFrameStack's choice: an image's channels, and otherwise the last."""
        is_channels_first = frame.dtype == "uint8" and frame.ndim == 3 and frame.shape[0] == min(frame.shape)
        return self.axis or (0 if is_channels_first else -1)

    def push(self, observation: Any) -> Any:
        import numpy

        def blank(frame: Any) -> Any:
            return numpy.concatenate([numpy.zeros_like(frame)] * self.size, self.axis_of(frame))

        def pushed(frames: Any, frame: Any) -> Any:
            axis = self.axis_of(frame)
            return numpy.concatenate([numpy.split(frames, [frame.shape[axis]], axis)[1], frame], axis)

        if self.size == 1:
            return observation
        self.frames = _each_array(
            pushed, _each_array(blank, observation) if self.frames is None else self.frames, observation
        )
        return self.frames
