"""Claims on a real API server, with the real controller manager to make and release them."""

from moorage.lab import device_manifests as make
from moorage.model.devices import FINALIZER, RESOURCE_CLAIM
from moorage.model.kinds import NODE
from tests.devices.cluster import attribute
from tests.e2e import managed
from tests.e2e.harness import becomes
from tests.scheduler.cluster import queue

TOLERANT = {"tolerations": [{"operator": "Exists", "key": "node.kubernetes.io/not-ready"}]}


plane, token = managed.plane, managed.token


def status(kube, claim):
    return kube.get(RESOURCE_CLAIM, claim)["status"]


def test_claims_from_a_template_get_the_selected_devices_and_pass_them_on(cluster, kube, start):
    memory = f'device.capacity["{make.DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0'
    recent = attribute('api.isGreaterThan(semver("1.9.0"))')
    config = [{"opaque": {"driver": make.DRIVER, "parameters": {"sharing": {"strategy": "none"}}}}]
    cluster.configure(queue("a"))
    for node, size in ("small", "16Gi"), ("large", "80Gi"):
        cluster.node(node)
        traits = [{"numa": numa, "api": {"version": "1.10.0"}} for numa in (0, 1, 1)]
        devices = [make.device(f"d{i}", each, {"memory": size}) for i, each in enumerate(traits)]
        kube.create(make.resource_slice(node, *devices, node=node))
    kube.create(make.device_class("gpu", f'device.driver == "{make.DRIVER}"', config=config))
    options = make.request("four", count=4), make.request("two", memory, recent, count=2)
    same = [{"matchAttribute": f"{make.DRIVER}/numa"}]
    kube.create(make.claim_template("pair", make.first_available("r", *options), constraints=same))
    start()
    cluster.pod("first", **make.using(templates=("pair",)), **TOLERANT)
    becomes(cluster.states, {"first": "large"})
    cluster.pod("second", **make.using(templates=("pair",)), **TOLERANT)
    becomes(cluster.states, {"first": "large", "second": "Unschedulable"})

    name = cluster.pods()["first"]["status"]["resourceClaimStatuses"][0]["resourceClaimName"]
    claim = kube.get(RESOURCE_CLAIM, name)
    devices = claim["status"]["allocation"]["devices"]
    assert [(it["request"], it["device"]) for it in devices["results"]] == [("r/two", "d1"), ("r/two", "d2")]
    assert devices["config"] == [config[0] | {"source": "FromClass", "requests": ["r/two"]}]
    assert [each["name"] for each in claim["status"]["reservedFor"]] == ["first"]
    assert claim["metadata"]["finalizers"] == [FINALIZER]

    cluster.finish("first")
    becomes(cluster.states, {"second": "large"})


def test_an_unused_allocation_is_moved_to_the_node_where_the_pods_that_share_it_can_run(cluster, kube, start):
    cluster.configure(queue("a"))
    kube.create(make.device_class("nic", 'device.driver == "nic.example.com"'))
    for node in ("old", "new"):
        cluster.node(node)
        kube.create(make.resource_slice(node, make.device("d"), node=node, driver="nic.example.com"))
    kube.patch(NODE, "old", {"spec": {"unschedulable": True}})
    kube.create(make.claim("shared", make.request("r", of="nic")))
    on_old = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["old"]}]}
    allocation = {
        "devices": {"results": [{"request": "r", "driver": "nic.example.com", "pool": "old", "device": "d"}]},
        "nodeSelector": {"nodeSelectorTerms": [on_old]},
    }
    kube.patch(RESOURCE_CLAIM, "shared", {"status": {"allocation": allocation}}, subresource="status")
    cluster.app("job", 2, **make.using("shared"), **TOLERANT)
    start()

    becomes(cluster.states, {"job-0": "new", "job-1": "new"})
    assert status(kube, "shared")["allocation"]["devices"]["results"][0]["pool"] == "new"
    assert sorted(each["name"] for each in status(kube, "shared")["reservedFor"]) == ["job-0", "job-1"]


def test_a_gang_starts_only_with_a_device_for_each_member(cluster, kube, start):
    driver = "crew.example.com"
    cluster.configure(queue("a"))
    cluster.node("c1")
    cluster.node("c2")
    kube.create(make.device_class("crew", f'device.driver == "{driver}"'))
    kube.create(make.claim_template("crew", make.request(of="crew")))
    kube.create(make.resource_slice("c1", make.device("d"), node="c1", driver=driver))
    cluster.gang("crew", 2, **make.using(templates=("crew",)), **TOLERANT)
    start()
    becomes(cluster.tally, {"Unschedulable": 2})

    kube.create(make.resource_slice("c2", make.device("d"), node="c2", driver=driver))

    becomes(cluster.tally, {"c1": 1, "c2": 1})
