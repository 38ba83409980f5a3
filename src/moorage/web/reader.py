"""Reads a queue file for the server, as a process of its own: `python -m moorage.web.reader TASK < FILE`.

A large or hostile file takes seconds. A thread would compete with scheduling for the interpreter, and could
not be stopped.
"""

import sys

import msgspec

from moorage.model.commands import Json
from moorage.scheduler.config.encoding import decode_text
from moorage.scheduler.config.findings import UnreadableError
from moorage.scheduler.config.queuefile import BUILT_IN, read_queue_file
from moorage.web.config import layouts

_ERRORS_TOLD = 20


def verdict(content: bytes) -> Json:
    """Say whether the scheduler would load this file."""
    try:
        text = decode_text(content)
    except UnreadableError as error:
        return {"allowed": False, "reason": str(error.finding)}
    # YuniKorn's admission controller sends nothing for a ConfigMap that holds only settings.
    errors = read_queue_file(text if text.strip() else BUILT_IN).errors
    reasons = [str(each) for each in errors[:_ERRORS_TOLD]]
    if len(errors) > _ERRORS_TOLD:
        reasons.append(f"and {len(errors) - _ERRORS_TOLD} more, which `moorage check` lists")
    return {"allowed": False, "reason": "; ".join(reasons)} if errors else {"allowed": True}


if __name__ == "__main__":
    given = sys.stdin.buffer.read()
    answer = verdict(given) if sys.argv[1] == "verdict" else layouts(given.decode())
    sys.stdout.buffer.write(msgspec.json.encode(answer))
