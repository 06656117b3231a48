"""From what was recorded to findings."""
