"""The process behind the simulated nodes. Its one argument is a kubeconfig."""

import asyncio
import sys
from pathlib import Path

import uvloop

from moorage.lab.kubelet import Kubelet
from moorage.runtime.client import ApiClient
from moorage.runtime.credentials import load_credentials
from moorage.runtime.logs import configure_logging
from moorage.runtime.runner import Runner


async def _run(kubeconfig: Path) -> None:
    async with ApiClient(load_credentials(kubeconfig)) as client:
        # It keeps nothing that the cluster does not, so a signal may simply end it.
        await Runner(client, [Kubelet()]).run(asyncio.Event())


if __name__ == "__main__":
    configure_logging()
    uvloop.run(_run(Path(sys.argv[1])))
