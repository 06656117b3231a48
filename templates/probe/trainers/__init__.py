"""The watch on each trainer's policies. These modules listen to the loader."""

from . import coach, dopamine, pytorch, sb3, sessions, tf_agents

__all__ = ["coach", "dopamine", "pytorch", "sb3", "sessions", "tf_agents"]
