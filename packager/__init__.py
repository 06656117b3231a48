"""Package a trained reinforcement-learning agent as a tested git tag."""

__version__ = "0.1.0"
