"""A feed on a real API server, behind the proxy."""

import asyncio
from types import SimpleNamespace

from moorage.lab import manifests
from moorage.lab.proxy import Refuse
from moorage.model.kinds import CONFIG_MAP
from moorage.runtime.client import ApiClient
from moorage.runtime.credentials import load_credentials
from moorage.runtime.tuning import Tuning
from moorage.web.statuses import feeds
from tests.fixtures import eventually
from tests.runtime.harness import CRD, QUICK, custom_kind, custom_object, install


def with_feed(proxy, kind, story, idle_seconds=60):
    async def main():
        seen = {}

        def sink(key, obj):
            seen.pop(key, None)
            seen.update({key: obj} if obj else {})

        async with ApiClient(load_credentials(proxy.kubeconfig), Tuning(**QUICK)) as client:
            feed = feeds.Feed(client, kind, sink, idle_seconds)
            try:
                await story(feed, seen)
            finally:
                await feed.close()

    asyncio.run(main())


def until(probe):
    return asyncio.to_thread(eventually, probe, interval=0.02)


def test_it_watches_only_while_it_is_asked_and_then_forgets_what_it_saw(kube, proxy, monkeypatch):
    # The feed's clock stands still, or a slow first list would use up its idle time.
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(feeds, "time", clock)
    kube.create(manifests.config_map("old", {}))

    async def story(feed, seen):
        assert not proxy.requests
        await feed.consult()
        assert feed.served
        assert "default/old" in seen

        await until(proxy.watches)
        clock.now += 0.5
        await until(lambda: not seen and not proxy.watches())
        kube.delete(CONFIG_MAP, "old")
        kube.create(manifests.config_map("new", {}))
        await feed.consult()
        assert seen.keys() & {"default/old", "default/new"} == {"default/new"}

    with_feed(proxy, CONFIG_MAP, story, idle_seconds=0.5)


def test_an_absent_crd_is_said_to_be_so_until_it_is_installed(kube, proxy, request):
    kind = custom_kind("Latecomer")

    async def story(feed, seen):
        await feed.consult()
        assert (feed.served, feed.absent) == (False, True)
        assert feed.problem == f"The cluster has no CRD that serves latecomers at {kind.api_version}"

        install(kube, kind)
        request.addfinalizer(lambda: kube.delete(CRD, f"{kind.plural}.{kind.api_version.partition('/')[0]}"))
        custom_object(kube, kind, "first")
        await until(lambda: feed.served and not feed.problem and seen)

    with_feed(proxy, kind, story)


def test_while_the_api_server_fails_the_last_state_is_served_and_said_to_be_old(kube, proxy):
    async def story(feed, seen):
        await feed.consult()
        await until(proxy.watches)
        proxy.inject(Refuse(500), "GET", "configmaps", times=None)
        proxy.cut_watches()
        await until(lambda: feed.problem.endswith("this is the last state seen"))
        assert feed.served

        proxy.heal()
        await until(lambda: not feed.problem)

    with_feed(proxy, CONFIG_MAP, story)
