"""Clusters to try Moorage on, simulated and real, and the tools that judge it there."""
