"""Kubernetes objects, and the events and commands that controllers exchange with the world."""
