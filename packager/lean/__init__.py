"""Exporting a policy, so that an entry can do without its framework."""
