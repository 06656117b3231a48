"""What is recorded while an entry plays: events, episodes and traces."""
