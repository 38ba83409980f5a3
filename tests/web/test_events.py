import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind
from moorage.runtime.counters import Counters
from moorage.scheduler import history
from moorage.scheduler.eventlog import Entry, EventLog, What
from moorage.web import replies
from moorage.web.scheduler import face_of
from moorage.web.server import build_app, serving
from tests.scheduler.cluster import Cluster, queue, user
from tests.web.recordings import code

BATCH, STREAM = "/ws/v1/events/batch", "/ws/v1/events/stream"


def story(site, subject, start=0):
    events = site.get(f"{BATCH}?start={start}")["EventRecords"]
    return [What(code(event)).name for event in events if event["objectID"] == subject]


def next_id(site):
    return site.get(BATCH)["HighestID"] + 1


@given(st.lists(st.one_of(st.none(), st.none(), st.none(), st.integers(0, 6)), max_size=60))
def test_the_log_keeps_the_newest_entries_under_their_ids_through_any_resizing(steps):
    log, kept, capacity, count = EventLog(), [], 100, 0
    for step in steps:
        if step is not None:
            log.resize(capacity := step)
        elif capacity:
            log.add(Entry(count, What.APP_ADDED, ""))
            kept, count = [*kept, count], count + 1
        kept = kept[max(0, len(kept) - capacity) :]

        for start in range(count + 2):
            wanted = [each for each in kept if each >= start][:4] if start in kept else []
            assert [entry.time for entry in log.read(start, 4)] == wanted


def test_an_applications_events_tell_its_life_in_order(serve):
    cluster = Cluster(queue("a", cpu=1))
    cluster.app("etl", 2)
    cluster.run().delete("etl-1")
    cluster.run().finish("etl-0")
    site = serve(cluster.run(61))

    assert story(site, "etl") == [
        *("APP_ADDED", "APP_ACCEPTED", "POD_ASKED", "POD_ASKED", "APP_RUNNING", "POD_ALLOCATED"),
        *("POD_WITHDRAWN", "POD_RELEASED", "APP_COMPLETING", "APP_COMPLETED", "APP_REMOVED"),
    ]
    assert story(site, "root.a") == ["QUEUE_ADDED", "QUEUE_APP_ADDED", "QUEUE_APP_REMOVED"]
    assert story(site, "nobody") == ["USER_CHARGED", "USER_CREDITED"]


def test_an_idle_scheduler_wakes_once_to_log_a_completion_on_time(serve):
    cluster = Cluster(queue("a"), settings={"health.checkInterval": "0s"})
    cluster.app("etl", 1)
    cluster.run().finish("etl-0")
    site = serve(cluster.run(29))
    assert story(site, "etl")[-1] == "APP_COMPLETING"

    cluster.run(2.1)

    assert story(site, "etl")[-2:] == ["APP_COMPLETED", "APP_REMOVED"]
    assert cluster.process.controller.next_wakeup() is None


def test_applications_that_end_together_are_all_recorded_though_in_slices(serve, monkeypatch):
    monkeypatch.setattr(history, "_RECORDS_PER_UPDATE", 2)
    cluster, names = Cluster(queue("a")), [f"app{number}" for number in range(7)]
    for name in names:
        cluster.app(name, 1)
    cluster.run().finish(*(f"{name}-0" for name in names))
    site = serve(cluster.run(61))

    assert [story(site, name)[-2:] for name in names] == [["APP_COMPLETED", "APP_REMOVED"]] * 7


def test_an_id_that_is_used_again_after_its_completion_is_a_new_application(serve):
    cluster = Cluster(queue("a"), settings={"health.checkInterval": "0s"})
    cluster.app("etl", 1)
    cluster.run().finish("etl-0")
    cluster.run(40).app("etl", 1, first=1)

    assert story(serve(cluster.run()), "etl")[6:10] == [
        "APP_COMPLETING",
        "APP_COMPLETED",
        "APP_REMOVED",
        "APP_ADDED",
    ]


def test_a_waiting_pods_event_gives_its_reason_and_names_it(serve):
    cluster = Cluster(queue("a", cpu=1))
    uid = cluster.pod("big", app="etl", queue="root.a", cpu=2)["metadata"]["uid"]

    (event,) = (each for each in serve(cluster.run()).get(BATCH)["EventRecords"] if each["type"] == 1)

    names = [event[field] for field in ("objectID", "referenceID", "namespace", "podName")]
    assert names == [uid, "etl", "default", "big"]
    assert "root.a" in event["message"]


def test_a_refused_bind_is_no_allocation(serve):
    cluster = Cluster(queue("a"))
    cluster.next_requests(Bind, Fate(None, 0.01, 403))
    cluster.app("etl", 1)

    assert story(serve(cluster.run(5)), "n1") == ["NODE_ADDED", "NODE_SCHEDULABLE", "NODE_POD_ADDED"]


def test_a_rejected_application_says_why(serve):
    cluster = Cluster(queue("a"))
    cluster.app("lost", 1, queue="root.none")
    site = serve(cluster.run(5))

    assert story(site, "lost") == ["APP_ADDED", "APP_REJECTED", "APP_REMOVED"]
    assert all(each["message"] for each in site.get(BATCH)["EventRecords"] if code(each) == (2, 1, 202))


def test_a_victim_is_told_from_a_pod_that_finished(serve):
    cluster = Cluster(queue("a"), queue("b", guaranteed=1), nodes=[2])
    cluster.app("low", 2)
    cluster.run().app("high", 1, queue="root.b")
    cluster.run(35).delete(*cluster.terminating())
    site = serve(cluster.run())

    assert story(site, "low")[-1] == "POD_PREEMPTED"
    assert list(site.get("application/low")["resourceHistory"]) == ["preemptedResource"]


def test_a_nodes_changes_and_reservations_are_events(serve):
    cluster = Cluster(queue("a"), nodes=[2])
    cluster.app("small", 1)
    site = serve(cluster.run())
    start = next_id(site)
    cluster.app("large", 1, cpu=2)
    cluster.run(2).app("later", 1)
    cluster.run(120).delete("large-0")
    cluster.run().patch("n1", {"spec": {"unschedulable": True}}, "Node")
    cluster.run().patch("n1", {"status": {"allocatable": {"cpu": "3"}}}, "Node")
    cluster.run().delete("n1", kind="Node")
    cluster.run()

    changes = ["NODE_RESERVED", "NODE_UNRESERVED", "NODE_SCHEDULABLE", "NODE_CAPACITY", "NODE_REMOVED"]
    assert [each for each in story(site, "n1", start) if each != "NODE_POD_ADDED"] == changes
    assert story(site, "root", start) == ["QUEUE_MAX"] * 2


def test_a_reload_has_an_event_for_each_change_to_queues_and_limits(serve):
    def limit(**names):
        return [{"limit": "x", "maxapplications": 1, **names}]

    cluster = Cluster(queue("a", cpu=1, limits=limit(users=["ann"])), queue("b"), queue("same", cpu=1))
    site = serve(cluster.run())
    start = next_id(site)
    changed = queue("a", cpu=2, guaranteed=1, limits=limit(groups=["staff"]))
    cluster.configure(changed, queue("c"), queue("same", cpu=1))
    cluster.run()

    events = site.get(f"{BATCH}?start={start}")["EventRecords"]

    assert Counter((each["objectID"], What(code(each)).name) for each in events) == {
        ("root.a", "QUEUE_MAX"): 1,
        ("root.a", "QUEUE_GUARANTEED"): 1,
        ("ann", "USER_LIMIT_REMOVED"): 1,
        ("staff", "GROUP_LIMIT_SET"): 1,
        ("root.b", "QUEUE_REMOVED"): 1,
        ("root.c", "QUEUE_ADDED"): 1,
    }


def test_a_batch_is_bounded_by_the_ring_the_setting_and_its_count(serve):
    settings = {"event.ringBufferCapacity": "20", "event.RESTResponseSize": "15"}
    cluster = Cluster(queue("a"), settings=settings)
    cluster.app("etl", 10, annotations=user("ann"))
    site = serve(cluster.run())
    first = site.get(BATCH)
    lowest, highest = first["LowestID"], first["HighestID"]

    def records(query):
        return site.get(f"{BATCH}?{query}")["EventRecords"]

    assert (highest - lowest + 1, len(first["EventRecords"]), len(records("count=99"))) == (20, 15, 15)
    assert records(f"start={lowest + 2}&count=3") == first["EventRecords"][2:5]
    assert [len(records(f"start={start}")) for start in (lowest - 1, highest, highest + 1)] == [0, 1, 0]


@pytest.mark.parametrize(
    "path",
    [
        *(f"{BATCH}?{bad}" for bad in ("count=0", "count=x", "start=-1", f"start={2**64}")),
        f"{STREAM}?count=-1",
    ],
)
def test_a_bad_number_is_refused_by_name(serve, path):
    reply = serve(Cluster(queue("a")).run()).request(path)

    assert (reply.status, path.partition("?")[2].partition("=")[0] in reply.text) == (400, True)


def test_with_tracking_off_nothing_is_kept_or_served(serve):
    cluster = Cluster(queue("a"), settings={"event.trackingEnabled": "false"})
    cluster.app("etl", 1)
    site = serve(cluster.run())

    assert [site.request(path).status for path in (BATCH, STREAM)] == [500, 500]
    cluster.configure(queue("a"))
    cluster.run()
    assert site.get(BATCH)["EventRecords"] == []


@asynccontextmanager
async def served(cluster):
    """The server as the process runs it, since streams depend on how it treats connections."""
    runner = SimpleNamespace(counters=Counters())
    app = build_app(runner, [face_of(cluster.process.controller, lambda: cluster.clock.now)])
    async with (
        asyncio.timeout(20),
        serving(app, "127.0.0.1", 0) as port,
        aiohttp.ClientSession(f"http://127.0.0.1:{port}") as client,
    ):
        yield client


async def lines(reply, count):
    return [json.loads(await reply.content.readline()) for _ in range(count)]


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.005)


def flood(log, count):
    for _ in range(count):
        log.add(Entry(0, What.POD_NOTICE, "uid", message="x" * 1000))
    log.announce()


def test_a_stream_gives_the_instance_then_past_events_then_live_ones():
    async def scenario(cluster):
        async with served(cluster) as client:
            past = await (await client.get(BATCH)).json()
            replay, live = await client.get(f"{STREAM}?count=2"), await client.get(STREAM)
            cluster.app("etl", 1)
            cluster.run()
            news = (await (await client.get(f"{BATCH}?start={past['HighestID'] + 1}")).json())["EventRecords"]
            instance = {"InstanceUUID": past["InstanceUUID"]}

            assert await lines(replay, 3 + len(news)) == [instance, *past["EventRecords"][-2:], *news]
            assert await lines(live, 1 + len(news)) == [instance, *news] != [instance]
            assert "Content-Encoding" not in live.headers
            dump = await (await client.get("/debug/fullstatedump")).json()
            assert [each["Name"] for each in dump["eventStreams"]] == ["127.0.0.1"] * 2

            cluster.configure(queue("a"), settings={"event.trackingEnabled": "false"})
            cluster.run()
            assert await live.read() == b""

    asyncio.run(scenario(Cluster(queue("a")).run()))


@pytest.mark.parametrize("key", ["event.maxStreams", "event.maxStreamsPerHost"])
def test_a_stream_over_a_limit_is_refused_until_a_quiet_one_has_gone(key):
    async def scenario(cluster):
        async with served(cluster) as client:
            first, second = await client.get(STREAM), await client.get(STREAM)
            assert (first.status, second.status) == (200, 503)
            assert f"{key} is 1" in await second.text()

            first.close()
            await until(lambda: not cluster.process.controller.cycle.log.followers)
            assert (await client.get(STREAM)).status == 200

    asyncio.run(scenario(Cluster(queue("a"), settings={key: "1"}).run()))


def test_a_stream_that_falls_off_the_ring_ends_rather_than_skip():
    async def scenario(cluster):
        async with served(cluster) as client:
            reply = await client.get(STREAM)
            await lines(reply, 1)
            flood(cluster.process.controller.cycle.log, 11)

            assert await reply.read() == b""

    asyncio.run(scenario(Cluster(queue("a"), settings={"event.ringBufferCapacity": "10"}).run()))


def test_a_client_that_stops_reading_is_dropped_and_holds_up_no_other(monkeypatch):
    async def scenario(cluster):
        log = cluster.process.controller.cycle.log
        async with served(cluster) as client:
            stalled, reading = await client.get(STREAM), await client.get(STREAM)
            flood(log, 30_000)

            assert len(await lines(reading, 30_001)) == 30_001
            await until(lambda: len(log.followers) == 1)
            with pytest.raises(aiohttp.ClientError):
                await stalled.read()

    monkeypatch.setattr(replies, "STALL_SECONDS", 1.5)
    asyncio.run(scenario(Cluster(queue("a")).run()))
