import pytest

from moorage.lab import manifests
from moorage.lab.kube import KubeError
from moorage.model.kinds import CONFIG_MAP, NAMESPACE, NODE, POD


def test_a_new_node_is_untainted_and_takes_a_pod(kube):
    kube.create(manifests.node("n1", cpu=2, extended={"nvidia.com/gpu": 1}))
    kube.create(manifests.pod("p", queue="root.a", extended={"nvidia.com/gpu": 1}))

    kube.bind("p", "n1")

    assert kube.get(NODE, "n1")["spec"] == {}
    assert kube.get(POD, "p")["spec"]["nodeName"] == "n1"


def test_a_list_spans_pages(kube, monkeypatch):
    monkeypatch.setattr("moorage.lab.kube._PAGE", 7)
    names = [f"p{number:02}" for number in range(20)]
    kube.create_many(manifests.pod(name) for name in names)

    assert [pod["metadata"]["name"] for pod in kube.list(POD)] == names


def test_ensure_leaves_an_existing_object_as_it_is(kube):
    kube.ensure(manifests.namespace("ensured", labels={"made": "first"}))
    kube.ensure(manifests.namespace("ensured", labels={"made": "second"}))

    assert kube.get(NAMESPACE, "ensured")["metadata"]["labels"]["made"] == "first"


def test_a_patch_merges(kube):
    kube.create(manifests.config_map("c", {"a": "1", "b": "2"}))

    assert kube.patch(CONFIG_MAP, "c", {"data": {"a": None, "c": "3"}})["data"] == {"b": "2", "c": "3"}


def test_deleting_many_removes_bound_pods_and_those_with_finalizers(kube):
    kube.create_many([manifests.pod("bound", node="n1"), manifests.pod("held")])
    kube.patch(POD, "held", {"metadata": {"finalizers": ["example.com/hold"]}})

    kube.delete_many(POD, [*kube.list(POD), manifests.pod("gone-already")])

    assert kube.list(POD) == []


def test_a_refusal_carries_the_status_and_the_reason(kube):
    with pytest.raises(KubeError, match=r'pods/absent: 404: pods "absent" not found') as caught:
        kube.get(POD, "absent")

    assert caught.value.status == 404


def test_objects_and_clients_outlast_a_restart_of_the_api_server(plane, kube):
    kube.create_many(manifests.node(f"n{number}") for number in range(8))

    plane.restart_api_server()

    assert len(kube.list(NODE)) == 8
