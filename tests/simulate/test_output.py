import os
import pty
import re
import subprocess
import sys

import pytest

from moorage.cli.simulate_plots import BOTTOM, LEFT, RIGHT, TOP
from moorage.cli.simulate_tables import span
from moorage.lab.manifests import node, pod
from tests.dashboard.conftest import browser, visit
from tests.simulate.conftest import BOTH_CONFIGS, EXAMPLE, a_queue

__all__ = ["browser", "visit"]

ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
HOSTILE = "<script>alert(1)</script>[red]"


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0s"), (2.54, "2.5s"), (59.99, "1m"), (61, "1m1s"), (5400, "1h30m"), (3601, "1h"), (90_000, "1d1h")],
)
def test_a_time_is_given_in_its_two_largest_units(seconds, text):
    assert span(seconds) == text


def test_two_configs_have_a_row_each_for_a_queue(simulate):
    trace = simulate.trace("name,count,duration,cpu,queue\na,2,90,1,root.a\n")

    done = simulate(*trace, *simulate.config(a_queue("a")), *simulate.config(a_queue("a", most=1)))

    rows = [" ".join(line.split()) for line in done.out.splitlines()]
    assert {"Utilisation, cpu 50.0% 25.0%", "Length of the run 1m30s 3m"} < set(rows)
    start = rows.index("Queue Pods Never ran Preempted p50 p90 p99 max") + 2
    assert rows[start : start + 2] == ["root.a A 2 0 0 0s 0s 0s 0s", "B 2 0 0 0s 1m30s 1m30s 1m30s"]


def test_a_terminal_gets_a_progress_bar_and_tables_that_fit_80_columns():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "moorage", "simulate", *EXAMPLE, *BOTH_CONFIGS]
    env = os.environ | {"COLUMNS": "80", "TERM": "xterm"}
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:
            pass
        os.close(ours)

    bar, _, report = ESCAPES.sub("", shown.decode()).partition("A trace of 58 pods")
    assert process.returncode == 0
    assert re.search(r"guaranteed\.yaml .* 57/58", bar)
    assert "root.production" in report
    assert max(map(len, report.splitlines())) <= 80


def test_the_page_is_written_even_if_nobody_reads_the_table(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-u", "-m", "moorage", "simulate", *EXAMPLE, "--html", tmp_path / "page.html"]

    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)

    os.close(writing)
    assert done.stderr == b""
    assert "A trace of 58 pods" in (tmp_path / "page.html").read_text()


def test_users_text_stays_text_in_the_terminal_and_on_the_page(simulate, visit, tmp_path):
    trace = simulate.trace(f"name,cpu,queue,{HOSTILE}\x1b[2J\n{HOSTILE},9,,\nb,1,\x1b[2J{HOSTILE},\n")

    done = simulate(*trace, "--html", tmp_path / "page.html")

    assert f"default/{HOSTILE}" in done.out
    assert "\x1b" not in done.out
    page = visit((tmp_path / "page.html").as_uri())
    assert f"default/{HOSTILE}" in page.text_content("main")
    assert page.locator("script").count() == 0


def test_the_plots_show_what_happened(simulate, tmp_path):
    # One runs on the whole node for the first minute, and one on half of it for the second.
    simulate(*simulate.trace("name,duration,cpu\na,60,4\nb,60,2\n"), "--html", tmp_path / "page.html")

    waits, backlog, cpu = (
        [tuple(map(float, point.split(","))) for point in points.split()]
        for points in re.findall(r'points="([^"]*)"', (tmp_path / "page.html").read_text())
    )
    across, half = (LEFT + RIGHT) / 2, (TOP + BOTTOM) / 2
    assert (waits[0], waits[-1]) == ((LEFT, half), (RIGHT, TOP))
    assert backlog == [(LEFT, TOP), (across, TOP), (across, BOTTOM), (RIGHT, BOTTOM)]
    assert cpu[:4] == [(LEFT, TOP), (across, TOP), (across, half), (RIGHT, half)]


def test_the_page_needs_nothing_else_and_fits_a_phone_in_either_scheme(simulate, visit, tmp_path):
    snapshot = simulate.snapshot(node("n"), pod("runs", node="n"), pod("waits", cpu=9))
    grounds = set()
    for arguments, figures, scheme in (((*EXAMPLE, *BOTH_CONFIGS), 10, "light"), (snapshot, 1, "dark")):
        path = tmp_path / f"{scheme}.html"
        simulate(*arguments, "--html", path)

        page = visit(path.as_uri(), color_scheme=scheme, viewport={"width": 390, "height": 800})

        assert page.locator("figure").count() == figures
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2
