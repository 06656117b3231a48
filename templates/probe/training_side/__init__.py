"""What runs in the training interpreter, to record a reference."""
