"""The ValidatingAdmissionPolicy on a real API server. Everyone here has every permission of RBAC."""

import json
import re
from contextlib import ExitStack

import pytest

from moorage.kueue.crds import definitions
from moorage.kueue.jobs.frameworks import JOB
from moorage.lab import crds, device_manifests, kueue_manifests, manifests
from moorage.lab.kube import KubeError
from moorage.model.kinds import LEASE, POD, Kind
from moorage.model.kueue import WORKLOAD
from moorage.scheduler.stamps import Stamp
from moorage.spark.members import STATEFUL_SET
from tests.chart.accounts import user
from tests.chart.helm import ROOT, render
from tests.fixtures import eventually

# The policy is narrowed to these groups, so that it leaves the other tests alone.
TESTED, RESTORERS = "policy-test", "policy-test-restorers"
VELERO = "system:serviceaccount:velero:velero"
STAMP = Stamp("root.a", "default/app", "ann", "", "root.a").annotations()
CLAIM = Kind("ResourceClaim", "resource.k8s.io/v1", "resourceclaims")
SCHEDULER, KUEUE, SPARK, WEBHOOK = map(user, ("scheduler", "kueue", "spark", "webhook"))
EVERYONE = {SCHEDULER, KUEUE, SPARK, WEBHOOK, "ann", "system:serviceaccount:default:moorage-scheduler"}
TEMPLATE = {
    "metadata": {"labels": {"app": "it"}},
    "spec": {"containers": [{"name": "main", "image": "pause"}]},
}


def ours(*keys):
    return {f"moorage.io/{key}": "1" for key in keys}


def an(kind, name, annotations=None, **spec):
    metadata = {"name": name, "namespace": "default", "annotations": annotations or {}}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec}


def a_job(name, annotations=None):
    template = {"spec": TEMPLATE["spec"] | {"restartPolicy": "Never"}}
    return an(JOB, name, annotations, template=template)


def a_stateful_set(name, annotations=None):
    return an(STATEFUL_SET, name, annotations, template=TEMPLATE, selector={"matchLabels": {"app": "it"}})


class Judge:
    """Tries requests as dry runs, so that one object serves every case."""

    def __init__(self, kube):
        self.kube = kube

    def refusal(self, who, method, path, body, group=TESTED):
        form = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Impersonate-User": who, "Impersonate-Group": group, "Content-Type": f"application/{form}"}
        try:
            self.kube.send(method, f"{path}?dryRun=All", body, headers)
        except KubeError as error:
            if error.status != 403 or "only Moorage may" not in str(error):
                raise
            return str(error)
        return None

    def who_may(self, method, path, body):
        return {who for who in EVERYONE if not self.refusal(who, method, path, body)}

    def who_may_create(self, kind, manifest):
        return self.who_may("POST", kind.path("default"), manifest)

    def who_may_annotate(self, kind, name, annotations, subresource=""):
        body = {"metadata": {"annotations": annotations}}
        return self.who_may("PATCH", kind.path("default", name, subresource), body)


@pytest.fixture(scope="module")
def judge(plane):
    objects = render(policy={"allowedUsers": [VELERO], "allowedGroups": [RESTORERS]})
    policy = objects["ValidatingAdmissionPolicy", "moorage"]
    binding = objects["ValidatingAdmissionPolicyBinding", "moorage"]
    policy["metadata"]["name"] = binding["metadata"]["name"] = binding["spec"]["policyName"] = TESTED
    narrowed = f"request.userInfo.groups.exists(it, it in {json.dumps([TESTED, RESTORERS])})"
    policy["spec"]["matchConditions"].append({"name": "narrowed", "expression": narrowed})
    grant = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": TESTED},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "Group", "name": each} for each in (TESTED, RESTORERS)],
    }
    workloads = [each for each in definitions() if each["spec"]["names"]["kind"] == WORKLOAD.name]
    with plane.client() as kube, ExitStack() as stack:
        stack.callback(crds.uninstall, kube, workloads)
        crds.install(kube, workloads)
        for each in (
            policy,
            binding,
            grant,
            manifests.pod("running", node="n1", annotations=STAMP | ours("gang")),
            manifests.pod("waiting"),
            manifests.pod("driver", node="n1", annotations=ours("attempt", "admission")),
            manifests.pod("moorage-signal-1", labels=ours("signal")),
            a_job("started", ours("placed")),
            a_stateful_set("workers", ours("admission")),
            an(LEASE, "moorage-scheduler"),
            kueue_manifests.workload("group", "team", {"name": "main", "count": 1, "template": TEMPLATE}),
            device_manifests.claim("policy", device_manifests.request(of="gpu")),
        ):
            plural = re.sub("y$", "ie", each["kind"].lower()) + "s"
            stack.callback(
                kube.delete_many, Kind(each["kind"], each["apiVersion"], plural), [kube.create(each)]
            )
        judge = Judge(kube)
        eventually(lambda: "ann" not in judge.who_may_annotate(POD, "running", ours("queue")))
        yield judge


def test_every_key_in_the_source_is_guarded_or_is_meant_for_users():
    def keys(text):
        return set(re.findall(r'"moorage\.io/([a-z-]+)"', text))

    files = (each for each in (ROOT / "src/moorage").rglob("*.py") if "lab" not in each.parts[-5:])
    used = {key for each in files for key in keys(each.read_text())}
    guarded = keys((ROOT / "charts/moorage/templates/policy.yaml").read_text())

    assert used - guarded == {"gang-scheduling", "reserve-executors"}
    assert guarded <= used


@pytest.mark.parametrize("key", [*STAMP, "moorage.io/gang"])
def test_only_the_scheduler_changes_or_removes_what_it_stamped_on_a_running_pod(judge, key):
    assert judge.who_may_annotate(POD, "running", {key: "root.b"}) == {SCHEDULER}
    assert judge.who_may_annotate(POD, "running", {key: None}) == {SCHEDULER}
    assert judge.who_may_annotate(POD, "running", {key: "root.b"}, "status") == {SCHEDULER}


def test_the_refusal_names_the_annotations(judge):
    body = {"metadata": {"annotations": {"moorage.io/user": "bob", "moorage.io/gang": None, "mine": "1"}}}

    refusal = judge.refusal("ann", "PATCH", POD.path("default", "running"), body)

    assert refusal.endswith("remove these annotations: moorage.io/user, moorage.io/gang")


def test_no_pod_is_born_bound_and_stamped_not_even_from_a_template_that_the_spark_operator_copies(judge):
    assert judge.who_may_create(POD, manifests.pod("new", node="n1", annotations=STAMP)) == {SCHEDULER}


@pytest.mark.parametrize(
    "path", [POD.path("default", "waiting", "binding"), "/api/v1/namespaces/default/bindings"]
)
def test_anyone_may_bind_but_only_the_scheduler_may_stamp_through_the_binding(judge, path):
    def binding(**metadata):
        return {"metadata": {"name": "waiting", **metadata}, "target": {"kind": "Node", "name": "n1"}}

    assert judge.who_may("POST", path, binding()) == EVERYONE
    assert judge.who_may("POST", path, binding(annotations=STAMP)) == {SCHEDULER}
    assert judge.who_may("POST", path, binding(annotations=ours("gang"))) == {SCHEDULER}
    assert judge.who_may("POST", path, binding(labels=ours("signal"))) == {SCHEDULER}


def test_a_copy_of_a_pod_or_job_may_be_created_but_a_waiting_pod_gets_no_gang_record(judge):
    assert judge.who_may_create(POD, manifests.pod("new", annotations=STAMP | ours("gang"))) == EVERYONE
    assert judge.who_may_create(JOB, a_job("new", ours("placed", "stopped-for"))) == EVERYONE
    assert judge.who_may_annotate(POD, "waiting", ours("gang")) == {SCHEDULER}


def test_only_the_scheduler_makes_or_unmakes_a_signal_pod(judge):
    assert judge.who_may_create(POD, manifests.pod("moorage-signal-2", labels=ours("signal"))) == {SCHEDULER}
    unlabel = {"metadata": {"labels": {"moorage.io/signal": None}}}
    assert judge.who_may("PATCH", POD.path("default", "moorage-signal-1"), unlabel) == {SCHEDULER}


@pytest.mark.parametrize("key", ["attempt", "generation", "admission", "main-container"])
def test_only_the_spark_operator_marks_a_driver_or_a_stateful_set(judge, key):
    assert judge.who_may_create(POD, manifests.pod("new", annotations=ours(key))) == {SPARK}
    assert judge.who_may_create(STATEFUL_SET, a_stateful_set("new", ours(key))) == {SPARK}
    assert judge.who_may_annotate(POD, "driver", {f"moorage.io/{key}": "2"}) == {SPARK}
    assert judge.who_may_annotate(STATEFUL_SET, "workers", {f"moorage.io/{key}": "2"}, "status") == {SPARK}


def test_only_kueue_marks_jobs_pods_and_workloads_though_a_job_may_be_replaced_by_its_manifest(judge):
    assert judge.who_may_annotate(JOB, "started", {"moorage.io/placed": "2"}) == {KUEUE}
    assert judge.who_may_annotate(JOB, "started", ours("stopped-for"), "status") == {KUEUE}
    assert judge.who_may_annotate(POD, "waiting", ours("stopped-for")) == {KUEUE}
    assert judge.who_may_annotate(WORKLOAD, "group", ours("succeeded")) == {KUEUE}
    assert judge.who_may_annotate(JOB, "started", None) == EVERYONE


def test_a_leaders_address_and_a_claims_fence_are_guarded(judge):
    assert judge.who_may_annotate(LEASE, "moorage-scheduler", ours("leader")) == {SCHEDULER, KUEUE, SPARK}
    assert judge.who_may_annotate(CLAIM, "policy", ours("fence")) == {SCHEDULER}


@pytest.mark.parametrize("name", ["running", "waiting", "driver", "moorage-signal-1"])
def test_what_kubelets_collectors_and_users_do_to_a_pod_goes_through(judge, name):
    path = POD.path("default", name)
    metadata = {"labels": {"a": "b"}, "annotations": {"a": "b"}, "finalizers": None, "ownerReferences": None}

    assert judge.who_may("PATCH", f"{path}/status", {"status": {"phase": "Running"}}) == EVERYONE
    assert judge.who_may("PATCH", path, {"metadata": metadata}) == EVERYONE
    assert judge.who_may("PUT", path, judge.kube.get(POD, name)) == EVERYONE
    assert judge.who_may("DELETE", path, None) == EVERYONE


def test_an_allowed_user_or_group_restores_a_backup(judge):
    annotations = STAMP | ours("gang", "attempt", "admission")
    restore = ("POST", POD.path("default"), manifests.pod("new", node="n1", annotations=annotations))

    assert judge.refusal("ann", *restore)
    assert judge.refusal(VELERO, *restore) is None
    assert judge.refusal("ann", *restore, group=RESTORERS) is None
