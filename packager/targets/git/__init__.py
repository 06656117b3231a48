"""A submission as a git tag."""
