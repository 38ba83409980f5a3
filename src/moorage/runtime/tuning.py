"""Every limit and deadline of the runtime, and the backoff that they shape."""

import random

from msgspec import Struct


class Tuning(Struct, frozen=True, kw_only=True):
    connect_seconds: float = 5.0
    request_seconds: float = 30.0
    # How often token and certificate files are read again.
    reread_seconds: float = 60.0

    page_size: int = 500
    watch_silence_seconds: float = 90.0
    # How often to look for the CRD of an optional kind.
    absent_seconds: float = 10.0
    first_backoff_seconds: float = 0.1
    max_backoff_seconds: float = 5.0

    writes_in_flight: int = 64
    max_retry_after_seconds: float = 30.0
    # After a decision, events gather for this long before the next one.
    gather_seconds: float = 0.004
    stuck_seconds: float = 60.0

    event_buffer: int = 4096
    # The gap between Events while a controller's requests are in flight.
    event_trickle_seconds: float = 0.1
    # Repeats of an Event gather for this long before its series is updated.
    event_series_seconds: float = 10.0
    log_window_seconds: float = 30.0

    lease_seconds: int = 15
    lease_renew_seconds: float = 2.0
    lease_request_seconds: float = 3.0
    # How long after a renewal a leader may send.
    lease_send_seconds: float = 10.0
    # A standby takes a dead leader's Lease this much early, to have caught up when it runs out.
    lease_margin_seconds: float = 3.0
    # How long a leader that stops waits for its writes, and then its Events, before it releases its Lease.
    handover_seconds: float = 1.0
    handover_flush_seconds: float = 0.2
    # Up to this many objects are listed again at a takeover. With more, the watch is given time to catch up.
    relist_limit: int = 2000
    catch_up_seconds: float = 3.0

    drain_seconds: float = 10.0
    flush_seconds: float = 2.0


class Backoff:
    """Delays that double up to a cap, with jitter so that clients do not return in step."""

    def __init__(self, tuning: Tuning) -> None:
        self._tuning = tuning
        self.reset()

    def reset(self) -> None:
        self._ceiling = self._tuning.first_backoff_seconds

    def next(self, retry_after: float = 0.0) -> float:
        delay = self._ceiling * random.uniform(0.5, 1.0)
        self._ceiling = min(self._ceiling * 2, self._tuning.max_backoff_seconds)
        return max(delay, retry_after)
