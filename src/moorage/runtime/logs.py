"""A log that stays readable under a flood, and that users' text cannot forge lines in."""

import asyncio
import logging
import time

from msgspec import Struct

_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)}
_LINES_PER_TOPIC = 10


class _Formatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:
        return super().formatMessage(record).translate(_ESCAPES)


def configure_logging(level: int = logging.INFO) -> None:
    """Log to stderr, one line a record, with times in UTC."""
    handler = logging.StreamHandler()
    layout = "%(asctime)s.%(msecs)03dZ %(levelname)-7s %(message)s"
    handler.setFormatter(_Formatter(layout, "%Y-%m-%dT%H:%M:%S"))
    logging.basicConfig(level=level, handlers=[handler], force=True)


class _Window(Struct):
    timer: asyncio.TimerHandle
    logged: set[str]
    held_back: int = 0
    last: str = ""


class MergedLog:
    """Logs a topic's first few distinct warnings at once, and sums up the rest when the window closes."""

    def __init__(self, window_seconds: float) -> None:
        self._log = logging.getLogger("moorage.runtime")
        self._seconds = window_seconds
        self._windows: dict[str, _Window] = {}

    def warn(self, topic: str, message: str) -> None:
        window = self._windows.get(topic)
        if window is None:
            timer = asyncio.get_running_loop().call_later(self._seconds, self._close, topic)
            window = self._windows[topic] = _Window(timer, set())
        if message in window.logged or len(window.logged) >= _LINES_PER_TOPIC:
            window.held_back += 1
            window.last = message
        else:
            window.logged.add(message)
            self._log.warning("%s", message)

    def flush(self) -> None:
        for topic in list(self._windows):
            self._close(topic)

    def _close(self, topic: str) -> None:
        window = self._windows.pop(topic)
        window.timer.cancel()
        if window.held_back:
            self._log.warning("%d more like this: %s", window.held_back, window.last)
