"""A training run of any trainer: finding it, choosing an iteration, and stripping that."""
