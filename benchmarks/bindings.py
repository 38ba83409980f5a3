"""The ceiling: a program that only posts Bindings, as many at a time as Moorage does.

It deals the pods to the nodes in turn, and has no watch, no books and no Events.
"""

import asyncio
from itertools import cycle

from moorage.model.kinds import NODE, POD
from moorage.runtime.client import ApiClient
from moorage.runtime.credentials import load_credentials
from moorage.runtime.process import run_until_signalled


async def bind_all(stop: asyncio.Event) -> None:
    async with ApiClient(load_credentials(None)) as client:
        nodes = [node["metadata"]["name"] async for node in client.items(NODE.path())]
        pods = [pod["metadata"]["name"] async for pod in client.items(POD.path("default"))]
        pairs = zip(pods, cycle(nodes))

        async def post() -> None:
            for pod, node in pairs:
                binding = {"metadata": {"name": pod}, "target": {"name": node}}
                await client.call("POST", POD.path("default", pod, "binding"), binding)

        await asyncio.gather(*(post() for _ in range(client.tuning.writes_in_flight)))
        await stop.wait()


if __name__ == "__main__":
    run_until_signalled(bind_all)
