"""The operator on our own CRDs, in a cluster without Kueue."""

import subprocess

import pytest
import yaml

from moorage.kueue import crds as kueue
from moorage.lab import manifests
from moorage.lab.proxy import Hold, Refuse
from moorage.model.kinds import CONFIG_MAP, POD
from moorage.spark import blueprint, crds
from moorage.spark.standalone import AUTOSCALER
from tests.e2e.harness import MOORAGE, RUN, becomes
from tests.fixtures import eventually, spark_crds
from tests.spark_e2e.harness import operating

WEB = {"serviceMetadata": {"name": "web"}, "serviceSpec": {"ports": [{"port": 80, "targetPort": 4040}]}}
RETRYING = {"restartConfig": {"restartPolicy": "OnFailure", "restartBackoffMillis": 0}}


def moorage(*arguments):
    return subprocess.run(arguments, capture_output=True, text=True, timeout=60)


def test_without_the_crds_it_says_how_to_get_them(plane):
    done = moorage(*RUN, "spark", "--kubeconfig", plane.kubeconfig, "--listen", "127.0.0.1:0")

    assert (done.returncode, "`moorage crds spark | kubectl apply -f -`" in done.stderr) == (2, True)


def test_the_crds_of_both_apis_are_printed_unless_one_is_named():
    assert (
        list(yaml.safe_load_all(moorage(*MOORAGE, "crds").stdout)) == kueue.definitions() + crds.definitions()
    )


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["kueue", "--spark-require-queue"], "need the component spark"),
        (["spark", "--spark-require-queue", "--no-spark-kueue"], "exclude each other"),
        (["spark", "--spark-namespace", "a,b"], "'a,b' is not a namespace name"),
        (["spark", "--spark-operator-name", ""], "cannot be a label's value"),
    ],
)
def test_a_bad_option_is_named(arguments, says):
    done = moorage(*RUN, *arguments)

    assert (done.returncode, says in done.stderr) == (2, True)


@pytest.fixture(scope="module")
def shared(plane, tmp_path_factory):
    with (
        plane.client() as kube,
        spark_crds(kube),
        operating(plane, kube, tmp_path_factory.mktemp("spark")) as lab,
    ):
        yield lab


@pytest.fixture
def lab(shared):
    yield shared
    shared.proxy.heal()


def test_an_application_is_suspended_resumed_and_runs_to_its_end(lab):
    app = lab.app("paused", queue="main", applicationTolerations={"ttlAfterStopMillis": 2**63 - 1})
    app.report()
    app.reaches("RunningHealthy")
    assert "no Workload CRD" in eventually(lambda: app.events("KueueDisabled"))[0]

    app.edit(spec={"suspend": True})
    assert app.reaches("Suspended")["suspendReason"] == "SpecSuspend"
    eventually(lambda: app.heads()[0]["metadata"]["deletionTimestamp"])
    lab.kube.delete(POD, "paused-0-driver")
    app.edit(spec={"suspend": False})
    app.report("Succeeded")

    app.reaches("ResourceReleased")
    assert app.states()[-5:] == ["Suspended", "Submitted", "DriverRequested", "Succeeded", "ResourceReleased"]
    assert "suspendReason" not in app.status()["currentState"]


def test_an_autoscaling_cluster_loses_its_autoscaler_while_suspended(lab):
    cluster = lab.cluster("elastic", workers=(2, 1, 3))
    cluster.reaches("RunningHealthy")
    assert [each["spec"]["maxReplicas"] for each in cluster.made(AUTOSCALER)] == [3]

    cluster.edit(spec={"suspend": True})
    becomes(lambda: cluster.heads() + cluster.made(AUTOSCALER), [])
    cluster.edit(spec={"suspend": False})
    becomes(cluster.states, ["Submitted", "RunningHealthy", "Suspended", "Submitted", "RunningHealthy"])


def test_the_driver_owns_its_config_maps_claims_and_ingress_all_in_its_own_namespace(lab):
    lab.kube.ensure(manifests.namespace("elsewhere"))
    volume = "spark.kubernetes.driver.volumes.persistentVolumeClaim.data."
    options = {
        "mount.path": "/data",
        "options.claimName": "OnDemand",
        "options.sizeLimit": "1Gi",
        "options.storageClass": "a",
    }
    app = lab.app(
        "rich",
        {volume + key: value for key, value in options.items()} | {"spark.kubernetes.namespace": "elsewhere"},
        configMapSpecs=[{"name": "extra", "data": {"k": "v"}}],
        driverServiceIngressList=[WEB | {"ingressMetadata": {"name": "web", "namespace": "elsewhere"}}],
    )
    app.reaches("DriverRequested")

    kinds = (
        CONFIG_MAP,
        blueprint.SERVICE,
        blueprint.INGRESS,
        blueprint.VOLUME_CLAIM,
        blueprint.NETWORK_POLICY,
    )
    made = [each["metadata"] for kind in kinds for each in app.made(kind)]
    places = [(each["namespace"], *(it["uid"] for it in each["ownerReferences"])) for each in made]
    assert places == [("default", app.heads()[0]["metadata"]["uid"])] * 7
    assert "ingressMetadata.namespace" in eventually(lambda: app.events("SpecIgnored"))[0]


@pytest.mark.parametrize(
    ("name", "spec", "says"),
    [
        ("steps", {"conf": {"spark.kubernetes.driver.pod.featureSteps": "a.B"}}, "JVM"),
        ("name", {"conf": {"spark.kubernetes.driver.pod.name": "../x"}}, "'../x'"),
        ("upload", {"jars": "/etc/passwd"}, "/etc/passwd"),
        ("invalid", {"driverSpec": {"podTemplateSpec": {"spec": {"dnsPolicy": "Odd"}}}}, "spec.dnsPolicy"),
        (
            "route",
            {
                "driverHttpRouteList": [
                    WEB
                    | {"serviceMetadata": {"name": "routed"}, "httpRouteMetadata": {"name": "web"}}
                    | {"httpRouteSpec": {"parentRefs": [{"name": "gateway"}]}}
                ]
            },
            "the CRD httproutes.gateway.networking.k8s.io is not installed",
        ),
    ],
)
def test_what_cannot_be_made_is_a_scheduling_failure_that_says_why(lab, name, spec, says):
    app = lab.app(name, **spec)

    assert says in app.reaches("SchedulingFailure")["message"]
    app.reaches("ResourceReleased")
    assert app.heads() == []


def test_fault_36_a_driver_is_adopted_after_a_kill_before_its_status(lab):
    lost = lab.proxy.inject(Refuse(503), "PATCH", "adopted/status")
    app = lab.app("adopted")
    eventually(lambda: lost.hits)
    lab.crash()
    driver = app.heads()

    lab.process.start()

    becomes(app.states, ["Submitted", "DriverRequested"])
    assert app.heads() == driver


def test_fault_37_a_driver_deleted_while_the_operator_is_away_gets_the_restart_policy(lab):
    app = lab.app("lost", applicationTolerations=RETRYING)
    app.reaches("DriverRequested")
    lab.crash()
    lab.kube.delete(POD, "lost-0-driver")
    long_ago = {"currentState": {"lastTransitionTime": "2020-01-01T00:00:00.123456789Z"}}
    lab.kube.patch(app.kind, "lost", {"status": long_ago}, subresource="status")

    lab.process.start()

    assert app.reaches("Failed")["message"] == "The driver pod was deleted"
    becomes(lambda: [each["metadata"]["name"] for each in app.heads()], ["lost-1-driver"])


def test_fault_38_an_edit_that_overtakes_the_status_write_fails_nothing(lab):
    held = lab.proxy.inject(Hold(), "PATCH", "edited/status", times=1)
    app = lab.app("edited")
    eventually(lambda: held.hits)
    app.edit(metadata={"labels": {"edited": "yes"}})

    assert lab.proxy.release() == [409]
    becomes(app.states, ["Submitted", "DriverRequested"])
