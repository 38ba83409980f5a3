import sys

import msgspec
import pytest

from moorage.lab import device_manifests as make
from moorage.lab import manifests
from moorage.model.devices import DeviceClass, ResourceClaim
from moorage.scheduler.fit.devices.waiting import HinderedError
from moorage.scheduler.fit.devices.wishes import read_wish
from tests.devices.cluster import CLAIM, ONE, SLICE, DeviceCluster, attribute


def in_rack(rack):
    requirement = {"key": "rack", "operator": "In", "values": [rack]}
    return {"nodeSelectorTerms": [{"matchExpressions": [requirement]}]}


def opaque(value, **fields):
    return {"opaque": {"driver": make.DRIVER, "parameters": {"value": value}}, **fields}


def test_pods_get_a_device_each_and_the_next_starts_when_one_is_released():
    cluster = DeviceCluster([0, 2, 1])
    cluster.app("job", 4, **ONE)
    assert sorted(cluster.run().placed().values()) == ["n2", "n2", "n3"]
    assert cluster.marked() == ["job-3"]
    assert "3 lack the free devices" in cluster.message("job-3")
    node = cluster.placed()["job-0"]

    cluster.finish("job-0")

    assert cluster.run().placed()["job-3"] == node


def test_a_pod_says_which_object_it_waits_for():
    cluster = DeviceCluster([2])
    cluster.user("p", **make.using("c", templates=("later",)))
    steps = {
        "the template later": make.claim_template("later"),
        "claim c does not exist": make.claim("c", make.request(of="fast")),
        "the device class fast": make.device_class("fast"),
    }
    for why, manifest in steps.items():
        assert cluster.run(30).reason("p") == "WaitingForDevices"
        assert why in cluster.message("p")
        cluster.add(manifest)

    assert cluster.run().placed() == {"p": "n1"}


def test_a_claim_that_is_being_deleted_or_was_made_for_another_pod_is_not_used():
    cluster = DeviceCluster([3])
    cluster.add(make.claim("going"), make.claim("foreign"))
    cluster.patch("going", {"metadata": {"finalizers": ["example.com/keep"]}}, CLAIM)
    cluster.delete("going", kind=CLAIM)
    cluster.user("late", "going")
    for name, made in ("other", {"resourceClaimName": "foreign"}), ("excused", {}):
        cluster.user(name, **make.using(templates=("absent",)))
        cluster.patch(name, {"status": {"resourceClaimStatuses": [{"name": "c0", **made}]}})

    assert cluster.run().placed() == {"excused": "n1"}
    assert "is being deleted" in cluster.message("late")
    assert "was not made for this pod" in cluster.message("other")


def test_the_allocation_holds_the_selected_devices_the_node_and_the_config_that_applies():
    cluster = DeviceCluster([2, 4])
    cluster.add(make.device_class("high", attribute("index >= 1"), config=[opaque("class")]))
    options = (
        make.request("many", count=9, of="high"),
        make.request("odd", attribute("index != 2"), count=2, of="high"),
    )
    config = [opaque("all"), opaque("no", requests=["r/many"]), opaque("yes", requests=["r/odd"])]
    cluster.add(make.claim("c", make.first_available("r", *options), config=config))
    cluster.user("p", "c", "c")

    assert cluster.run().placed() == {"p": "n2"}
    results = [{"request": "r/odd", "driver": make.DRIVER, "pool": "n2", "device": it} for it in ("d1", "d3")]
    assert cluster.status("c")["allocation"] == {
        "devices": {
            "results": results,
            "config": [
                opaque("class", source="FromClass", requests=["r/odd"]),
                opaque("all", source="FromClaim"),
                opaque("yes", source="FromClaim", requests=["r/odd"]),
            ],
        },
        "nodeSelector": {
            "nodeSelectorTerms": [
                {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]}
            ]
        },
    }


def test_a_change_to_a_class_or_a_slice_wakes_the_pod():
    cluster = DeviceCluster([1])
    cluster.add(make.device_class("picky", "false"), make.claim("c", make.request(of="picky")))
    cluster.user("first", "c")
    assert cluster.run().marked() == ["first"]

    cluster.patch("picky", {"spec": {"selectors": None}}, "DeviceClass")
    cluster.run().user("second")
    assert cluster.run().placed() == {"first": "n1"}

    cluster.publish("n2", make.device("new"))
    cluster.run().node("n2")
    assert cluster.run().placed() == {"first": "n1", "second": "n2"}


def test_devices_on_a_network_go_to_the_nodes_that_reach_them_and_to_one_claim():
    cluster = DeviceCluster([0, 0])
    cluster.add(make.resource_slice("rack", make.device("d"), nodeSelector=in_rack("b")), make.claim("c"))
    cluster.user("p", "c")
    assert cluster.run().marked() == ["p"]

    cluster.patch("n2", {"metadata": {"labels": {"rack": "b"}}}, "Node")
    assert cluster.run().placed() == {"p": "n2"}
    assert cluster.status("c")["allocation"]["nodeSelector"] == in_rack("b")

    cluster.add(make.resource_slice("everywhere", make.device("d")), make.claim("x"), make.claim("y"))
    cluster.user("x", "x", on="n1")
    cluster.user("y", "y", on="n2")
    assert cluster.run().marked() == ["y"]
    assert "nodeSelector" not in cluster.status("x")["allocation"]


def test_only_the_newest_generation_counts_and_all_needs_the_whole_pool():
    cluster = DeviceCluster([3])
    cluster.publish("n1", make.device("a"), name="half", pool="n1", generation=2, slices=2)
    cluster.add(make.claim("all", make.request(count=None)), make.claim("two", make.request(count=2)))
    cluster.user("all", "all")
    cluster.user("two", "two")
    assert cluster.run().placed() == {}
    assert "incomplete" in cluster.message("all")

    cluster.delete("two")
    cluster.publish("n1", make.device("b"), name="rest", pool="n1", generation=2, slices=2)

    assert cluster.run().devices("all") == ["n1/a", "n1/b"]


def test_an_incomplete_pool_serves_a_count_and_one_that_names_a_device_twice_serves_nobody():
    cluster = DeviceCluster([0, 0])
    cluster.publish("n1", make.device("a"), slices=2)
    for name in ("x", "y"):
        cluster.publish("n2", make.device("a"), name=name, pool="n2", slices=2)
    cluster.app("job", 2, **ONE)

    assert cluster.run().placed() == {"job-0": "n1"}


def test_all_needs_every_device_free_unless_it_is_for_admin_access_which_takes_none():
    cluster = DeviceCluster([2])
    cluster.user("first")
    cluster.run().add(make.claim("all", make.request(count=None)))
    cluster.add(make.claim("admin", make.request(count=None, adminAccess=True)))
    cluster.user("all", "all")
    cluster.user("admin", "admin")
    cluster.run().user("second")

    assert sorted(cluster.run().placed()) == ["admin", "first", "second"]
    assert cluster.devices("admin") == ["n1/d0", "n1/d1"]


def test_devices_that_must_match_have_the_attribute_with_one_type_and_value():
    cluster = DeviceCluster([0, 0])
    for node, values in ("n1", (1, True, "1")), ("n2", (0, 1, 1)):
        devices = [make.device(f"d{i}", {"numa": value}) for i, value in enumerate(values)]
        cluster.publish(node, *devices, make.device("x"), make.device("y"))
    same = [{"matchAttribute": f"{make.DRIVER}/numa"}]
    cluster.add(make.claim("c", make.request("a"), make.request("b"), constraints=same))
    cluster.user("p", "c")

    assert cluster.run().devices("c") == ["n2/d1", "n2/d2"]


def test_all_must_match_the_first_choice_of_an_earlier_request_as_in_kube_scheduler():
    cluster = DeviceCluster([0])
    layout = {"a": (0, False), "b": (1, False), "c": (1, True)}
    devices = [make.device(name, {"numa": numa, "big": big}) for name, (numa, big) in layout.items()]
    cluster.publish("n1", *devices)
    one, every = make.request("one"), make.request("all", attribute("big"), count=None)
    same = [{"matchAttribute": f"{make.DRIVER}/numa"}]
    cluster.add(make.claim("last", one, every, constraints=same))
    cluster.user("last", "last")
    assert cluster.run().placed() == {}
    assert "differ in an attribute" in cluster.message("last")

    cluster.add(make.claim("first", every, one, constraints=same))
    cluster.user("first", "first")

    assert sorted(cluster.run().devices("first")) == ["n1/b", "n1/c"]


@pytest.mark.parametrize(
    "feature",
    [
        {"taints": [{"key": "broken", "effect": "NoSchedule"}]},
        {"consumesCounters": [{"counterSet": "memory"}]},
        {"bindingConditions": ["attached"]},
        {"bindsToNode": True},
        {"allowMultipleAllocations": True},
    ],
)
def test_a_device_that_needs_a_feature_we_lack_is_not_handed_out(feature):
    cluster = DeviceCluster([0])
    cluster.publish("n1", make.device("special", **feature), make.device("plain"))
    cluster.add(make.claim("c"))
    cluster.user("p", "c")
    cluster.user("q")

    assert cluster.run().devices("c") == ["n1/plain"]
    assert cluster.marked() == ["q"]


@pytest.mark.parametrize(
    ("claim", "reason", "why"),
    [
        (make.claim("c", make.request(tolerations=[{}])), "UnsupportedConstraint", "device taints"),
        (make.claim("c", make.request(capacity={})), "UnsupportedConstraint", "consumable capacity"),
        (make.claim("c", constraints=[{"distinctAttribute": "a/b"}]), "UnsupportedConstraint", "distinct"),
        (make.claim("c", {"name": "r"}), "UnsupportedConstraint", "request of an unknown kind"),
        (make.claim("c", make.request("r", "cel.bind(a, true, a)")), "UnsupportedConstraint", "cel.bind"),
        (make.claim("c", make.request("r", "1 +")), "WaitingForDevices", "cannot be parsed"),
        (make.claim("c", make.request(count=33)), "WaitingForDevices", "one claim can hold 32"),
        (make.claim("c", make.request("r", attribute("absent"))), "Unschedulable", "no such key: absent"),
    ],
)
def test_a_claim_that_cannot_be_served_is_explained_and_stops_nobody_else(claim, reason, why):
    cluster = DeviceCluster([1])
    cluster.add(claim)
    cluster.user("odd", "c")
    cluster.user("plain")

    assert cluster.run().placed() == {"plain": "n1"}
    assert cluster.reason("odd") == reason
    assert why in cluster.message("odd")


@pytest.mark.parametrize(
    "slow",
    [
        [f"{list(range(12))}.all(a, {list(range(12))}.all(b, {attribute('index >= 0')}))"],
        [f"'{number}' != '{'x' * 9000}'" for number in range(30)],
    ],
    ids=["to run", "to compile"],
)
def test_slow_selectors_are_worked_through_while_other_pods_are_bound(slow):
    cluster = DeviceCluster([30])
    cluster.add(make.claim("slow", make.request("r", *slow, attribute("index == 29"))))
    cluster.run().user("slow", "slow")
    cluster.pod("plain", queue="root.a")

    assert cluster.run().bind_order() == ["plain", "slow"]
    assert cluster.devices("slow") == ["n1/d29"]


def test_pods_that_share_a_claim_go_where_its_one_allocation_is():
    cluster = DeviceCluster([1, 1], cpu=3)
    cluster.add(make.claim("c"))
    cluster.app("job", 2, **make.using("c"))
    cluster.run().app("job", 2, first=2, **make.using("c"))

    assert cluster.run(10).placed() == dict.fromkeys(("job-0", "job-1", "job-2"), "n1")
    assert (cluster.devices("c"), cluster.consumers("c")) == (["n1/d0"], ["job-0", "job-1", "job-2"])
    assert "1 do not reach the devices" in cluster.message("job-3")


def test_a_claim_has_at_most_256_users():
    cluster = DeviceCluster([1], cpu=300)
    cluster.add(make.claim("c"))
    cluster.app("job", 258, **make.using("c"))
    assert cluster.run().running() == {"job": 256}
    assert all("has 256 users" in cluster.message(name) for name in cluster.pods().keys() - cluster.placed())

    cluster.finish("job-0")

    assert cluster.run().running() == {"job": 256}


def test_a_gang_allocates_nothing_until_there_are_devices_for_all_of_it():
    cluster = DeviceCluster([2, 1])
    cluster.gang("g", 4, **ONE)
    assert cluster.run().placed() == {}
    assert not any("status" in each for each in cluster.store.objects(CLAIM).values())

    cluster.publish("n2", make.device("more"), name="more")

    assert sorted(cluster.run().placed().values()) == ["n1", "n1", "n2", "n2"]


def test_a_gang_shares_one_allocation_across_the_nodes_that_reach_it():
    cluster = DeviceCluster()
    for number, rack in enumerate("abab"):
        cluster.add(manifests.node(f"n{number}", cpu=1, labels={"rack": rack}))
    for rack in "ab":
        cluster.add(make.resource_slice(rack, make.device("link"), nodeSelector=in_rack(rack)))
    cluster.add(make.claim("c"))
    cluster.gang("g", 2, **make.using("c"))

    assert sorted(cluster.run().placed().values()) == ["n0", "n2"]
    assert (cluster.devices("c"), cluster.consumers("c")) == (["a/link"], ["g-0", "g-1"])


@pytest.mark.parametrize(("gpus", "victims", "node"), [(1, [], None), (2, ["holder"], "n2")])
def test_a_pod_is_preempted_only_for_room_on_a_node_that_has_a_free_device(gpus, victims, node):
    cluster = DeviceCluster([0, gpus], cpu=1)
    cluster.user("holder", queue="root.b")
    cluster.run().pod("filler", queue="root.b")
    cluster.run().user("asker")

    assert cluster.run(120).evicted() == victims
    cluster.delete(*victims)
    assert cluster.run().placed().get("asker") == node


def test_selectors_that_have_been_put_away_are_worked_out_again():
    cluster = DeviceCluster([40])
    for turn in range(80):
        cluster.add(make.claim(f"c{turn}", make.request("r", attribute(f"index == {turn % 40}"))))
        cluster.user(f"p{turn}", f"c{turn}")
        assert cluster.run().devices(f"c{turn}") == [f"n1/d{turn % 40}"]
        cluster.delete(f"p{turn}")


def test_a_deleted_slice_offers_nothing():
    cluster = DeviceCluster([2])
    cluster.user("first")
    cluster.run().delete("n1", kind=SLICE)
    cluster.run().user("second")

    assert cluster.run().marked() == ["second"]


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize("holder", ["claim", "class"])
def test_config_that_can_just_be_read_is_not_left_to_overflow_the_stack_later(holder):
    config = {holder: [opaque(nested(sys.getrecursionlimit()))]}
    gpu = msgspec.convert(make.device_class(config=config.get("class", [])), DeviceClass)
    claim = msgspec.convert(make.claim("c", config=config.get("claim", [])), ResourceClaim)

    with pytest.raises(HinderedError, match="nested more than 100 deep"):
        read_wish(claim, {"gpu": gpu})
