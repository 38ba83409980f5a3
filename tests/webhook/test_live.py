"""YuniKorn's rules, the certificates and outages, through a real API server."""

import json
import os
import signal
import ssl
import time
from base64 import b64decode, b64encode

import pytest

from moorage.kueue.jobs.frameworks import JOB
from moorage.lab import manifests, spark_manifests
from moorage.lab.kube import Kube
from moorage.model.identity import ALLOW_PREEMPTION, APP_ID, PREFIX, QUEUE, USER_INFO
from moorage.model.kinds import CONFIG_MAP, POD, PRIORITY_CLASS, Kind
from moorage.scheduler import stamps
from moorage.scheduler.admitting.surroundings import YUNIKORNS_WEBHOOK
from moorage.spark import api
from moorage.spark.members import STATEFUL_SET
from moorage.web.webhook import certificates
from moorage.web.webhook.registration import MUTATING, NAME, VALIDATING
from moorage.web.webhook.sources import SECRET, SECRET_NAME
from tests.chart.helm import NAMESPACE, render
from tests.e2e.harness import becomes
from tests.fixtures import eventually, spark_crds
from tests.kueue_e2e.harness import KueueProcess
from tests.spark_e2e.harness import operating
from tests.webhook.harness import As, WebhookProcess, authorities, installed, refusal, tried
from tests.webhook.reviews import BOB, template_of, user_of, workload

DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments")
CRON_JOB = Kind("CronJob", "batch/v1", "cronjobs")
TEMPLATED = (
    *(DEPLOYMENT, STATEFUL_SET, JOB, CRON_JOB),
    *(Kind(name, "apps/v1", f"{name.lower()}s") for name in ("ReplicaSet", "DaemonSet")),
    Kind("ReplicationController", "v1", "replicationcontrollers"),
)
QUEUES = """
partitions:
  - name: default
    placementrules: [{name: provided}, {name: tag, value: namespace, create: true}]
    queues: [{name: root, submitacl: '*', queues: [{name: chosen}]}]
"""


class SchedulerProcess(KueueProcess):
    component = "scheduler"


@pytest.fixture(scope="module")
def admin(plane):
    with plane.client() as kube, installed(kube):
        yield kube


@pytest.fixture(scope="module")
def running(plane, admin, tmp_path_factory):
    with WebhookProcess(plane, admin, tmp_path_factory.mktemp("webhook")) as process:
        process.start()
        process.wait_until_called()
        yield process


@pytest.fixture
def webhook(running, kube):
    yield running
    running.assert_nothing_was_rejected()


@pytest.fixture
def sue(kube, webhook):
    return As(kube, "sue")


def plain(name="p", **options):
    return manifests.pod(name, **{"scheduler": "default-scheduler", **options})


def config(data, name="yunikorn-configs", namespace=NAMESPACE):
    return manifests.config_map(name, data, namespace=namespace)


def test_a_new_pod_gets_the_scheduler_an_application_its_user_and_its_class(kube, sue):
    meta = {"name": "webhook-precious", "annotations": {ALLOW_PREEMPTION: "false"}}
    kube.create({"apiVersion": PRIORITY_CLASS.api_version, "kind": "PriorityClass", "metadata": meta})
    precious = plain(priorityClassName="webhook-precious")
    becomes(lambda: sue.tries(POD, precious)["metadata"]["annotations"][ALLOW_PREEMPTION], "false")
    kube.delete(PRIORITY_CLASS, "webhook-precious")

    pod = sue.create(POD, plain())

    assert pod["spec"]["schedulerName"] == "yunikorn"
    assert pod["metadata"]["labels"] == dict.fromkeys((APP_ID, "applicationId"), "yunikorn-default-autogen")
    assert (user_of(pod), pod["metadata"]["annotations"][ALLOW_PREEMPTION]) == (sue.info, "true")


def test_a_user_can_be_neither_forged_nor_changed(kube, sue, webhook):
    refused = webhook.metric("moorage_webhook_requests_total", result="refused")
    forged = plain("forged", annotations={USER_INFO: BOB})
    pod = sue.create(POD, plain())

    assert f"sue may not set {USER_INFO}" in refusal(sue.create, POD, forged)
    assert "may not set" in refusal(
        sue.create, POD, plain(namespace="kube-system", annotations={USER_INFO: BOB})
    )
    for value, subresource in ((BOB, ""), (None, ""), (BOB, "status")):
        edit = {"metadata": {"annotations": {USER_INFO: value}}}
        assert "cannot be added, changed or removed" in refusal(sue.patch, POD, pod, edit, subresource)
    assert user_of(sue.patch(POD, pod, {"metadata": {"annotations": {"note": "fine"}}})) == sue.info
    controller = As(kube, "system:serviceaccount:kube-system:job-controller")
    assert user_of(controller.create(POD, forged)) == json.loads(BOB)
    assert webhook.metric("moorage_webhook_requests_total", result="refused") == refused + 5


@pytest.mark.parametrize("kind", TEMPLATED, ids=lambda kind: kind.name)
def test_a_template_bears_its_submitter_through_edits(kube, sue, kind):
    def edit(user):
        body = {"spec": {"template": {"metadata": {"annotations": {USER_INFO: user}}}}}
        return As(kube, "eve").patch(
            kind, created, {"spec": {"jobTemplate": body}} if kind is CRON_JOB else body
        )

    assert "sue may not set" in refusal(sue.create, kind, workload(kind.name, kind.api_version, BOB))
    created = sue.create(kind, workload(kind.name, kind.api_version))
    try:
        assert user_of(template_of(created)) == sue.info
        assert "eve may not set" in refusal(edit, BOB)
        assert user_of(template_of(edit(None))) == sue.info
    finally:
        kube.delete_many(kind, [created])


def test_settings_and_namespace_annotations_apply_at_once(kube, sue):
    def seen(namespace):
        pod = sue.tries(POD, plain(namespace=namespace))
        return pod["spec"]["schedulerName"], pod["metadata"].get("labels", {}).get(APP_ID)

    kube.ensure(manifests.namespace("hook-off", annotations={PREFIX + "namespace.enableYuniKorn": "false"}))
    assert seen("hook-off") == seen("kube-system") == ("default-scheduler", None)

    kube.create(config({"admissionController.filtering.generateUniqueAppId": "true"}, "yunikorn-defaults"))
    becomes(lambda: seen("default"), ("yunikorn", "default-uniqueautogen"))
    kube.create(config({"admissionController.filtering.noLabelNamespaces": "^def"}))
    becomes(lambda: seen("default"), ("yunikorn", None))
    kube.delete_many(CONFIG_MAP, kube.list(CONFIG_MAP, NAMESPACE))
    becomes(lambda: seen("default"), ("yunikorn", "yunikorn-default-autogen"))


def test_a_queue_file_that_would_not_load_is_refused(kube, webhook):
    broken = {"queues.yaml": QUEUES.replace("name: chosen", "nam: chosen")}

    assert "queues.yaml line 5" in refusal(kube.create, config(broken))
    kube.create(config({"queues.yaml": QUEUES}))
    assert "line 5" in refusal(kube.patch, CONFIG_MAP, "yunikorn-configs", {"data": broken}, NAMESPACE)
    kube.create_many([config(broken, name="other"), config(broken, namespace="default")])


def test_the_scheduler_charges_the_queue_and_the_user_that_were_meant(plane, kube, sue, tmp_path):
    """An id and a queue that are given only as annotations get no default on top."""

    def charge(name):
        eventually(lambda: kube.get(POD, name)["spec"]["nodeName"], interval=0.02)
        found = kube.get(POD, name)["metadata"]["annotations"]
        return found[stamps.USER], found[stamps.APPLICATION], found[stamps.QUEUE]

    kube.create_many([config({"queues.yaml": QUEUES}), manifests.node("n1", cpu=64, memory="256Gi")])
    conf = {"spark.kubernetes.scheduler.name": "yunikorn", "spark.app.id": "pi"}
    conf["spark.kubernetes.authenticate.driver.serviceAccountName"] = "spark"
    with (
        spark_crds(kube),
        SchedulerProcess(plane, kube, tmp_path, "--namespace", NAMESPACE) as scheduler,
        operating(plane, kube, tmp_path, "--no-spark-kueue") as lab,
    ):
        scheduler.start()
        annotated = sue.create(POD, plain("annotated", annotations={APP_ID: "etl", QUEUE: "root.chosen"}))
        assert "labels" not in annotated["metadata"]
        assert charge("annotated") == ("sue", "etl", "root.chosen")

        forged = conf | {f"spark.kubernetes.driver.annotation.{USER_INFO}": BOB}
        assert "sue may not set" in refusal(
            sue.create, api.APPLICATION, spark_manifests.application("x", forged)
        )
        app = sue.create(api.APPLICATION, spark_manifests.application("pi", conf))
        assert charge("pi-driver") == ("sue", "pi", "root.default")
        assert "sue may not set" in refusal(sue.patch, api.APPLICATION, app, {"spec": {"sparkConf": forged}})

        assert user_of(executor_from(plane, kube, kube.get(POD, "pi-driver"))) == sue.info
        assert charge("pi-exec") == ("sue", "pi", "root.default")

        sue.create(api.CLUSTER, spark_manifests.cluster("shared"))
        template = eventually(lambda: kube.get(STATEFUL_SET, "shared-worker"))["spec"]["template"]
        worker = plain("worker", **template["metadata"])
        As(kube, "system:serviceaccount:kube-system:statefulset-controller").create(POD, worker)
        assert charge("worker") == ("sue", "spark-cluster-shared", "root.default")
        assert lab.rejected() == []


def executor_from(plane, kube, driver):
    """Create it as a driver does, with a token that is bound to its pod."""
    owner = {
        "apiVersion": "v1",
        "kind": "Pod",
        "name": driver["metadata"]["name"],
        "uid": driver["metadata"]["uid"],
    }
    rbac, meta = {"apiVersion": "rbac.authorization.k8s.io/v1"}, {"metadata": {"name": "webhook-driver"}}
    account = "spark"
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": "default"}]
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}]
    kube.ensure({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}})
    kube.ensure(rbac | meta | {"kind": "Role", "rules": rules})
    role = {"kind": "Role", "name": "webhook-driver"}
    kube.ensure(rbac | meta | {"kind": "RoleBinding", "roleRef": role, "subjects": subjects})
    path = f"/api/v1/namespaces/default/serviceaccounts/{account}/token"
    token = kube.request("POST", path, {"spec": {"boundObjectRef": owner}})["status"]["token"]
    executor = plain("pi-exec", labels={"spark-role": "executor", "spark-app-selector": "pi"})
    executor["metadata"]["ownerReferences"] = [owner]
    with Kube(plane.url, plane.ca_file, token) as client:
        return eventually(lambda: client.create(executor))


def test_no_user_is_added_while_yunikorns_webhook_would_refuse_it(kube, sue, webhook):
    head = {"apiVersion": MUTATING.api_version, "kind": MUTATING.name}
    kube.create(head | {"metadata": {"name": YUNIKORNS_WEBHOOK}})
    try:
        becomes(lambda: user_of(sue.tries(POD, plain())), None)
        assert YUNIKORNS_WEBHOOK in webhook.log
    finally:
        kube.delete(MUTATING, YUNIKORNS_WEBHOOK)
    becomes(lambda: user_of(sue.tries(POD, plain())), sue.info)


def test_a_webhook_that_hangs_holds_up_neither_moorages_own_pods_nor_kube_system(kube, webhook):
    own = [each["spec"]["template"] for each in render().values() if each["kind"] == "Deployment"]
    calls = webhook.metric("moorage_webhook_requests_total", hook="pods")
    os.kill(webhook.pid, signal.SIGSTOP)
    try:
        for template in own:
            meta = template["metadata"] | {"name": "own", "namespace": NAMESPACE}
            pod = tried(kube, {"metadata": meta, "spec": template["spec"]})
            assert pod["spec"]["schedulerName"] == "default-scheduler"
        assert kube.create(plain(namespace="kube-system"))["metadata"]["uid"]
    finally:
        os.kill(webhook.pid, signal.SIGCONT)

    assert len(own) == 4
    assert webhook.metric("moorage_webhook_requests_total", hook="pods") == calls


def test_replicas_agree_on_a_successor_and_mend_the_configurations(plane, kube, sue, webhook, tmp_path):
    with WebhookProcess(plane, kube, tmp_path, target=webhook.port) as second:
        second.start()
        assert webhook.certificate() == second.certificate() == stored(kube, "tls.crt")

        # It is past the time for renewal, and expires before the overlap ends.
        issued = time.time() - certificates.LIFETIME.total_seconds() + 3
        aged = certificates.with_new_pair({}, "tls", "127.0.0.1", issued)
        data = {name: b64encode(content).decode() for name, content in aged.items()}
        kube.patch(SECRET, SECRET_NAME, {"data": data}, NAMESPACE)
        eventually(lambda: stored(kube, "tls.crt") != der(aged["tls.crt"]))
        eventually(lambda: webhook.certificate() == second.certificate() == stored(kube, "tls.crt"))

        lost = stored(kube, "tls.crt")
        kube.patch(SECRET, SECRET_NAME, {"data": None}, NAMESPACE)
        eventually(lambda: webhook.certificate() == second.certificate() == stored(kube, "tls.crt") != lost)

        for kind in (MUTATING, VALIDATING):
            kube.patch(kind, NAME, {"webhooks": None})
        eventually(lambda: authorities(kube) == authorities(kube, VALIDATING))
        webhook.wait_until_called()
        # That call may have been made under the entries from before they were removed.
        becomes(lambda: user_of(sue.tries(POD, plain())), sue.info)
        for each in (webhook, second):
            becomes(lambda each=each: each.metric("moorage_webhook_registered"), 1)
            assert each.metric("moorage_webhook_certificate_expiry_timestamp_seconds") > time.time() + 3e7
        second.assert_nothing_was_rejected()


def der(pem):
    return ssl.PEM_cert_to_DER_cert(pem.decode())


def stored(kube, name):
    return der(b64decode(kube.get(SECRET, SECRET_NAME, NAMESPACE)["data"][name]))


def test_an_outage_blocks_nothing_and_a_canary_takes_only_its_own(plane, kube, sue, webhook, tmp_path):
    def mount():
        files = certificates.with_new_pair({}, "tls", "127.0.0.1", time.time())
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        return der(files["tls.crt"])

    first, options = mount(), ("--webhook-cert-dir", tmp_path, "--scheduler-name", "canary")
    webhook.kill()
    for namespace in ("kube-system", NAMESPACE, "default"):
        assert user_of(sue.create(POD, plain(namespace=namespace))) is None
        assert user_of(template_of(sue.tries(JOB, workload("Job", "batch/v1", namespace=namespace)))) is None
    kube.create(config({"queues.yaml": QUEUES}))

    try:
        with WebhookProcess(plane, kube, tmp_path, *options) as canary:
            canary.start()
            canary.wait_until_called("canary")
            calls = canary.metric("moorage_webhook_requests_total")
            ours, other = (sue.tries(POD, plain("q", scheduler=name)) for name in ("canary", "yunikorn"))
            assert (ours["spec"]["schedulerName"], user_of(ours)) == ("canary", sue.info)
            assert other["metadata"].keys().isdisjoint({"labels", "annotations"})
            jobs = (workload("CronJob", "batch/v1", scheduler=name) for name in ("canary", "yunikorn"))
            assert [user_of(template_of(sue.tries(CRON_JOB, each))) for each in jobs] == [sue.info, None]
            assert canary.metric("moorage_webhook_requests_total") == calls + 2

            assert canary.certificate() == first
            second = mount()
            eventually(lambda: canary.certificate() == second)
            canary.assert_nothing_was_rejected()
    finally:
        webhook.start()
        webhook.wait_until_called()
