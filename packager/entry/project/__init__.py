"""The entrant's project: where she trained, what of it the entry needs, and the copies that it has."""
