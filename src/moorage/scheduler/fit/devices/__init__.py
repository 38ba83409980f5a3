"""Dynamic Resource Allocation: devices that drivers publish in slices, and that pods ask for in claims."""

from moorage.scheduler.fit.devices.rule import Devices

__all__ = ["Devices"]
