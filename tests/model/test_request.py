import msgspec
import pytest

from moorage.model.objects import Pod
from moorage.model.request import effective_request


def request(status=None, **spec):
    return effective_request(msgspec.convert({"metadata": {}, "spec": spec, "status": status or {}}, Pod))


def container(name="main", sidecar=False, **requests):
    restart = {"restartPolicy": "Always"} if sidecar else {}
    return {"name": name, "resources": {"requests": requests}, **restart}


def test_containers_add_up_and_every_pod_takes_one_place():
    containers = [container(cpu="100m", memory="1Ki"), container("b", cpu="1.5")]

    assert request(containers=containers) == {"cpu": 1600, "memory": 1024, "pods": 1}


def test_fractions_of_a_byte_are_summed_before_they_are_rounded():
    containers = [container(memory="0.3Gi"), container("b", memory="0.7Gi")]

    assert request(containers=containers)["memory"] == 2**30


def test_an_init_container_counts_by_resource_where_it_is_the_larger():
    found = request(
        containers=[container(cpu="1", memory="9")], initContainers=[container(cpu="3", memory="2")]
    )

    assert found == {"cpu": 3000, "memory": 9, "pods": 1}


@pytest.mark.parametrize(("order", "cores"), [((0, 1), 7), ((1, 0), 5)])
def test_a_sidecar_adds_to_the_init_containers_after_it_only(order, cores):
    init = [container("proxy", sidecar=True, cpu="2"), container("fetch", cpu="5")]

    found = request(containers=[container(cpu="1")], initContainers=[init[index] for index in order])

    assert found["cpu"] == cores * 1000


def test_pod_level_requests_replace_cpu_and_memory_and_overhead_is_added():
    found = request(
        containers=[container(cpu="1", memory="5", **{"nvidia.com/gpu": "1"})],
        resources={"requests": {"cpu": "4"}},
        overhead={"cpu": "250m", "memory": "1"},
    )

    assert found == {"cpu": 4250, "memory": 6, "nvidia.com/gpu": 1, "pods": 1}


@pytest.mark.parametrize(
    ("wanted", "reason", "cores"), [("1", None, 2), ("8", "Deferred", 8), ("8", "Infeasible", 2)]
)
def test_a_resize_counts_the_larger_size_unless_it_is_infeasible(wanted, reason, cores):
    status = {
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else [],
        "containerStatuses": [container(cpu="2") | {"allocatedResources": {"cpu": "2"}}],
    }

    assert request(status, containers=[container(cpu=wanted)])["cpu"] == cores * 1000
