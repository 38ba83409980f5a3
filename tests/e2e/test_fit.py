from moorage.model.kinds import NODE, POD
from tests.e2e.harness import becomes
from tests.scheduler.cluster import queue

GPU = "example.com/gpu"


def container(name, cpu, **fields):
    """It gives only a limit, and leaves the request to the API server's defaults."""
    return {"name": name, "image": "pause", "resources": {"limits": {"cpu": cpu}}, **fields}


def test_a_pod_is_charged_its_effective_request_and_fits_a_node_of_exactly_that_size(cluster, kube, start):
    head = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"}}
    kube.ensure(head | {"handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m"}}})
    sidecar, bare = container("side", "1", restartPolicy="Always"), {"name": "main", "image": "pause"}
    cases = {
        "limit-only": ({"containers": [container("main", "1.5")]}, {"vcore": 1500}),
        "sidecar": ({"initContainers": [sidecar]}, {"vcore": 2000}),
        "sidecar-then-init": ({"initContainers": [sidecar, container("init", "3")]}, {"vcore": 4000}),
        "init-then-sidecar": ({"initContainers": [container("init", "3"), sidecar]}, {"vcore": 3000}),
        "overhead": ({"runtimeClassName": "sandbox"}, {"vcore": 1250}),
        "pod-level": ({"resources": {"requests": {"cpu": "3"}}}, {"vcore": 3000}),
        "pod-limit": ({"containers": [bare], "resources": {"limits": {"cpu": "2"}}}, {"vcore": 2000}),
        "gpu-only": ({"containers": [bare | {"resources": {"limits": {GPU: "1"}}}]}, {GPU: 1}),
    }
    cluster.configure(queue("a"))
    for name, (spec, request) in cases.items():
        cluster.node(name, cpu=f"{request.get('vcore', 0)}m", extended={GPU: request.get(GPU, 0)})
        for twin in (name, f"{name}-twin"):
            cluster.pod(twin, app=name, nodeSelector={"kubernetes.io/hostname": name}, **spec)
    scheduler = start()

    becomes(
        cluster.states, {name: name for name in cases} | {f"{name}-twin": "Unschedulable" for name in cases}
    )
    charged = {node["nodeID"]: node["allocated"] for node in scheduler.get("nodes")}
    assert charged == {name: request | {"pods": 1} for name, (_, request) in cases.items()}


def test_a_resized_pod_is_charged_the_larger_size_until_the_kubelet_has_shrunk_it(cluster, kube, start):
    def resize(cpu):
        spec = {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}
        kube.patch(POD, "elastic", {"spec": spec}, subresource="resize", strategic=True)

    def report(cpu):
        sizes = {"allocatedResources": {"cpu": cpu}, "resources": {"requests": {"cpu": cpu}}}
        status = {"phase": "Running", "containerStatuses": [{"name": "main", **sizes}]}
        kube.patch(POD, "elastic", {"status": status}, subresource="status")

    cluster.configure(queue("a", cpu=3))
    cluster.node("n1")
    cluster.pod("elastic")
    scheduler = start()
    becomes(cluster.states, {"elastic": "n1"})
    report("1")

    resize("3")
    becomes(scheduler.cores, 3)
    report("3")
    resize("1")
    cluster.pod("next")
    becomes(lambda: cluster.state("next"), "QuotaExceeded")

    report("1")
    becomes(lambda: cluster.state("next"), "n1")
    assert scheduler.cores() == 2


def test_gates_ports_taints_and_cordons_hold_a_pod_until_they_are_lifted(cluster, kube, start):
    def on(node):
        return {"nodeSelector": {"kubernetes.io/hostname": node}}

    listener = [container("main", "100m", ports=[{"containerPort": 80, "hostPort": 8080}])]
    cluster.configure(queue("a"))
    cluster.node("plain")
    cluster.node("tainted", taints=[{"key": "team", "value": "ml", "effect": "NoSchedule"}])
    cluster.node("cordoned", unschedulable=True)
    cluster.pod("gated", schedulingGates=[{"name": "example.com/wait"}], **on("plain"))
    cluster.app("web", 2, containers=listener, **on("plain"))
    # The API server turns this container port into a host port.
    on_host = [container("main", "100m", ports=[{"containerPort": 8080}])]
    cluster.app("web", 1, first=2, containers=on_host, hostNetwork=True, **on("plain"))
    cluster.pod("tolerant", tolerations=[{"key": "team", "value": "ml"}], **on("tainted"))
    cluster.pod("intolerant", **on("tainted"))
    cluster.pod("patient", **on("cordoned"))
    start()
    waiting = dict.fromkeys(("web-1", "web-2", "intolerant", "patient"), "Unschedulable")
    becomes(cluster.states, {"gated": "SchedulingGated", "web-0": "plain", "tolerant": "tainted", **waiting})

    kube.patch(POD, "gated", {"spec": {"schedulingGates": None}})
    kube.delete(POD, "web-0")
    kube.patch(NODE, "tainted", {"spec": {"taints": None}})
    kube.patch(NODE, "cordoned", {"spec": {"unschedulable": False}})
    placed = {"gated": "plain", "web-1": "plain", "tolerant": "tainted", "intolerant": "tainted"}
    becomes(cluster.states, placed | {"patient": "cordoned", "web-2": "Unschedulable"})


def test_a_missing_claim_makes_a_pod_wait_and_everyday_volumes_do_not(cluster, start):
    token = {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
    everyday = [{"name": "token", **token}, {"name": "scratch"}, {"name": "conf", "configMap": {"name": "c"}}]
    cluster.configure(queue("a"))
    cluster.node("n1")
    cluster.pod("claimant", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    cluster.pod("everyday", volumes=everyday, serviceAccountName="default")
    start()

    becomes(cluster.states, {"claimant": "WaitingForVolume", "everyday": "n1"})
