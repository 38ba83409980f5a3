"""A whole cluster that runs Spark, and one team's namespace in it as that team sees it."""

import json
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

from moorage.lab import kueue_manifests, manifests
from moorage.lab.controlplane import ControlPlane, Process, binaries, free_port
from moorage.lab.controlplane.components import http_get
from moorage.model.kinds import POD
from moorage.model.kueue import CLUSTER_QUEUE, WORKLOAD
from moorage.spark.api import APPLICATION
from tests.chart import accounts
from tests.chart.helm import NAMESPACE
from tests.e2e.harness import MOORAGE, RUN
from tests.fixtures import eventually
from tests.scheduler.cluster import queue_file
from tests.spark_real.image import Image, conf_options
from tests.spark_real.kubelet import Kubelet

ACCOUNT = "spark"
QUEUE = "root.analytics"
LOCAL_QUEUE = "batch"
SPOT_LABELS = {"example.com/pool": "spot"}
SPOT_TOLERATION = {"key": "example.com/spot", "operator": "Exists", "effect": "NoSchedule"}

_PATIENCE_SECONDS = 240
_NODES = (
    manifests.node("plain"),
    manifests.node("spot", labels=SPOT_LABELS, taints=[{"key": "example.com/spot", "effect": "NoSchedule"}]),
)


@contextmanager
def running_cluster(spark, new_folder):
    with ControlPlane(new_folder("plane"), controller_manager=True) as plane, plane.client() as kube:
        image = Image(spark, new_folder("image"))
        with Kubelet(kube, plane.url, image, new_folder("pods"), _NODES) as kubelet:
            cluster = Cluster(plane, kube, image, kubelet)
            cluster.install_moorage()
            yield cluster


class Cluster:
    def __init__(self, plane, kube, image, kubelet):
        self.plane, self.kube, self.image, self.kubelet = plane, kube, image, kubelet
        self._listen = f"127.0.0.1:{free_port()}"

    def install_moorage(self):
        definitions = subprocess.run([*MOORAGE, "crds"], stdout=subprocess.PIPE, text=True, check=True)
        self.kubectl("apply", "-f", "-", stdin=definitions.stdout)
        self.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
        queues = queue_file({"name": "default"}, {"name": QUEUE.removeprefix("root.")})
        self.apply(
            manifests.namespace(NAMESPACE),
            manifests.config_map("yunikorn-configs", {"queues.yaml": queues}, namespace=NAMESPACE),
            kueue_manifests.flavor("spot", nodeLabels=SPOT_LABELS, tolerations=[SPOT_TOLERATION]),
            kueue_manifests.cluster_queue("spot", kueue_manifests.group(spot={"cpu": 4, "memory": "16Gi"})),
        )
        components = ("scheduler", "kueue", "spark")
        kubeconfig = accounts.kubeconfig(self.plane, self.kube, self.plane.directory, *components)
        command = [*RUN, *components, "--kubeconfig", kubeconfig, "--namespace", NAMESPACE]
        command += ["--listen", self._listen]
        self.moorage = self.plane.spawn("moorage", command)
        self.plane.wait_until(self.moorage, lambda: http_get(f"http://{self._listen}/readyz"))

    def kubectl(self, *args, stdin=""):
        options = ["--kubeconfig", self.plane.kubeconfig, "--cache-dir", self.plane.directory / "kubectl"]
        subprocess.run([binaries.require("kubectl"), *options, *args], input=stdin, text=True, check=True)

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", stdin="\n".join(map(json.dumps, objects)))

    def wait(self, probe):
        """Like `eventually`, but patient enough for JVMs on a busy machine, unless something has died."""
        __tracebackhide__ = True

        def checked():
            self.plane.check()
            self.kubelet.check()
            return probe()

        return eventually(checked, timeout=_PATIENCE_SECONDS, interval=0.2)

    def rest(self, path):
        return json.loads(http_get(f"http://{self._listen}/ws/v1/partition/default/{path}"))

    def scheduler_books(self):
        """Every amount that is not zero, by queue and field."""
        queues = [self.rest("queues")]
        for queue in queues:
            queues += queue.get("children", ())
        return {
            (queue["queuename"], field): queue[field]
            for queue in queues
            for field in ("allocatedResource", "pendingResource", "heldResource")
            if any(queue.get(field, {}).values())
        }

    def kueue_books(self):
        """Every count and amount of the ClusterQueues that is not zero."""
        books = {}
        for queue in self.kube.list(CLUSTER_QUEUE):
            name, status = queue["metadata"]["name"], queue["status"]
            for field in ("pendingWorkloads", "reservingWorkloads", "admittedWorkloads"):
                books[name, field] = status.get(field, 0)
            for field in ("flavorsReservation", "flavorsUsage"):
                for flavor in status[field]:
                    for each in flavor["resources"]:
                        books[name, field, flavor["name"], each["name"]] = each["total"]
        return {key: value for key, value in books.items() if value not in (0, "0")}


class Team:
    """A namespace with a LocalQueue, and a service account that may do what a driver needs."""

    def __init__(self, cluster, namespace, folder):
        self.cluster, self.namespace, self._folder = cluster, namespace, folder
        self._submitters = []
        cluster.apply(
            manifests.namespace(namespace),
            kueue_manifests.local_queue(LOCAL_QUEUE, "spot", namespace=namespace),
            *_driver_account(namespace),
        )

    def spark_submit(self, settings, *args):
        """Return once the driver has been created."""
        cluster = self.cluster
        env = cluster.image.env(self._folder, "127.0.0.1", cluster.kubelet.hosts_file)
        settings = settings | {
            "spark.kubernetes.namespace": self.namespace,
            "spark.kubernetes.submission.waitAppCompletion": "false",
        }
        options = ["--master", f"k8s://{cluster.plane.url}", "--deploy-mode", "cluster"]
        command = [f"{env['SPARK_HOME']}/bin/spark-submit", *options, *conf_options(settings), *args]
        env["KUBECONFIG"] = str(cluster.plane.kubeconfig)
        process = Process("spark-submit", command, self._folder / "spark-submit.log", env)
        self._submitters.append(process)
        cluster.wait(lambda: process.poll() is not None)
        assert process.poll() == 0, process.log.read_text()

    def list(self, kind):
        return self.cluster.kube.list(kind, self.namespace)

    def ran(self, role):
        """The sandboxes of this role's pods, those that have gone included."""
        sandboxes = self.cluster.kubelet.sandboxes(self.namespace)
        return [each for each in sandboxes if each.pod["metadata"]["labels"]["spark-role"] == role]

    def version(self, kind):
        return self.cluster.kube.request("GET", kind.path(self.namespace))["metadata"]["resourceVersion"]

    def life(self, kind, since):
        """Every version of the one object of a kind, from a `version` before its creation to its deletion."""
        versions = []
        query = urlencode({"watch": "true", "resourceVersion": since})
        with self.cluster.kube.stream(f"{kind.path(self.namespace)}?{query}") as lines:
            for event in map(json.loads, lines):
                assert event["type"] != "ERROR", event
                versions.append(event["object"])
                if event["type"] == "DELETED":
                    return versions
        raise AssertionError(f"the {kind.name} was never deleted")

    def print_logs(self):
        for kind in (APPLICATION, POD):
            for each in self.list(kind):
                print(f"--- {kind.name} {each['metadata']['name']}\n{json.dumps(each.get('status'))}")
        for sandbox in self.cluster.kubelet.sandboxes(self.namespace):
            print(f"--- log of {sandbox.name}\n{sandbox.log}")
        print(f"--- log of moorage\n{self.cluster.moorage.log.read_text()}")

    def leave(self):
        """Give the next test empty queues."""
        for process in self._submitters:
            process.stop(grace_seconds=0)
        for kind in (APPLICATION, WORKLOAD, POD):
            self.cluster.kube.delete_many(kind, self.list(kind))


def _driver_account(namespace):
    metadata = {"name": ACCOUNT, "namespace": namespace}
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": metadata}
    rule = {
        "apiGroups": [""],
        "resources": ["pods", "services", "configmaps", "persistentvolumeclaims"],
        "verbs": ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"],
    }
    binding = {
        "subjects": [{"kind": "ServiceAccount", **metadata}],
        "roleRef": {"kind": "Role", "name": ACCOUNT},
    }
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        head | {"kind": "Role", "rules": [rule]},
        head | {"kind": "RoleBinding", **binding},
    ]
