"""An organiser's field: each entry is served from its own container to a referee, and the results are ranked."""
