"""Kaggle's simulation competitions."""
