"""Exporting a policy in its entry's full image, and learning what a lean image needs."""
