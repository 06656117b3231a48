"""Git and Git LFS."""
