"""The driver's ports, its Service, and the policy that shields its executors."""

from moorage.model.commands import Json
from moorage.spark import names
from moorage.spark.blueprint import NETWORK_POLICY, SERVICE, SpecError
from moorage.spark.driver.application import Application
from moorage.spark.driver.conf import K8S, Conf
from moorage.spark.driver.draft import Draft
from moorage.spark.driver.identity import service_name

_SERVICE = K8S + "driver.service."
_RPC, _BLOCKS, _CONNECT = "driver-rpc-port", "blockmanager", "spark-connect"
_PORTS = {
    _RPC: ("spark.driver.port", 7078),
    _BLOCKS: ("spark.driver.blockManager.port", 7079),
    "spark-ui": ("spark.ui.port", 4040),
    _CONNECT: ("spark.connect.grpc.binding.port", 15002),
}
_MAX_PORT = 65535


def container_ports(conf: Conf) -> list[Json]:
    """Port 0 lets the driver choose, so there is nothing to declare."""
    ports = _ports(conf)
    # Spark declares the executors' port here, though its Service and its driver keep to their own.
    if _PORTS[_BLOCKS][0] not in conf.values:
        ports[_BLOCKS] = conf.integer("spark.blockManager.port", ports[_BLOCKS], most=_MAX_PORT)
    return [{"name": name, "containerPort": port, "protocol": "TCP"} for name, port in ports.items() if port]


def add_service(app: Application, draft: Draft, selector: dict[str, str]) -> None:
    conf, name = app.conf, service_name(app.id)
    ports = _ports(conf)
    users: dict[int, str] = {}
    for port_name, port in ports.items():
        key = _PORTS[port_name][0]
        if port and users.setdefault(port, key) != key:
            raise SpecError(f"{users[port]} and {key} are both {port}")
    conf.values["spark.driver.host"] = f"{name}.{app.resource.metadata.namespace}.svc"
    conf.values |= {_PORTS[each][0]: str(ports[each]) for each in (_RPC, _BLOCKS)}

    metadata = {"labels": conf.under(_SERVICE + "label.") | {names.APP_ID: app.id}}
    if annotations := conf.under(_SERVICE + "annotation."):
        metadata["annotations"] = annotations
    policies = ("SingleStack", "PreferDualStack", "RequireDualStack")
    spec: Json = {
        "clusterIP": "None",
        "ipFamilyPolicy": conf.choice(_SERVICE + "ipFamilyPolicy", policies),
        "ipFamilies": conf.choice(_SERVICE + "ipFamilies", ("IPv4", "IPv6", "IPv4,IPv6", "IPv6,IPv4")).split(
            ","
        ),
        "selector": selector,
        "ports": [
            {"name": each, "port": port, "targetPort": port}
            | ({"appProtocol": "grpc"} if each == _CONNECT else {})
            for each, port in ports.items()
            if port
        ],
    }
    if conf.flag(_SERVICE + "publishNotReadyAddresses"):
        spec["publishNotReadyAddresses"] = True
    draft.add(SERVICE, name, {"metadata": metadata, "spec": spec})


def add_network_policy(app: Application, draft: Draft) -> None:
    spec = {
        "podSelector": {"matchLabels": {names.APP_ID: app.id, names.ROLE: names.EXECUTOR}},
        "ingress": [{"from": [{"podSelector": {"matchLabels": {names.APP_ID: app.id}}}]}],
    }
    draft.add(NETWORK_POLICY, f"{app.id}-policy", {"spec": spec})


def _ports(conf: Conf) -> dict[str, int]:
    return {name: conf.integer(key, default, most=_MAX_PORT) for name, (key, default) in _PORTS.items()}
