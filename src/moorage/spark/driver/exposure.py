"""The Services, Ingresses and routes that open the driver to the outside."""

from collections.abc import Iterator
from typing import Any

from moorage.model.commands import Json
from moorage.model.kinds import Kind
from moorage.model.objects import Wire
from moorage.model.syntax import is_service_name
from moorage.spark.api import Exposure, SparkApplication
from moorage.spark.blueprint import (
    GRPC_ROUTE,
    HTTP_ROUTE,
    INGRESS,
    SERVICE,
    InvalidSpecError,
    Piece,
    SpecError,
)
from moorage.spark.driver.application import Application
from moorage.spark.driver.checks import copied, object_name, shaped, shown
from moorage.spark.driver.templates import own_metadata


class _Port(Wire, frozen=True):
    port: int


class _ServiceSpec(Wire, frozen=True):
    ports: tuple[_Port, ...] = ()
    selector: dict[str, str] | None = None


class _FrontSpec(Wire, frozen=True):
    rules: tuple[dict[str, Any], ...] = ()
    parent_refs: tuple[dict[str, Any], ...] = ()


def check_routes(app: SparkApplication) -> None:
    for where, field, kind, _, _, spec in _entries(app):
        if kind is not INGRESS and not spec.get("parentRefs"):
            raise InvalidSpecError(
                f"{where}.{field}Spec.parentRefs is missing: a route must name its Gateway"
            )


def exposures(app: Application, pod_labels: dict[str, str]) -> Iterator[Piece]:
    for where, field, kind, entry, metadata, spec in _entries(app.resource):
        name, service_metadata = _named(app, entry.service_metadata, f"{where}.serviceMetadata")
        if not is_service_name(name):
            raise SpecError(
                f"{where}.serviceMetadata.name is {shown(name)}, but a Service's name is at most 63 "
                "lower-case letters, digits and '-', and begins with a letter"
            )
        service = copied(entry.service_spec)
        read = shaped(service, _ServiceSpec, f"{where}.serviceSpec")
        service["selector"] = read.selector or dict(pod_labels)
        yield Piece(SERVICE, name, {"metadata": service_metadata, "spec": service})

        front = copied(spec)
        if not shaped(front, _FrontSpec, f"{where}.{field}Spec").rules:
            if not read.ports:
                raise SpecError(
                    f"{where} has neither {field}Spec.rules nor serviceSpec.ports to make one from"
                )
            front["rules"] = [_rule(kind, name, read.ports[0].port)]
        front_name, front_metadata = _named(app, metadata, f"{where}.{field}Metadata")
        yield Piece(kind, front_name, {"metadata": front_metadata, "spec": front})


def _entries(app: SparkApplication) -> Iterator[tuple[str, str, Kind, Exposure, Json, Json]]:
    spec = app.spec
    for index, ingress in enumerate(spec.driver_service_ingress_list):
        where = f"spec.driverServiceIngressList[{index}]"
        yield where, "ingress", INGRESS, ingress, ingress.ingress_metadata, ingress.ingress_spec
    for index, http in enumerate(spec.driver_http_route_list):
        where = f"spec.driverHttpRouteList[{index}]"
        yield where, "httpRoute", HTTP_ROUTE, http, http.http_route_metadata, http.http_route_spec
    for index, grpc in enumerate(spec.driver_grpc_route_list):
        where = f"spec.driverGrpcRouteList[{index}]"
        yield where, "grpcRoute", GRPC_ROUTE, grpc, grpc.grpc_route_metadata, grpc.grpc_route_spec


def _named(app: Application, given: Json, where: str) -> tuple[str, Json]:
    written = copied(given)
    metadata = own_metadata(written, where, app.resource.metadata.namespace, app.conf)
    return object_name(written.get("name", ""), f"{where}.name"), metadata


def _rule(kind: Kind, service: str, port: int) -> Json:
    if kind is INGRESS:
        backend = {"service": {"name": service, "port": {"number": port}}}
        return {"http": {"paths": [{"path": "/", "pathType": "ImplementationSpecific", "backend": backend}]}}
    rule: Json = {"backendRefs": [{"group": "", "kind": "Service", "name": service, "port": port}]}
    if kind is HTTP_ROUTE:
        rule["matches"] = [{"path": {"type": "PathPrefix", "value": "/"}}]
    return rule
