"""Kaggle's games, and the seats in which its own runner starts an archive."""
