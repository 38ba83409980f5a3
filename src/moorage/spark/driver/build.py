"""Every object of one attempt, in the order of their creation."""

from collections.abc import Iterator

from moorage.model.commands import Json
from moorage.model.kinds import CONFIG_MAP, POD
from moorage.model.kueue import PodTemplate
from moorage.spark import names
from moorage.spark.api import SparkApplication
from moorage.spark.blueprint import Blueprint, Piece, Placement, with_placement
from moorage.spark.driver import executors, identity, pod, properties, secrets, services, volumes
from moorage.spark.driver.application import Application, bounded_depth, read
from moorage.spark.driver.checks import check_distinct, check_metadata, config_data, object_name
from moorage.spark.driver.exposure import check_routes, exposures
from moorage.spark.driver.gang import add_gang
from moorage.spark.settings import Settings

# Under Spark's names for them, by which a setting leaves one out, and in its order, which `env` shows.
_STEPS = {
    "DriverKubernetesCredentialsFeatureStep": secrets.add_credentials,
    "NetworkPolicyFeatureStep": services.add_network_policy,
    "MountSecretsFeatureStep": secrets.add_secret_volumes,
    "EnvSecretsFeatureStep": secrets.add_secret_env,
    "MountVolumesFeatureStep": volumes.add_volumes,
    "DriverCommandFeatureStep": pod.add_command,
    "HadoopConfDriverFeatureStep": secrets.add_hadoop_conf,
    "KerberosConfDriverFeatureStep": secrets.add_kerberos,
}
_MAX_WARNINGS = 20


def blueprint(app: SparkApplication, attempt: int, placement: Placement, settings: Settings) -> Blueprint:
    """Raises SpecError."""
    with bounded_depth():
        check_routes(app)
        return assemble(read(app, attempt, settings), placement, settings.scheduler_names)


def assemble(app: Application, placement: Placement, scheduler_names: tuple[str, ...] = ()) -> Blueprint:
    conf = app.conf
    labels = pod.spark_labels(app)
    draft = pod.begin(app, labels)
    if "DriverServiceFeatureStep" not in app.excluded:
        services.add_service(app, draft, labels)
    for name, step in _STEPS.items():
        if name not in app.excluded:
            step(app, draft)

    update = None
    if executors.are_pods(app.resource, conf):
        update = executors.executor_placement(placement, app.driver, app.executor)
        if placement:
            executors.warn_of_growth(conf)
    # The driver would find a fault in these only when it asks for its first executor.
    volumes.read_volumes(conf, names.EXECUTOR)
    executor = with_placement(_executor(app), update)
    if (template := executors.placed_template(app.executor, update, conf)) is not None:
        properties.add_executor_template(app, draft, template)
    if "LocalDirsFeatureStep" not in app.excluded:
        volumes.add_local_dirs(app, draft)

    # The gang goes by the placed pod and adds a setting, so the properties come after both.
    draft.pod |= with_placement(draft.pod, placement.get(names.DRIVER))
    draft.spec = draft.pod["spec"]
    add_gang(app, draft.pod, executor, scheduler_names)
    properties.add_properties(app, draft)
    pod.check_pod(draft.pod)

    inherited = draft.pod["metadata"]["labels"]
    before = tuple(_labelled(piece, inherited) for piece in _config_maps(app))
    # The kubelet waits for a ConfigMap that a pod mounts, so the driver cannot start before the rest exists.
    rest = sorted((*draft.pieces, *exposures(app, inherited)), key=lambda piece: piece.kind is CONFIG_MAP)
    after = tuple(_labelled(piece, inherited) for piece in rest)
    check_distinct((f"{piece.kind.name}/{piece.name}" for piece in before + after), "the name")
    return Blueprint(Piece(POD, app.pod_name, draft.pod), before, after, _bounded(conf.warnings))


def _executor(app: Application) -> PodTemplate:
    """Return an executor as the driver will make it, as far as scheduling goes."""
    written = app.executor.sized["metadata"]
    labels, annotations = (
        written.get(f"{what}s", {}) | identity.configured(app.conf, names.EXECUTOR, what, app.id)
        for what in ("label", "annotation")
    )
    metadata = {"labels": labels | {names.APP_ID: app.id}, "annotations": annotations}
    check_metadata(metadata, "the executors")
    return {"metadata": metadata, "spec": app.executor.sized["spec"]}


def _config_maps(app: Application) -> Iterator[Piece]:
    for index, spec in enumerate(app.resource.spec.config_map_specs):
        where = f"spec.configMapSpecs[{index}]"
        metadata: Json = {"labels": spec.labels}
        if spec.annotations:
            metadata["annotations"] = dict(spec.annotations)
        body = {"metadata": metadata, "data": config_data(dict(spec.data), f"{where}.data")}
        yield Piece(CONFIG_MAP, object_name(spec.name, f"{where}.name"), body)


def _labelled(piece: Piece, inherited: dict[str, str]) -> Piece:
    metadata = piece.body.get("metadata", {})
    check_metadata(metadata, f"{piece.kind.name} {piece.name}")
    # The operator finds its objects by these, so no object's own labels may replace them.
    ours = {key: inherited[key] for key in (names.OPERATOR, names.APP_NAME)}
    labels = inherited | metadata.get("labels", {}) | ours
    return Piece(piece.kind, piece.name, piece.body | {"metadata": metadata | {"labels": labels}})


def _bounded(warnings: list[str]) -> tuple[str, ...]:
    """Each becomes an Event."""
    distinct = tuple(dict.fromkeys(warnings))
    if len(distinct) <= _MAX_WARNINGS:
        return distinct
    return (*distinct[:_MAX_WARNINGS], f"{len(distinct) - _MAX_WARNINGS} more warnings are not shown")
