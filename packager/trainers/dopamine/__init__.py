"""Dopamine."""
