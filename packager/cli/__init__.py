"""Argument parsing and printing, and nothing else."""
