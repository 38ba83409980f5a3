"""Fault injection: the real controllers on a cluster where things go wrong, judged by the oracles."""
