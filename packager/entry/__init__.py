"""Making an entry: the project's files, the scaffold, the reference and the candidate commit."""
