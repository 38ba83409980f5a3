"""Drains backlogs on a real API server with Moorage and with kube-scheduler: `python -m benchmarks`."""
