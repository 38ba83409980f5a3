"""Reads a queue file for the server, as a process of its own: `python -m moorage.web.reader TASK < FILE`.

A large or hostile file takes seconds. A thread would compete with scheduling for the interpreter, and could
not be stopped.
"""

import resource
import sys
from contextlib import suppress

import msgspec

from moorage.model.commands import Json
from moorage.scheduler.config.encoding import MIB, decode_text
from moorage.scheduler.config.findings import UnreadableError
from moorage.scheduler.config.queuefile import BUILT_IN, read_queue_file

MAX_MEMORY_BYTES = 256 * MIB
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


def _answer(task: str, given: bytes) -> object:
    if task == "layouts":
        # It loads the whole scheduler, which a verdict can do without.
        from moorage.web.config import layouts

        return layouts(given.decode())
    # A container that runs out of memory loses all its processes. Not every system enforces this.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    with suppress(MemoryError):
        return verdict(given)
    return {
        "allowed": False,
        "reason": f"reading the file takes more than {MAX_MEMORY_BYTES // MIB} MiB of memory",
    }


if __name__ == "__main__":
    sys.stdout.buffer.write(msgspec.json.encode(_answer(sys.argv[1], sys.stdin.buffer.read())))
