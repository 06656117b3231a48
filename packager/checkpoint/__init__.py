"""Training checkpoints: recognising, choosing, verifying and stripping them, without their frameworks."""
