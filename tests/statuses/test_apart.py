"""Scheduler, kueue and spark run as three processes, and know of each other only by statuses."""

from unittest.mock import ANY

from moorage.lab import kueue_manifests as make
from moorage.lab import spark_manifests
from tests.e2e.harness import becomes
from tests.statuses.apart import ask, get


def test_the_lists_show_queues_workloads_and_spark_resources_as_they_change(apart):
    queues = apart.queues
    queues.queue("lender", cpu=2, cohort="listed")
    queues.queue("listed", cpu=(1, 2, None), cohort="listed")
    queues.add(make.workload("listed-big", "listed", cpu=3, priority=7))
    queues.wait("listed-big", Admitted="True/Admitted")
    queues.add(spark_manifests.application("listed-pi", queue="listed"))
    quota = {"flavor": "default", "resource": "cpu", "nominal": 1000, "used": 3000, "borrowed": 2000}
    counts = {"pending": 1, "reserving": 1, "admitted": 1, "strategy": "BestEffortFIFO"}
    active = {"status": "Active", "reason": "Ready", "message": "Can admit new workloads"}
    quotas = [quota | {"borrowingLimit": 2000, "lendingLimit": None}]

    becomes(
        lambda: get(apart.scheduler, "clusterqueues?cohort=listed&sort=-admitted&limit=1"),
        {
            "total": 2,
            "served": True,
            "items": [{"name": "listed", "cohort": "listed", "quotas": quotas, **counts, **active}],
        },
    )
    becomes(
        lambda: [
            (each["name"], each["state"], each["priority"], each["owner"], each["reason"], each["requests"])
            for each in get(apart.scheduler, "workloads?clusterQueue=listed&sort=-priority")["items"]
        ],
        [
            ("listed-big", "Admitted", 7, "", "Admitted", {"cpu": 3000}),
            ("sparkapplication-listed-pi", "Pending", 0, "SparkApplication/listed-pi", ANY, ANY),
        ],
    )
    (row,) = get(apart.kueue, "spark?q=LISTED")["items"]
    assert (row["kind"], row["state"], row["attempt"], row["queue"]) == (
        ("SparkApplication", "Submitted", 0, "listed")
    )
    assert ask(apart.scheduler, "workloads?state=asleep")[0] == 400
    assert ask(apart.scheduler, "spark?sort=colour")[0] == 400
