"""TF-Agents."""
