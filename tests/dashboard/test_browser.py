"""The dashboard in Chromium, against one run of `moorage up`. The last test stops it."""

import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import yaml
from playwright.sync_api import expect

from moorage.lab import kueue_manifests, manifests, spark_manifests
from moorage.lab.controlplane import free_port
from moorage.lab.controlplane.components import http_get
from moorage.model.kinds import NODE, POD
from tests.fixtures import eventually
from tests.lab.test_up import Up, client
from tests.scheduler.cluster import Y, queue, queue_file, user

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;</td>/../#?"
SECTIONS = ("", "queues", "applications", "nodes", "users", "clusterqueues", "workloads", "spark", "events")


@pytest.fixture(scope="module")
def up(browser, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("up")
    folder = scratch / "cluster"
    with Up(scratch, "--dir", folder, "--listen", "127.0.0.1:0", "--nodes", 60, "--no-demo") as process:
        url = process.says(r"Its dashboard is at (\S+)")[1]
        with client(folder) as kube:
            yield SimpleNamespace(url=url, kube=kube, process=process, kubeconfig=folder / "kubeconfig")


@pytest.fixture(scope="module")
def busy(up):
    """Some of everything, with markup wherever a user can put it. Nothing in it ever ends."""
    limits = [
        {"limit": "ann", "users": ["ann"], "maxresources": {"vcore": 3}},
        {"limit": "staff", "groups": ["staff"], "maxapplications": 5},
    ]
    queues = queue_file(queue("etl", cpu=4, guaranteed=1, limits=limits), queue("ml", queue("train")))
    groups = manifests.task_group("driver", 1), manifests.task_group(HOSTILE, 2, cpu=2)
    gang = manifests.gang(*groups, member_of="driver")
    up.kube.create(manifests.config_map("yunikorn-configs", {"queues.yaml": queues}, namespace="yunikorn"))
    eventually(lambda: b"root.etl" in http_get(f"{up.url}moorage/v1/queues"))
    ann = {"app": "nightly", "queue": "root.etl", "memory": "1536Mi", "annotations": user("ann", "staff")}
    up.kube.create_many(
        [
            *(manifests.pod(f"nightly-{number}", cpu="1500m", **ann) for number in range(3)),
            manifests.pod("driver", app="training", queue="root.ml.train", annotations=gang),
            # The webhook leaves a pod with this label to its own scheduler.
            manifests.pod("database", cpu=8, scheduler="other", node="sim-60", labels={"app": "yunikorn"}),
            manifests.pod(
                "odd", cpu=100, queue="root.ml.train", annotations={Y + "app-id": HOSTILE} | user(HOSTILE)
            ),
            manifests.pod("lost", app="lost", annotations={Y + "queue": HOSTILE}),
            kueue_manifests.flavor(),
            kueue_manifests.cluster_queue(
                "small", kueue_manifests.group(default={"cpu": 1, "memory": "1Gi"})
            ),
            kueue_manifests.local_queue("small"),
            spark_manifests.application("pi", {"spark.executor.instances": "2"}, queue="small"),
        ]
    )
    return up


@contextmanager
def running(tmp_path, *arguments):
    address = f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "moorage", "run", *map(str, arguments), "--listen", address]
    command.append("--no-leader-elect")
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            eventually(lambda: http_get(f"http://{address}/healthz"))
            yield f"http://{address}/"
        finally:
            process.kill()


def row(page, text):
    return page.locator("tbody tr", has_text=text)


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def first_column(page):
    return page.locator("tbody tr td:first-child a:not(.fold)")


def test_an_idle_cluster_says_that_each_list_is_empty(up, visit):
    page = visit(up.url)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("Live")

    for section, words in (
        ("Applications", "There are no applications"),
        ("Users and groups", "No user has an application"),
        ("ClusterQueues", "There are no ClusterQueues"),
        ("Workloads", "There are no Workloads"),
        ("Spark", "There are no SparkApplications"),
        ("Events", "No such event has come lately"),
    ):
        page.get_by_role("navigation").get_by_role("link", name=section).click()
        expect(page.locator(".empty")).to_contain_text(words)


def test_the_overview_leads_from_what_waits_to_why_and_what_would_help(busy, visit):
    page = visit(busy.url)
    expect(card(page, "Capacity and usage")).to_contain_text("16 / 480 cores")
    expect(card(page, "The books")).to_contain_text("Balanced")
    expect(page.get_by_role("img", name=re.compile("CPU since .*: 8 cores used"))).to_be_visible()
    expect(row(page, "nightly")).to_contain_text(re.compile("2 placed.*1 waiting.*limited to"))

    page.get_by_role("link", name="nightly").click()

    expect(card(page, "Why it waits")).to_contain_text("What would let it run")
    expect(card(page, "Summary")).to_contain_text("3 cores, 3 GiB")
    expect(card(page, "Timeline").locator("strong")).to_have_text(["Submitted", "Accepted", "Running"])
    card(page, "Pods").locator("tr", has_text="Waiting for").get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text("Podnightly-")
    expect(card(page, "Why it waits")).to_contain_text("QuotaExceeded")


def test_the_queue_tree_draws_each_figure_to_scale_and_folds(busy, visit):
    page = visit(f"{busy.url}#/queues")
    said = "CPU. Used: 3 cores. Pending: 1.5 cores. Guaranteed: 1 core. Maximum: 4 cores"
    bar = row(page, "etl").get_by_role("img", name=said)
    whole = bar.bounding_box()

    def cores_at(part, edge):
        box = bar.locator(part).bounding_box()
        return 4.5 * (box["x"] + edge * box["width"] - whole["x"]) / whole["width"]

    drawn = [
        cores_at("i.used", 1),
        cores_at("i.pending", 1),
        cores_at("b.guaranteed", 0.5),
        cores_at("b.max", 0.5),
    ]
    assert drawn == pytest.approx([3, 4.5, 1, 4], abs=0.05)
    page.get_by_role("link", name="Fold root.ml").click()
    expect(first_column(page)).to_have_text(["root", "etl", "ml"])


def test_a_gang_shows_its_holds_and_so_do_their_nodes(busy, visit):
    page = visit(f"{busy.url}#/application?namespace=default&name=training")
    expect(card(page, "Gang").locator("tr", has_text=HOSTILE)).to_contain_text("0 of 2 placed, 2 held")

    page.goto(f"{busy.url}#/nodes?show=held")
    expect(page.locator("h1")).to_have_text("Nodes")
    first_column(page).first.click()

    expect(card(page, "Room set aside")).to_contain_text("trainingHeld for its gang")


def test_the_heat_map_points_out_a_node_that_a_foreign_pod_fills(busy, visit):
    page = visit(f"{busy.url}#/nodes")
    expect(page.locator(".heatmap a")).to_have_count(60)

    page.get_by_role("link", name="sim-60: 8 / 8 cores, Foreign pods").click()

    expect(row(page, "database")).to_contain_text("Foreign")


def test_users_and_groups_stand_beside_their_limits(busy, visit):
    page = visit(f"{busy.url}#/users")
    expect(row(page, "ann")).to_contain_text("In root.etlCPU3 / 3 cores")

    page.get_by_role("link", name="Groups", exact=True).click()
    expect(row(page, "staff")).to_contain_text("1 / 5 applications")
    page.get_by_role("link", name="staff").click()

    expect(first_column(page)).to_have_text(["nightly"])


def test_a_spark_application_is_followed_to_its_workload_and_cluster_queue(busy, visit):
    page = visit(f"{busy.url}#/clusterqueues")
    expect(row(page, "small")).to_contain_text("0 / 1 core")
    row(page, "small").get_by_role("link", name="1", exact=True).click()
    expect(row(page, "sparkapplication-pi")).to_contain_text("Pending")

    page.get_by_role("link", name="Spark", exact=True).click()
    page.get_by_role("link", name="pi", exact=True).click()

    expect(card(page, "Why it waits")).to_contain_text("Workload sparkapplication-pi")
    expect(card(page, "Why it waits")).to_contain_text("ClusterQueue small")


def test_an_explanation_asked_for_by_name_alone_is_not_called_a_pods(busy, visit):
    page = visit(f"{busy.url}#/explain?namespace=default&name=pi")

    expect(card(page, "Why it waits")).to_contain_text("Workload sparkapplication-pi")
    expect(page.locator("h1 small")).to_have_text("Explanation")


def test_markup_in_names_messages_and_links_stays_text(busy, visit):
    page = visit(f"{busy.url}#/applications")
    page.get_by_role("link", name=HOSTILE).click()
    expect(page).to_have_title(f"{HOSTILE} · Moorage")
    expect(card(page, "Why it waits")).to_contain_text(f"of user {HOSTILE}")

    for address, title in (
        ("", "Overview"),
        ("users", "Users and groups"),
        ("pods", "Pods"),
        ("events", "Events"),
        ("applications?show=all&q=lost", "Applications"),
        ("queue?name=root.ml", "Queueroot.ml"),
    ):
        page.goto(f"{busy.url}#/{address}")
        expect(page.locator("h1")).to_have_text(title)
        expect(page.locator("tbody")).to_contain_text(HOSTILE)
        expect(page.locator("main img")).to_have_count(0)
    page.get_by_role("searchbox").fill(f"no{HOSTILE}")
    expect(page.locator(".empty")).to_contain_text(f"Nothing matches “no{HOSTILE}”")


def test_a_search_a_sort_and_a_page_can_be_shared_as_a_link(busy, visit):
    page = visit(f"{busy.url}#/nodes")
    page.get_by_role("searchbox").press_sequentially("SIM- linux")
    expect(page).to_have_url(re.compile("q=SIM-\\+linux"))
    page.get_by_role("link", name="Node ↑").click()
    expect(first_column(page).first).to_have_text("sim-60")
    page.get_by_role("link", name="Next").click()
    last_ten = [f"sim-{number}" for number in range(10, 0, -1)]
    expect(first_column(page)).to_have_text(last_ten)

    shared = visit(page.url)

    expect(first_column(shared)).to_have_text(last_ten)
    expect(shared.get_by_role("searchbox")).to_have_value("SIM- linux")
    page.go_back()
    expect(page.locator(".pager")).to_contain_text("1\N{EN DASH}50 of 60")


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("constructor", "The dashboard has no such page"),
        ("node?name=gone", "Node not found"),
        ("nodes?sort=colour", "sort must be one of"),
        ("nodes?offset=999", "The list ends before this page"),
        ("explain?kind=pod", "must be given"),
    ],
)
def test_a_bad_link_says_what_is_wrong(up, visit, address, words):
    expect(visit(f"{up.url}#/{address}").locator(".empty")).to_contain_text(words)


def test_the_keyboard_reaches_a_node_by_search_and_by_the_heat_map(busy, visit):
    page = visit(busy.url)
    keys = page.keyboard
    expect(page.get_by_role("status")).to_have_text("Live")
    keys.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    keys.press("Escape")
    keys.press("4")
    expect(first_column(page)).to_have_count(50)
    keys.press("/")
    keys.type("sim-5")
    expect(first_column(page)).to_have_count(11)

    for key in ("ArrowDown", "j", "j", "k", "Enter"):
        keys.press(key)
    expect(page.locator("h1")).to_have_text("Nodesim-50")
    keys.press("4")
    expect(first_column(page)).to_have_count(50)
    page.get_by_role("group", name="resource").get_by_role("link").last.focus()
    for key in ("Tab", "End", "ArrowLeft", "Enter"):
        keys.press(key)
    expect(page.locator("h1")).to_have_text("Nodesim-59")


def test_changes_appear_by_themselves_without_moving_the_focus_unless_paused(busy, visit):
    nodes, events, paused = (visit(f"{busy.url}#/{it}") for it in ("nodes", "events?show=nodes", "nodes"))
    nodes.get_by_role("link", name="sim-2", exact=True).focus()
    expect(row(events, "Pod came to node").first).to_be_visible()
    expect(first_column(paused)).to_have_count(50)
    paused.get_by_role("button", name="Pause").click()

    added = busy.kube.create(manifests.node("added"))

    expect(first_column(nodes).first).to_have_text("added")
    expect(nodes.get_by_role("link", name="sim-2", exact=True)).to_be_focused()
    expect(row(events, "Node addedadded")).to_be_visible()
    expect(first_column(paused).first).to_have_text("sim-1")
    paused.get_by_role("button", name="Resume").click()
    first_column(paused).get_by_text("added").click()
    expect(card(paused, "Usage")).to_be_visible()
    busy.kube.delete_many(NODE, [added])
    expect(paused.get_by_role("alert")).to_contain_text("It is no longer there")


def test_the_theme_follows_the_system_until_one_is_chosen(up, visit):
    dark, light = "rgb(14, 20, 27)", "rgb(243, 245, 248)"
    page = visit(up.url, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)

    page.get_by_role("button", name="Light theme").click()
    page.reload()

    expect(page.locator("body")).to_have_css("background-color", light)


def test_no_page_is_wider_than_a_phone(busy, visit):
    page = visit(busy.url, viewport={"width": 375, "height": 700})
    too_wide = "[...document.querySelectorAll('html, .scroller')].some(it => it.scrollWidth > it.clientWidth)"

    for number, section in enumerate(SECTIONS):
        page.keyboard.press(str(number + 1))
        expect(page.locator("nav [aria-current]")).to_have_attribute("href", f"#/{section}")
        expect(page.locator("tbody tr").first).to_be_visible()
        assert not page.evaluate(too_wide), section


def test_it_works_under_a_proxys_prefix(busy, visit):
    prefix = f"{busy.url}api/v1/namespaces/yunikorn/services/moorage:9080/proxy/"
    page, outside = visit(f"{busy.url}healthz"), []

    def forward(route):
        url = route.request.url
        outside.extend([url] * (not url.startswith(prefix)))
        route.fulfill(response=route.fetch(url=url.replace(prefix, busy.url)))

    page.route("**/*", forward)
    page.goto(prefix)
    page.get_by_role("link", name="nightly").click()

    expect(card(page, "Why it waits")).to_contain_text("What would let it run")
    page.unroute_all(behavior="ignoreErrors")
    assert outside == []


def test_a_process_without_the_scheduler_says_so_and_shows_the_rest(busy, visit, tmp_path):
    with running(tmp_path, "spark", "--kubeconfig", busy.kubeconfig, "--spark-namespace", "other") as url:
        page = visit(url)
        expect(page.locator(".empty")).to_contain_text("This process does not run the scheduler")

        page.locator(".empty").get_by_role("link", name="ClusterQueues").click()

        expect(first_column(page)).to_have_text(["small"])


def test_a_scheduler_that_cannot_reach_its_api_server_is_not_called_live(up, visit, tmp_path):
    config = yaml.safe_load(up.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_port()}"
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))

    with running(tmp_path, "scheduler", "--kubeconfig", tmp_path / "kubeconfig") as url:
        page = visit(url)

        expect(page.get_by_role("alert")).to_contain_text(
            re.compile("cannot read .*pods.* from the API server")
        )
        expect(page.get_by_role("status")).to_have_text("Out of date")
        expect(page.locator(".empty")).to_contain_text("still reading the cluster")


def test_a_page_that_loses_the_server_says_so_keeps_what_it_had_and_recovers(busy, visit):
    page = visit(f"{busy.url}#/applications")
    expect(row(page, "nightly")).to_contain_text("1 waiting")

    page.context.set_offline(True)
    expect(page.get_by_role("status")).to_have_text("Disconnected")
    busy.kube.delete_many(POD, [busy.kube.get(POD, "nightly-0")])
    page.context.set_offline(False)
    expect(page.get_by_role("status")).to_have_text("Live")
    expect(row(page, "nightly")).not_to_contain_text("waiting")

    busy.process.terminate()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("does not answer.*how things stood at"))
    expect(row(page, "nightly")).to_be_visible()
    page.get_by_role("link", name="Queues", exact=True).click()
    expect(page.locator(".empty")).to_contain_text("The server does not answer")
    assert busy.process.wait(60) == 0
