import json
import stat

from moorage.lab.kube import Kube, KubeError
from moorage.lab.proxy import FaultProxy, Refuse
from moorage.model.kinds import POD


def status(plane, proxy, token):
    with Kube(proxy.url, plane.ca_file, token) as kube:
        try:
            kube.send("GET", POD.path())
        except KubeError as error:
            return error.status
    return 200


def test_the_proxy_gives_a_caller_only_what_its_own_token_allows(plane, proxy):
    assert [status(plane, proxy, token) for token in (plane.token, "", "wrong")] == [200, 401, 401]
    assert plane.token not in repr(proxy.requests)


def test_its_kubeconfig_is_private_and_goes_with_it(plane):
    with FaultProxy(plane) as proxy:
        assert stat.S_IMODE(proxy.kubeconfig.stat().st_mode) == 0o600

    assert not proxy.kubeconfig.exists()


def test_a_client_that_asks_for_protobuf_gets_json(plane, proxy):
    with Kube(proxy.url, plane.ca_file, plane.token) as kube:
        body = kube.send("GET", POD.path(), headers={"Accept": "application/vnd.kubernetes.protobuf, */*"})

    assert json.loads(body)["kind"] == "PodList"


def test_the_seed_decides_which_requests_a_chance_fault_hits(plane):
    def statuses():
        with FaultProxy(plane, seed=7) as proxy:
            proxy.inject(Refuse(409), chance=0.5)
            return [status(plane, proxy, plane.token) for _ in range(10)]

    first = statuses()

    assert set(first) == {200, 409}
    assert statuses() == first
