"""Playing an entry, and judging how it played."""
