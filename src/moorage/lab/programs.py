"""A scheduler that a user names on the command line, to be run against a local cluster."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

_PLACEHOLDER = re.compile(r"\{(kubeconfig|namespace|listen|port)\}")


def words_of(command: str, flag: str) -> tuple[str, ...]:
    """Split it as a shell would. Raise ValueError, with a message for the user, for what cannot run."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise ValueError(f"{flag} cannot be split into words: {error}") from None
    if not words:
        raise ValueError(f"{flag} is empty")
    if not shutil.which(words[0]):
        raise ValueError(f"cannot start the scheduler: there is no program {words[0]!r} that can be run")
    return tuple(words)


def filled_in(
    words: Sequence[str], kubeconfig: Path, namespace: str, listen: str
) -> tuple[list[str], dict[str, str]]:
    """Return the command and its environment, which both tell it of the cluster and of no other."""
    values = {"kubeconfig": str(kubeconfig), "namespace": namespace, "listen": listen}
    # Left out is what could lead it to another cluster, or its requests off this machine.
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("KUBERNETES_")
        and name.lower() not in ("http_proxy", "https_proxy", "all_proxy")
    }
    env |= {name.upper(): value for name, value in values.items()}
    values["port"] = listen.rpartition(":")[2]
    return [_PLACEHOLDER.sub(lambda match: values[match[1]], word) for word in words], env
