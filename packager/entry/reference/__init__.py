"""Playing the reference on the training side."""
