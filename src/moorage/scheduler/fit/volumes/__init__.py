"""The volume rule: where a pod's claims and disks let it go, and binding the claims before the pod."""

from moorage.scheduler.fit.volumes.rule import Volumes

__all__ = ["Volumes"]
