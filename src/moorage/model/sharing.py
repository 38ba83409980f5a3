"""One copy of each text that many objects repeat."""

from functools import lru_cache


@lru_cache(maxsize=32768)
def shared(text: str) -> str:
    """Unlike `sys.intern`, it keeps nothing for ever, whatever users send."""
    return text
