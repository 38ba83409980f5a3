"""Moorage's own programs on the local cluster, each a process that the control plane watches."""

import sys
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from moorage.lab.controlplane.plane import ControlPlane
from moorage.lab.controlplane.processes import Process

# -P keeps the current folder off the import path, where a file could stand in for one of our modules.
_PYTHON_MODULE = (sys.executable, "-P", "-m")


def start_kubelet(plane: ControlPlane) -> Process:
    """Bring every node that is marked as simulated to life."""
    return plane.spawn("kubelet", [*_PYTHON_MODULE, "moorage.lab.controlplane.run_kubelet", plane.kubeconfig])


def scheduler_command(plane: ControlPlane, namespace: str, listen: str, *others: str) -> list[str | Path]:
    """`others` are components that run in the same process. It takes no Lease, so it restarts at once."""
    options = ["--kubeconfig", str(plane.kubeconfig), "--namespace", namespace, "--listen", listen]
    return [*_PYTHON_MODULE, "moorage", "run", "scheduler", *others, *options, "--no-leader-elect"]


def http_get(url: str) -> bytes:
    """Return the body of a 200 reply, or raise OSError. Unlike urllib, this never goes through a proxy."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=5)
    try:
        connection.request("GET", parts.path)
        response = connection.getresponse()
        if response.status != 200:
            raise OSError(f"{url} answered {response.status}")
        return response.read()
    except HTTPException as error:
        raise OSError(f"{url}: {error!r}") from None
    finally:
        connection.close()
