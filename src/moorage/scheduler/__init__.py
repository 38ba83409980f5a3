"""The pod scheduler: queues, quotas and node fit, with no I/O."""
