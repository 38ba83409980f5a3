"""Preemption: room taken back for a guarantee, for a DaemonSet, or after a lowered maximum."""
