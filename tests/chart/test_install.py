"""One release on a cluster of its own, from `helm install` to `helm uninstall`. The tests run in order.

No pod can run here, so each container is a process with its Deployment's arguments and account.
"""

import json
import re
import shutil
import signal

import pytest

from moorage.kueue import crds as kueue_crds
from moorage.lab import kueue_manifests, manifests, spark_manifests
from moorage.lab.controlplane import ControlPlane, free_port
from moorage.lab.kube import KubeError
from moorage.lab.proxy import FaultProxy
from moorage.model.crds import CRD
from moorage.model.kinds import CONFIG_MAP, LEASE, POD, Kind
from moorage.spark import crds as spark_crds
from moorage.web.webhook.registration import MUTATING, VALIDATING
from moorage.web.webhook.sources import SECRET
from tests.access.conftest import moorage
from tests.access.harness import Relay
from tests.chart import accounts
from tests.chart.helm import CHART, COMPONENTS, NAMESPACE, HelmError, helm, merged
from tests.chart.test_policy import JOB, a_job
from tests.failover.harness import Replica, Stage
from tests.fixtures import eventually
from tests.scheduler.cluster import queue, queue_file
from tests.webhook.reviews import workload

__all__ = ["moorage"]

DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments")
THEIRS = "cohorts.kueue.x-k8s.io"
LDAP = {"Host": "127.0.0.1", "Port": "1", "BaseDN": "dc=test", "Filter": "(uid=%s)", "GroupAttr": "memberOf"}
LDAP |= {"BindUser": "cn=reader", "BindPassword": "unused", "SSL": "true"}


class Release:
    def __init__(self, stage):
        self.stage, self.plane, self.kube = stage, stage.plane, stage.kube
        self.webhook_address = f"127.0.0.1:{free_port()}"
        self.values = {
            "auth": "kubernetes",
            "tls": {"secretName": "tls"},
            "log": {"format": "json"},
            "scheduler": {"queues": queue_file(queue("a"), queue("default")), "ldap": {"secretName": "ldap"}},
            "webhook": {"url": f"https://{self.webhook_address}"},
            "kueue": {"enabled": True, "config": {"integrations": {"frameworks": ["batch/job"]}}},
            "spark": {"namespaces": ["default"], "operatorName": "ours"},
        }
        pair = self.plane.serving_certificate()
        tls = {"tls.crt": pair.cert_file.read_text(), "tls.key": pair.key_file.read_text()}
        self.secrets = {"tls": tls, "ldap": LDAP}

    def helm(self, verb, **changes):
        self.values = merged(self.values, changes)
        return helm(verb, "moorage", CHART, values=self.values, kubeconfig=self.plane.kubeconfig)

    def crds(self):
        return {each["metadata"]["name"]: each for each in self.kube.list(CRD)}

    def pod(self, component):
        return self.kube.get(DEPLOYMENT, f"moorage-{component}", NAMESPACE)["spec"]["template"]

    def start(self, component, server):
        """Do a kubelet's part, but on loopback."""
        spec, root = self.pod(component)["spec"], self.stage.folder / component
        (container,) = spec["containers"]
        mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
        for volume in spec["volumes"]:
            folder = root / mounts[volume["name"]].lstrip("/")
            folder.mkdir(parents=True)
            for name, text in self._files(volume).items():
                (folder / name).write_text(text)
        words = "\n".join(container["args"][1:]).replace("$(POD_IP)", "127.0.0.1").replace("=/", f"={root}/")
        words = words.replace("0.0.0.0:9080", "127.0.0.1:0").replace("0.0.0.0:9089", self.webhook_address)
        assert "0.0.0.0" not in words
        token = accounts.token_of(self.kube, spec["serviceAccountName"])
        arguments = [*words.split("\n"), "--kubeconfig", self.stage.kubeconfig({"token": token}, server)]
        replica = Replica(arguments, root / "log", self.plane.ca_file, {})
        self.stage.callback(replica.kill)
        return replica

    def _files(self, volume):
        if "secret" in volume:
            return self.secrets[volume["secret"]["secretName"]]
        return self.kube.get(CONFIG_MAP, volume["configMap"]["name"], NAMESPACE)["data"]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Another release has left one CRD, which differs from ours. Spark is enabled by an upgrade."""
    folder = tmp_path_factory.mktemp("release")
    with ControlPlane(folder / "plane") as plane, Stage(plane, folder) as stage:
        release = Release(stage)
        theirs = next(each for each in kueue_crds.definitions() if each["metadata"]["name"] == THEIRS)
        theirs = json.loads(json.dumps(theirs))
        theirs["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "Theirs"
        path = f"{CRD.path('', THEIRS)}?fieldManager=helm"
        stage.kube.send("PATCH", path, theirs, {"Content-Type": "application/apply-patch+yaml"})
        release.helm("install")
        release.at_first = release.crds()
        release.helm("upgrade", spark={"enabled": True})
        yield release
    shutil.rmtree(folder / "plane/etcd")


@pytest.fixture(scope="module")
def running(release):
    with FaultProxy(release.plane) as proxy:
        replicas = {component: release.start(component, proxy) for component in COMPONENTS}
        for replica in replicas.values():
            replica.wait_until_ready()
        yield replicas
        for replica in replicas.values():
            print(replica.log)
            replica.process.check()
            replica.kill()
        assert [(each.method, each.path) for each in proxy.requests if each.status == 403] == []


def test_it_creates_the_crds_that_an_enabled_component_lacks_and_changes_none(release):
    found = release.crds()
    ours = {each["metadata"]["name"]: each for it in (kueue_crds, spark_crds) for each in it.definitions()}

    assert found.keys() == ours.keys()
    assert {name for name in found if "kueue" in name} == release.at_first.keys()
    assert {each["metadata"]["generation"] for each in found.values()} == {1}
    same = {name for name in found if found[name]["spec"]["versions"] == ours[name]["spec"]["versions"]}
    assert same == ours.keys() - {THEIRS}


@pytest.mark.parametrize("component", COMPONENTS)
def test_its_pods_meet_the_restricted_pod_security_standard(release, component):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    release.kube.ensure(manifests.namespace("strict", labels=labels))
    path, pod = (
        f"{POD.path('strict')}?dryRun=All",
        merged(release.pod(component), {"metadata": {"name": "it"}}),
    )

    assert release.kube.request("POST", path, pod)["spec"]["securityContext"]["runAsNonRoot"]
    with pytest.raises(KubeError, match="violates PodSecurity"):
        release.kube.request("POST", path, manifests.pod("lax", namespace="strict"))


def test_each_container_passes_its_probes_logs_json_and_takes_the_lease_that_it_is_granted(release, running):
    for component, replica in running.items():
        (container,) = release.pod(component)["spec"]["containers"]
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            asked = container[probe]["httpGet"]
            assert replica.url.startswith(f"{asked['scheme'].lower()}://")
            assert replica.ask(asked["path"]).status == 200
        assert replica.ask("/metrics").status == 401
        assert replica.ask("/metrics", release.plane.token).status == 200
        assert {json.loads(line)["component"] for line in replica.log.splitlines()} == {component}
    eventually(lambda: len(release.kube.list(LEASE, NAMESPACE)) == 3)


def test_the_components_do_their_work_under_the_whole_policy(release, running):
    kube, make = release.kube, kueue_manifests
    kube.create(manifests.node("n1", cpu=8, memory="16Gi"))
    for each in (make.flavor(), make.cluster_queue("q", cpu=4), make.local_queue("q")):
        eventually(lambda: kube.create(each))  # noqa: B023
    plain = manifests.pod("plain", queue="root.a", scheduler="default-scheduler")
    trial = f"{POD.path('default')}?dryRun=All"
    eventually(lambda: kube.request("POST", trial, plain)["spec"]["schedulerName"] == "yunikorn")
    job = merged(a_job("queued"), {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}})

    kube.create(plain)
    assert kube.create(job)["spec"]["suspend"]
    kube.create(spark_manifests.application("pi", {}))

    for name in ("plain", "pi-0-driver"):
        eventually(lambda: kube.get(POD, name)["spec"]["nodeName"])  # noqa: B023
        assert kube.get(POD, name)["metadata"]["annotations"]["moorage.io/user"] == "admin"
    eventually(lambda: not kube.get(JOB, "queued")["spec"]["suspend"])
    with pytest.raises(KubeError, match="only Moorage may"):
        kube.patch(POD, "plain", {"metadata": {"annotations": {"moorage.io/queue": "root.default"}}})
    # As `kubectl replace --force` sends it, once it has deleted the pod.
    saved = merged(kube.get(POD, "plain"), {"metadata": {"name": "again", "uid": "", "resourceVersion": ""}})
    assert "moorage.io/queue" not in kube.request("POST", trial, saved)["metadata"]["annotations"]


def test_the_role_moorage_cli_is_enough_for_the_command_in_the_notes(release, running, moorage):
    stage = release.stage
    notes = helm("get", "notes", "moorage", kubeconfig=release.plane.kubeconfig)
    role = Kind("Role", accounts.RBAC, "roles")
    user = stage.account("ann", "default")
    stage.grant(user, release.kube.get(role, "moorage-cli", NAMESPACE)["rules"], NAMESPACE)
    metadata = {"name": "moorage-scheduler", "namespace": NAMESPACE}
    stage.add({"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata}, "endpoints")

    with Relay(release.plane) as relay:
        relay.backends[f"{NAMESPACE}/moorage-scheduler"] = running["scheduler"].address
        kubeconfig = stage.kubeconfig({"token": stage.token(user)}, relay)
        words = re.search(r"(?m)^  moorage (queues .*)", notes)[1].split()
        status, out, err = moorage(*words, "--kubeconfig", kubeconfig)

    assert (status, err) == (0, f"Asking Service {NAMESPACE}/moorage-scheduler\n")
    assert "root" in out


def test_an_upgrade_keeps_what_the_webhook_wrote_and_uninstalling_leaves_only_the_crds(release, running):
    kube, crds = release.kube, release.crds()

    def written():
        entries = [kube.get(kind, "moorage")["webhooks"] for kind in (MUTATING, VALIDATING)]
        return entries, kube.get(SECRET, "moorage-webhook-certs", NAMESPACE)["data"]

    before = written()
    release.helm("upgrade", kueue={"replicas": 3})
    assert written() == before

    # Their accounts are about to go.
    for replica in running.values():
        replica.process.check()
        replica.signal(signal.SIGSTOP)
    helm("uninstall", "moorage", kubeconfig=release.plane.kubeconfig)

    assert kube.list(MUTATING) == kube.list(VALIDATING) == kube.list(DEPLOYMENT) == kube.list(SECRET) == []
    assert release.crds() == crds
    assert kube.get(POD, "plain")["spec"]["nodeName"] == "n1"
    kube.create(manifests.pod("afterwards"))


def test_nothing_is_installed_beside_an_original_that_still_runs(release):
    def complaint(**values):
        try:
            helm(
                "install",
                "moorage",
                CHART,
                "--dry-run=server",
                values=values,
                kubeconfig=release.plane.kubeconfig,
            )
        except HelmError as error:
            return str(error)
        return None

    for name in ("yunikorn-scheduler", "kueue-controller-manager", "spark-kubernetes-operator"):
        release.kube.create(merged(workload(namespace=NAMESPACE), {"metadata": {"name": name}}))
    canary, on = {"names": ["moorage"]}, {"enabled": True}

    assert "scheduler would run beside Deployment yunikorn/yunikorn-scheduler" in complaint()
    assert "set kueue.enabled=false" in complaint(scheduler=canary, kueue=on)
    assert "set spark.enabled=false" in complaint(scheduler=canary, spark=on)
    assert "would load too" in complaint(scheduler=canary | {"queues": "partitions: []"})
    assert complaint(dryRun=True) is None
    release.kube.patch(DEPLOYMENT, "yunikorn-scheduler", {"spec": {"replicas": 0}}, NAMESPACE)
    assert complaint() is None
