"""The terminal commands against YuniKorn's recorded replies, and against a server that misbehaves."""

import json

import pytest
from rich.console import Console

from moorage.cli.terminal import Grid, human, table
from tests.audit.test_rest_client import site

__all__ = ["site"]
PARTITION = "/ws/v1/partition/default/"


@pytest.fixture
def yunikorn(site, data):
    for route in ("queues", "applications/active"):
        name = f"partition__default__{route.replace('/', '__')}.json"
        site.replies[PARTITION + route] = 200, (data / "yunikorn-1.9/rest" / name).read_bytes()
    # Go writes an empty list as null.
    site.replies |= {
        f"{PARTITION}applications/{state}": (200, b"null") for state in ("rejected", "completed")
    }
    return "--url", site.url


def rows(shown):
    assert (shown.status, shown.err) == (0, "")
    return [line.split() for line in shown.out.splitlines()[2:]]


def test_apps_lists_yunikorns_applications_with_its_own_reasons(moorage, yunikorn):
    (row,) = rows(moorage("apps", "--waiting", "--all", *yunikorn))

    assert row[:8] == ["default/etl", "root.etl.daily", "u1", "Running", "3", "1", "3", "3Gi"]
    assert " ".join(row[9:]) == "Not enough user quota"


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        (("--queue", "etl"), ["etl"]),
        (("--queue", "root.et"), []),
        (("--user", "u1", "-n", "default"), ["etl"]),
        (("-n", "other"), []),
    ],
)
def test_apps_can_be_narrowed(moorage, yunikorn, filters, names):
    assert [
        each["name"] for each in json.loads(moorage("apps", *filters, "-o", "json", *yunikorn).out)
    ] == names


def test_queues_shows_yunikorns_tree_and_can_be_narrowed(moorage, yunikorn):
    def names(*options):
        return [
            each["queue"] for each in json.loads(moorage("queues", *options, "-o", "json", *yunikorn).out)
        ]

    assert names("--waiting") == ["root", "root.etl", "root.etl.daily"]
    assert names("etl", "--depth", "0") == ["root.etl"]
    (row,) = rows(moorage("queues", "root.etl.daily", "-r", "memory", *yunikorn))
    assert row[:7] == ["root.etl.daily", "1", "3", "1", "memory", "3Gi", "1Gi"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("explain", "train-0"), "write NAMESPACE/NAME"),
        (("explain", "deployment/ml/web"), "'deployment' is not a kind"),
        (("explain", "ml/train-0"), "gives no explanations"),
        (("queues", "root.nowhere"), "there is no queue root.nowhere"),
        (("queues", "-r", "gold"), "no queue has the resource gold"),
        (("queues", "--kueue"), "serves no ClusterQueues"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(moorage, yunikorn, arguments, message):
    shown = moorage(*arguments, *yunikorn)

    assert (shown.status, shown.out, len(shown.err.splitlines())) == (2, "", 1)
    assert message in shown.err


@pytest.mark.parametrize("command", [("explain", "a/b"), ("queues",), ("apps",)])
@pytest.mark.parametrize(
    "reply", [(200, b"<html>"), (200, b'{"a": 1}'), (500, b'{"message": "\\u001b[2J\\nx"}')]
)
def test_a_bad_reply_gets_one_printable_line(moorage, site, command, reply):
    paths = ("/moorage/v1/explain/a/b", PARTITION + "queues", PARTITION + "applications/active")
    site.replies |= dict.fromkeys(paths, reply)
    shown = moorage(*command, "--url", site.url)

    assert (shown.status, shown.out) == (2, "")
    assert shown.err.removesuffix("\n").isprintable()


def test_apps_reads_every_page(moorage, site):
    figures = {"runningPods": 1, "waitingPods": 0, "used": {}, "pending": {}}
    texts = dict.fromkeys(("namespace", "queue", "user", "state", "reason", "message"), "")
    apps = [{"name": f"a{n}", "submitted": n, **figures, **texts} for n in range(501)]
    for offset in (0, 500):
        page = json.dumps({"total": 501, "items": apps[offset : offset + 500]}).encode()
        site.replies[f"/moorage/v1/applications?show=active&sort=submitted&offset={offset}&limit=500"] = (
            200,
            page,
        )

    assert [row[0] for row in rows(moorage("apps", "--url", site.url))] == [each["name"] for each in apps]


def test_a_narrow_terminal_loses_spare_columns_and_never_part_of_a_name():
    grid = Grid(("Name", "Extra", "Empty", "Count"), [("a-rather-long-name", "x", "", "1")], (), ("Extra",))

    def shown(width):
        screen = Console(width=width)
        with screen.capture() as captured:
            screen.print(table(screen, grid), crop=False)
        return captured.get().splitlines()[-1].split()

    assert shown(80) == ["a-rather-long-name", "x", "1"]
    assert shown(10) == ["a-rather-long-name", "1"]


@pytest.mark.parametrize(
    ("resource", "amount", "shown"),
    [("vcore", 0, "0"), ("vcore", 1_200_500, "1,200.5"), ("memory", 1408 << 20, "1.4Gi"), ("memory", 0, "0")],
)
def test_amounts_are_in_human_units(resource, amount, shown):
    assert human(resource, amount) == shown
