"""The byte formats, read and written without their frameworks."""
