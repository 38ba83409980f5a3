"""The objects that one attempt should have, and the reasons why there may be none."""

from collections.abc import Mapping

from msgspec import Struct

from moorage.model.commands import Json
from moorage.model.kinds import Kind
from moorage.model.kueue import PodSetUpdate, PodTemplate
from moorage.model.placement import placed

# By pod set, what its admission adds. It is empty for a resource that is not queued.
Placement = Mapping[str, PodSetUpdate]

GRPC_ROUTE = Kind("GRPCRoute", "gateway.networking.k8s.io/v1", "grpcroutes")
HTTP_ROUTE = Kind("HTTPRoute", "gateway.networking.k8s.io/v1", "httproutes")
INGRESS = Kind("Ingress", "networking.k8s.io/v1", "ingresses")
NETWORK_POLICY = Kind("NetworkPolicy", "networking.k8s.io/v1", "networkpolicies")
SERVICE = Kind("Service", "v1", "services")
VOLUME_CLAIM = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims")


class SpecError(ValueError):
    """The objects cannot be built. The state is `SchedulingFailure`, which a restart policy may retry."""


class InvalidSpecError(SpecError):
    """The state is `Failed`."""


class Piece(Struct, frozen=True):
    """One object. It has no namespace to choose: it is created in its resource's."""

    kind: Kind
    name: str
    body: Json


class Blueprint(Struct, frozen=True):
    # The driver, or the master's StatefulSet. The attempt has begun once it exists.
    head: Piece
    before: tuple[Piece, ...] = ()
    after: tuple[Piece, ...] = ()
    # What in the spec has no effect, for the user to be told.
    warnings: tuple[str, ...] = ()


def with_placement(template: PodTemplate, update: PodSetUpdate | None) -> PodTemplate:
    """The admission's node selector wins over the template's. Its labels and annotations lose."""
    if update is None:
        return template
    metadata, spec = dict(template.get("metadata") or {}), dict(template.get("spec") or {})
    for field, added in (("labels", update.labels), ("annotations", update.annotations)):
        if added:
            metadata[field] = added | (metadata.get(field) or {})
    if update.node_selector:
        spec["nodeSelector"] = (spec.get("nodeSelector") or {}) | update.node_selector
    tolerating = [("the admission", PodSetUpdate(update.name, tolerations=update.tolerations))]
    return placed(template | {"metadata": metadata, "spec": spec}, tolerating)
