"""How long to wait after a write was refused."""

FIRST_SECONDS = 1.0
LONGEST_SECONDS = 10.0


def backoff_seconds(failures: int) -> float:
    """Return the wait after this many failures in a row: 1 s after the first, doubling up to 10 s."""
    # The exponent is capped so that no count of failures overflows a float.
    doublings = min(max(failures - 1, 0), 32)
    return min(FIRST_SECONDS * 2.0**doublings, LONGEST_SECONDS)
