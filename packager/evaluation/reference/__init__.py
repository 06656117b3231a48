"""The reference: how the agent plays on the training side, which an entry is held to."""
