"""A structured log that stays readable under a flood, and that users' text cannot forge lines in.

Whatever a call passes as `extra` becomes a field: `key=value` after a line of text, or a key in JSON.
"""

import asyncio
import json
import logging
import re
import sys
import threading
import time
from types import TracebackType

from msgspec import Struct

from moorage.model.commands import Ref

Fields = dict[str, object]

_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)}
_BARE = re.compile(r"[\w./:@+-]+", re.ASCII)
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_LINES_PER_TOPIC = 10

log = logging.getLogger("moorage.runtime")


def about(target: Ref) -> Fields:
    """The fields that name an object."""
    return {"kind": target.kind.name, "object": f"{target.namespace}/{target.name}".lstrip("/")}


def _fields(record: logging.LogRecord) -> Fields:
    return {key: value for key, value in vars(record).items() if key not in _BUILT_IN}


def _moment(record: logging.LogRecord) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(record.created))}.{int(record.msecs):03d}Z"


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        values = {key: str(value) for key, value in _fields(record).items()}
        pairs = (f"{key}={it if _BARE.fullmatch(it) else json.dumps(it)}" for key, it in values.items())
        line = " ".join((_moment(record), f"{record.levelname:7}", record.message, *pairs))
        return line.translate(_ESCAPES)

    def format(self, record: logging.LogRecord) -> str:
        # An exception's text may be a user's, and only a record's first line starts at the margin.
        first, *traceback = super().format(record).split("\n")
        return "\n  ".join((first, *(line.translate(_ESCAPES) for line in traceback)))


class _Json(logging.Formatter):
    def __init__(self, component: str) -> None:
        super().__init__()
        self._component = component

    def format(self, record: logging.LogRecord) -> str:
        entry: Fields = {
            "time": _moment(record),
            "level": record.levelname.lower(),
            "component": self._component,
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info and record.exc_info[0]:
            entry["error"] = record.exc_info[0].__name__
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def configure_logging(level: int = logging.INFO, *, as_json: bool = False, component: str = "") -> None:
    """Log to stderr, with times in UTC."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(component) if as_json else _Text())
    # Libraries may print requests, and so credentials, when they debug.
    logging.basicConfig(level=max(level, logging.INFO), handlers=[handler], force=True)
    logging.getLogger("moorage").setLevel(level if level < logging.INFO else logging.NOTSET)


def log_the_uncaught() -> None:
    """Turn what Python would print by itself into records."""
    logging.captureWarnings(True)
    sys.excepthook = _uncaught
    threading.excepthook = lambda it: _uncaught(it.exc_type, it.exc_value, it.exc_traceback)
    sys.unraisablehook = lambda it: _uncaught(it.exc_type, it.exc_value, it.exc_traceback)


def _uncaught(kind: type[BaseException], error: BaseException | None, trace: TracebackType | None) -> None:
    error = (error or kind()).with_traceback(trace)
    log.critical("uncaught %s: %s", kind.__name__, error, exc_info=error)


def last_words(message: str) -> None:
    """Say why the program gives up, without breaking a stream of JSON."""
    if any(isinstance(each.formatter, _Json) for each in logging.getLogger().handlers):
        log.critical("%s", message)
    else:
        print(f"moorage: {message}", file=sys.stderr)


class _Window(Struct):
    timer: asyncio.TimerHandle
    logged: set[str]
    held_back: int = 0
    last: str = ""
    last_fields: Fields = {}


class MergedLog:
    """Logs a topic's first few distinct warnings at once, and sums up the rest when the window closes."""

    def __init__(self, window_seconds: float) -> None:
        self._seconds = window_seconds
        self._windows: dict[str, _Window] = {}

    def warn(self, topic: str, message: str, **fields: object) -> None:
        window = self._windows.get(topic)
        if window is None:
            timer = asyncio.get_running_loop().call_later(self._seconds, self._close, topic)
            window = self._windows[topic] = _Window(timer, set())
        if message in window.logged or len(window.logged) >= _LINES_PER_TOPIC:
            window.held_back += 1
            window.last, window.last_fields = message, fields
        else:
            window.logged.add(message)
            log.warning("%s", message, extra=fields)

    def flush(self) -> None:
        for topic in list(self._windows):
            self._close(topic)

    def _close(self, topic: str) -> None:
        window = self._windows.pop(topic)
        window.timer.cancel()
        if window.held_back:
            fields = window.last_fields | {"count": window.held_back}
            log.warning("%d more like this: %s", window.held_back, window.last, extra=fields)
