"""Kueue's part in a run: queues, Jobs, the controllers around them, and the judges."""
