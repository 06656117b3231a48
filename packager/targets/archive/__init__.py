"""What the targets that take an archive share."""
