"""A referee and its players, each in a container of its own, for `compare` and `score`."""
