"""Where a submission goes."""
