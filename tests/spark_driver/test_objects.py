import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.spark.driver import blueprint, driver_name, main_container
from moorage.spark.driver.properties import properties_text
from moorage.spark.settings import Settings
from tests.spark_driver.apps import DYNAMIC, JAR, K8S, an_app, built, container, env, piece, properties

LABELS = {
    "spark-app-name": "pi",
    "spark-app-selector": "pi-0",
    "spark-role": "driver",
    "spark-version": "4.3.0",
    "spark.operator/name": "spark-kubernetes-operator",
    "spark.operator/spark-app-name": "pi",
}
WEB = {"serviceMetadata": {"name": "ui"}, "serviceSpec": {"ports": [{"port": 80, "targetPort": 4040}]}}
GATEWAY = {"parentRefs": [{"name": "edge", "namespace": "infra"}]}


def test_the_mounted_config_maps_come_last_and_everything_has_the_drivers_labels():
    claim = K8S + "driver.volumes.persistentVolumeClaim.work."
    options = {"claimName": "OnDemand", "storageClass": "fast", "sizeLimit": "1Gi"}
    conf = {claim + "mount.path": "/work"} | {
        f"{claim}options.{key}": value for key, value in options.items()
    }
    ingress = WEB | {"ingressMetadata": {"name": "ui"}}

    made = built(
        an_app(conf, executor={}, configMapSpecs=[{"name": "log"}], driverServiceIngressList=[ingress])
    )

    everything = (*made.before, made.head, *made.after)
    assert [(each.kind.name, each.name) for each in everything] == [
        ("ConfigMap", "log"),
        ("Pod", "pi-0-driver"),
        ("Service", "pi-0-driver-svc"),
        ("NetworkPolicy", "pi-0-policy"),
        ("PersistentVolumeClaim", "pi-0-driver-pvc-0"),
        ("Service", "ui"),
        ("Ingress", "ui"),
        ("ConfigMap", "pi-0-driver-podspec-conf-map"),
        ("ConfigMap", "pi-0-spark-drv-conf-map"),
    ]
    assert [each.body["metadata"] for each in everything] == [{"labels": LABELS}] * 9
    assert made.warnings == ()


def test_the_properties_hold_the_operators_defaults():
    app = an_app(metadata={"creationTimestamp": "2026-01-01T00:00:00Z"})

    made = blueprint(app, 3, {}, Settings(operator_name="ours"))

    assert properties(made) == {
        "spark.app.id": "pi-3",
        "spark.app.name": "pi",
        "spark.app.submitTime": "1767225600000",
        "spark.authenticate": "true",
        "spark.driver.blockManager.port": "7079",
        "spark.driver.host": "pi-3-driver-svc.team.svc",
        "spark.driver.port": "7078",
        "spark.io.encryption.enabled": "true",
        "spark.jars": JAR,
        "spark.master": "k8s://https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT",
        "spark.submit.deployMode": "cluster",
        "spark.submit.pyFiles": "",
        K8S + "container.image": "spark:4.3.0",
        K8S + "driver.annotateExitException": "true",
        K8S + "driver.pod.name": "pi-3-driver",
        K8S + "executor.deleteOnTermination": "false",
        K8S + "executor.useDriverPodIP": "true",
        K8S + "memoryOverheadFactor": "0.1",
        K8S + "namespace": "team",
        K8S + "resource.type": "java",
        K8S + "submitInDriver": "true",
    } | {
        f"{K8S}{owner}.label.spark.operator/{key}": value
        for owner in ("driver", "driver.service", "executor")
        for key, value in (("name", "ours"), ("spark-app-name", "pi"))
    }


@pytest.mark.parametrize(
    "app", [an_app(DYNAMIC), an_app(applicationTolerations={"restartConfig": {"restartPolicy": "Always"}})]
)
def test_finished_executors_are_not_kept_where_they_would_pile_up(app):
    assert K8S + "executor.deleteOnTermination" not in properties(built(app))


def test_the_submit_time_is_that_of_the_current_state():
    status = {"currentState": {"lastTransitionTime": "2026-01-01T00:00:01.250000123Z"}}
    app = an_app(metadata={"creationTimestamp": "2025-01-01T00:00:00Z"}, status=status)

    assert properties(built(app))["spark.app.submitTime"] == "1767225601250"


def test_scratch_space_differs_by_attempt_and_not_by_build():
    first, again, second = (env(built(an_app(), attempt=each))["SPARK_LOCAL_DIRS"] for each in (0, 0, 1))

    assert first == again != second


@pytest.mark.parametrize(
    ("app", "expected"),
    [
        (an_app(), "pi-2-driver"),
        (an_app({"spark.app.id": "mine"}), "mine-driver"),
        (an_app({"spark.app.id": "mine", K8S + "driver.pod.name": "boss"}), "boss"),
        (an_app(name="a" * 44), "a" * 44 + "-2-driver"),
    ],
)
def test_the_drivers_name(app, expected):
    assert driver_name(app, 2) == built(app, attempt=2).head.name == expected


@pytest.mark.parametrize(("name", "start"), [("a" * 45, "a" * 9), ("abcdefgh." + "i" * 50, "abcdefgh")])
def test_a_long_name_gives_a_short_id_for_each_attempt(name, start):
    ids = {env(built(an_app(name=name), attempt=each))["SPARK_APPLICATION_ID"] for each in (0, 1)}

    assert [(each.split("-")[0], len(each.split("-")[1])) for each in ids] == [(start, 36)] * 2


@pytest.mark.parametrize("app", [an_app(name="1st"), an_app(name="a.b"), an_app({"spark.app.id": "x" * 60})])
def test_an_id_that_cannot_name_a_service_gets_a_generated_one(app):
    made = built(app)

    name = made.after[0].name
    assert (name[:6], len(name), properties(made)["spark.driver.host"]) == ("spark-", 33, f"{name}.team.svc")


@pytest.mark.parametrize(
    ("spec", "tail", "settings"),
    [
        (
            {"jars": "local:///a.jar, s3a://b/c.jar"},
            ["local:///a.jar"],
            {"spark.jars": "local:///a.jar,s3a://b/c.jar", K8S + "resource.type": "java"},
        ),
        (
            {"pyFiles": "local:///a.py"},
            ["--class", "org.apache.spark.deploy.PythonRunner", "local:///a.py"],
            {"spark.submit.pyFiles": "local:///a.py", K8S + "resource.type": "python"},
        ),
        (
            {"mainClass": "org.apache.spark.deploy.PythonRunner", "pyFiles": "local:///a.py,local:///b.zip"},
            ["--class", "org.apache.spark.deploy.PythonRunner", "local:///a.py"],
            {"spark.submit.pyFiles": "local:///b.zip", K8S + "memoryOverheadFactor": "0.4"},
        ),
        (
            {"sparkRFiles": "local:///a.R"},
            ["--class", "org.apache.spark.deploy.RRunner", "local:///a.R"],
            {K8S + "resource.type": "r"},
        ),
        ({"mainClass": "Server"}, ["--class", "Server", "spark-internal"], {K8S + "resource.type": "java"}),
    ],
)
def test_the_main_resource(spec, tail, settings):
    made = built(an_app(**{"jars": "", "mainClass": ""} | spec))

    assert container(made)["args"] == [
        "driver",
        "--properties-file",
        "/opt/spark/conf/spark.properties",
        *tail,
    ]
    assert settings.items() <= properties(made).items()


def test_properties_are_escaped_as_java_does_it():
    text = properties_text({"a b=c": " x y=z:#!\\\t\n\r\fé🙂 ", "#": ""})

    assert text == "\\#=\na\\ b\\=c=\\ x y\\=z\\:\\#\\!\\\\\\t\\n\\r\\fé🙂 \n"


@given(st.text(), st.text())
def test_no_text_can_become_another_setting(key, value):
    key = "spark.x" + key

    assert properties(built(an_app({key: value}))) == properties(built(an_app())) | {key: value}


def test_references_to_variables_are_left_for_the_kubelet():
    made = built(an_app({K8S + "driverEnv.A": "$(B) $$(C) {{APP_ID}}"}, driverArgs=["$(A)"]))

    assert (env(made)["A"], container(made)["args"][-1]) == ("$(B) $$(C) {{APP_ID}}", "$(A)")


def test_a_port_of_zero_is_not_declared():
    made = built(an_app({"spark.ui.port": "0", "spark.connect.grpc.binding.port": "0"}))

    for ports in (container(made)["ports"], piece(made, "Service", "pi-0-driver-svc")["spec"]["ports"]):
        assert [each["name"] for each in ports] == ["driver-rpc-port", "blockmanager"]


def test_escalation_is_off_unless_a_container_asks_for_it():
    contexts = {"a": {}, "b": {"allowPrivilegeEscalation": True}, "c": {"privileged": True}}
    inits = [{"name": name, "securityContext": context} for name, context in contexts.items()]

    spec = built(an_app(driver={"spec": {"initContainers": inits}})).head.body["spec"]

    containers = spec["initContainers"] + spec["containers"]
    assert [each["securityContext"].get("allowPrivilegeEscalation") for each in containers] == [
        False,
        True,
        None,
        False,
    ]


def test_a_token_is_only_in_its_secret():
    made = built(an_app({K8S + "authenticate.driver.oauthToken": "hush"}))

    assert piece(made, "Secret", "pi-0-kubernetes-credentials")["data"] == {"oauth-token": "aHVzaA=="}
    assert "hush" not in repr(made)


def test_unknown_fields_of_a_template_pass_and_nulls_do_not():
    template = {"metadata": {"creationTimestamp": None}, "spec": {"future": {"a": [1]}, "volumes": None}}

    made = built(an_app(driver=template))

    assert (made.head.body["spec"]["future"], made.warnings) == ({"a": [1]}, ())


@pytest.mark.parametrize(
    ("setting", "containers", "expected"),
    [
        (None, ["a"], ""),
        ("b", ["a", "b"], "b"),
        ("typo", ["a", "b"], "a"),
        ("b", [], "spark-kubernetes-driver"),
    ],
)
def test_the_main_container_is_one_that_the_pod_has(setting, containers, expected):
    template = {"spec": {"containers": [{"name": name} for name in containers]}}
    app = an_app({K8S + "driver.podTemplateContainerName": setting}, driver=template)

    assert main_container(app) == expected
    assert expected in ("", container(built(app))["name"])


def test_an_ingress_without_rules_gets_one_and_keeps_its_class():
    entry = WEB | {"ingressMetadata": {"name": "in"}, "ingressSpec": {"ingressClassName": "nginx"}}

    made = built(an_app(driverServiceIngressList=[entry]))

    backend = {"service": {"name": "ui", "port": {"number": 80}}}
    rule = {"http": {"paths": [{"path": "/", "pathType": "ImplementationSpecific", "backend": backend}]}}
    assert piece(made, "Ingress", "in")["spec"] == {"ingressClassName": "nginx", "rules": [rule]}
    assert piece(made, "Service", "ui")["spec"] == WEB["serviceSpec"] | {"selector": LABELS}


@pytest.mark.parametrize(
    ("field", "word", "kind", "matches"),
    [
        (
            "driverHttpRouteList",
            "http",
            "HTTPRoute",
            {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}]},
        ),
        ("driverGrpcRouteList", "grpc", "GRPCRoute", {}),
    ],
)
def test_a_route_without_rules_gets_one(field, word, kind, matches):
    entry = WEB | {f"{word}RouteMetadata": {"name": "route"}, f"{word}RouteSpec": GATEWAY}

    made = built(an_app(**{field: [entry]}))

    rule = {"backendRefs": [{"group": "", "kind": "Service", "name": "ui", "port": 80}]} | matches
    assert piece(made, kind, "route")["spec"] == GATEWAY | {"rules": [rule]}


def test_given_rules_and_selectors_are_kept():
    entry = {
        "serviceMetadata": {"name": "ui", "labels": {"spark-role": "front"}},
        "serviceSpec": {"selector": {"a": "b"}},
        "ingressMetadata": {"name": "in"},
        "ingressSpec": {"rules": [{"host": "example.com"}]},
    }

    made = built(an_app(driverServiceIngressList=[entry]))

    assert piece(made, "Ingress", "in")["spec"] == entry["ingressSpec"]
    labels = LABELS | {"spark-role": "front"}
    assert piece(made, "Service", "ui") == {"metadata": {"labels": labels}, "spec": entry["serviceSpec"]}


def test_nothing_reaches_another_namespace_or_owner():
    foreign = {"name": "ui", "namespace": "foreign", "uid": "foreign", "generateName": "foreign"}
    foreign |= {"resourceVersion": "foreign", "ownerReferences": [{"name": "foreign"}]}
    entry = WEB | {"serviceMetadata": foreign, "ingressMetadata": foreign}
    template = {"metadata": foreign}

    made = built(
        an_app(
            {K8S + "namespace": "foreign"},
            driver=template,
            executor=template,
            driverServiceIngressList=[entry],
        )
    )

    assert "foreign" not in json.dumps([each.body for each in (made.head, *made.after)])
    assert made.warnings[0].startswith(K8S + "namespace is replaced by 'team'")
    assert (
        "spec.driverSpec.podTemplateSpec.metadata.namespace has no effect: everything is created in team"
        in made.warnings
    )
