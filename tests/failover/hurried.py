"""`moorage` with other timers, and with faults that cannot be caused from outside. $HURRIED says which."""

import json
import os
import time
from functools import partial
from pathlib import Path

from moorage.cli.main import main
from moorage.model.commands import Bind
from moorage.runtime import client, credentials
from moorage.web.access import guard


def hang_while(file):
    """The first process to decide on a bind while `file` is empty fills it, and waits until it goes."""
    from moorage.scheduler.controller import Scheduler

    decide = Scheduler.decide

    def hanging(*arguments):
        commands = decide(*arguments)
        if file.exists() and not file.read_text() and any(isinstance(each, Bind) for each in commands):
            file.write_text("hanging")
            while file.exists():
                time.sleep(0.01)
        return commands

    Scheduler.decide = hanging


if __name__ == "__main__":
    changes = json.loads(os.environ["HURRIED"])
    client.Tuning = partial(client.Tuning, **changes.get("tuning", {}))
    guard.Limits = partial(guard.Limits, **changes.get("limits", {}))
    if "hang_while" in changes:
        hang_while(Path(changes["hang_while"]))
    if changes.get("no_loopback"):
        credentials.is_loopback = lambda host: False
    main()
