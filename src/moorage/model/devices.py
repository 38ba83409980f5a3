"""The objects of Dynamic Resource Allocation, with only the fields we read."""

from typing import Any

from msgspec import field

from moorage.model.kinds import Kind
from moorage.model.objects import NodeSelector, Object, Unread, Wire

API_VERSION = "resource.k8s.io/v1"
FINALIZER = "resource.kubernetes.io/delete-protection"
# The API server's limits for one claim.
MAX_DEVICES = 32
MAX_CONSUMERS = 256


class Expression(Wire, frozen=True):
    expression: str = ""


class DeviceSelector(Wire, frozen=True):
    cel: Expression | None = None


class ClassSpec(Wire, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    # Copied whole into allocations.
    config: tuple[dict[str, Any], ...] = ()


class DeviceClass(Object, frozen=True):
    spec: ClassSpec = ClassSpec()


class DeviceAttribute(Wire, frozen=True):
    number: int | None = field(default=None, name="int")
    flag: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class DeviceCapacity(Wire, frozen=True):
    value: str = "0"


class DeviceTaint(Wire, frozen=True):
    effect: str = ""


class Device(Wire, frozen=True):
    name: str = ""
    attributes: dict[str, DeviceAttribute] = field(default_factory=dict)
    capacity: dict[str, DeviceCapacity] = field(default_factory=dict)
    consumes_counters: tuple[Unread, ...] = ()
    taints: tuple[DeviceTaint, ...] = ()
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    allow_multiple_allocations: bool = False


class Pool(Wire, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 0


class SliceSpec(Wire, frozen=True):
    driver: str = ""
    pool: Pool = Pool()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    devices: tuple[Device, ...] = ()


class ResourceSlice(Object, frozen=True):
    spec: SliceSpec = SliceSpec()


class ExactRequest(Wire, frozen=True):
    """A request's `exactly`, or one of its `firstAvailable`, which alone have names."""

    name: str = ""
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[Unread, ...] = ()
    capacity: Unread | None = None


class DeviceRequest(Wire, frozen=True):
    name: str = ""
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()


class DeviceConstraint(Wire, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class DeviceClaim(Wire, frozen=True):
    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()
    config: tuple[dict[str, Any], ...] = ()


class ClaimSpec(Wire, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class AllocatedDevice(Wire, frozen=True):
    request: str = ""
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False
    binding_conditions: tuple[str, ...] = ()


class AllocatedDevices(Wire, frozen=True):
    results: tuple[AllocatedDevice, ...] = ()


class Allocation(Wire, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector | None = None


class Consumer(Wire, frozen=True):
    """It has every field of the API's, because the list is written back whole."""

    api_group: str = ""
    resource: str = ""
    name: str = ""
    uid: str = ""


class ClaimStatus(Wire, frozen=True):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ResourceClaim(Object, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    def reserved_for(self, uid: str) -> bool:
        return any(each.uid == uid for each in self.status.reserved_for)


DEVICE_CLASS = Kind("DeviceClass", API_VERSION, "deviceclasses", DeviceClass)
RESOURCE_CLAIM = Kind("ResourceClaim", API_VERSION, "resourceclaims", ResourceClaim)
RESOURCE_SLICE = Kind("ResourceSlice", API_VERSION, "resourceslices", ResourceSlice)
