"""This machine's files and signals."""
