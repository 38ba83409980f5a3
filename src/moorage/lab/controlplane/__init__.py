"""A real etcd, API server and controller manager on loopback, private to one user."""

from moorage.lab.controlplane.errors import ControlPlaneError
from moorage.lab.controlplane.pki import KeyPair
from moorage.lab.controlplane.plane import ControlPlane
from moorage.lab.controlplane.processes import Process, free_port

__all__ = ["ControlPlane", "ControlPlaneError", "KeyPair", "Process", "free_port"]
