"""Settings of the garbage collector."""

import gc


def collect_in_short_pauses() -> None:
    # Requests in flight alone cross the default threshold, and collecting them finds next to nothing.
    gc.freeze()
    gc.set_threshold(20_000)
