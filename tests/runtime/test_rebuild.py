from moorage.lab import manifests
from moorage.model.kinds import EVENT
from moorage.scheduler.controller import Scheduler
from tests.runtime.harness import soon


def test_a_rebuild_of_the_books_is_logged_and_is_an_event_on_the_config_map(run, kube, caplog):
    kube.create(
        manifests.config_map("yunikorn-configs", {"health.checkInterval": "50ms"}, namespace="default")
    )
    kube.create(manifests.node("n1"))
    kube.create(manifests.pod("foreign", scheduler="default-scheduler", node="n1"))
    scheduler = Scheduler("default")
    run(scheduler)
    soon(lambda: scheduler.health.checks)

    scheduler.books.ledger.node("n1").used["vcore"] += 1

    [event] = soon(lambda: kube.list(EVENT, fields="reason=BooksRebuilt"))
    message = "The books differed from the cluster and were rebuilt: 1 nodes (n1)"
    assert (event["type"], event["regarding"]["name"], event["note"]) == (
        "Warning",
        "yunikorn-configs",
        message,
    )
    assert f"BooksRebuilt: {message}" in caplog.text
