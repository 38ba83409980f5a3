"""Kueue's API: `Admission` gives Workloads quota, and `jobs` makes and follows the Workloads of jobs."""
