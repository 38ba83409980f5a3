import json
import re
import signal
import subprocess
import sys

import pytest

from tests.e2e.harness import RUN, SchedulerProcess
from tests.fixtures import eventually

PRELUDE = """
import asyncio, logging, threading, warnings
from moorage.cli.logs import Format, Level, start_logging
start_logging(Format({form!r}), Level({level!r}), ["kueue", "spark"])
log = logging.getLogger("moorage.test")
def fail(): raise ValueError("bad\\n2026-01-01T00:00:00.000Z INFO forged\\x1b[2J")
"""


def logged(script, form="json", level="info"):
    command = [sys.executable, "-c", PRELUDE.format(form=form, level=level) + script]
    lines = subprocess.run(command, capture_output=True, text=True, timeout=60).stderr.splitlines()
    return [json.loads(line) for line in lines] if form == "json" else lines


def test_a_warning_in_json_names_its_component_object_and_reason(cluster, plane, tmp_path):
    cluster.configure(text="partitions: 3")
    scheduler = SchedulerProcess(plane.kubeconfig, tmp_path / "log", others=("--log-format", "json"))
    try:
        eventually(lambda: "ConfigRefused" in scheduler.log)
        scheduler.signal(signal.SIGTERM)
        scheduler.wait_for_clean_exit()
    finally:
        scheduler.kill()

    records = [json.loads(line) for line in scheduler.log.splitlines()]
    refusal = next(each for each in records if each.get("reason") == "ConfigRefused")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", refusal.pop("time"))
    assert "partitions" in refusal.pop("message")
    assert refusal == {
        "level": "warning",
        "component": "scheduler",
        "logger": "moorage.runtime",
        "kind": "ConfigMap",
        "object": "yunikorn/yunikorn-configs",
        "reason": "ConfigRefused",
        "reporter": "yunikorn",
    }


def test_the_reason_for_giving_up_is_json_too(tmp_path):
    command = [*RUN, "scheduler", "--log-format=json", "--kubeconfig", tmp_path / "absent"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)

    record = json.loads(done.stderr)
    assert (done.returncode, record["level"]) == (2, "critical")
    assert "absent" in record["message"]


def test_whatever_nobody_catches_is_one_record_with_its_traceback():
    warning, *errors = logged(
        "warnings.warn('old')\n"
        "thread = threading.Thread(target=fail); thread.start(); thread.join()\n"
        "loop = asyncio.new_event_loop(); loop.call_soon(fail); loop.run_until_complete(asyncio.sleep(0))\n"
        "type('Doomed', (), {'__del__': lambda self: fail()})()\n"
        "fail()"
    )

    assert (warning["logger"], warning["component"]) == ("py.warnings", "kueue,spark")
    assert [(each["error"], "in fail" in each["traceback"]) for each in errors] == [("ValueError", True)] * 4


@pytest.mark.parametrize(("level", "kept"), [("debug", ["a", "b", "c"]), ("warning", ["c"])])
def test_the_level_chooses_our_records_and_never_lets_a_library_debug(level, kept):
    script = "logging.getLogger('aiohttp').debug('token'); log.debug('a'); log.info('b'); log.warning('c')"

    assert [each["message"] for each in logged(script, level=level)] == kept


def test_in_text_the_fields_follow_the_message_and_no_value_or_traceback_forges_a_line():
    first, second, *rest = logged(
        "log.warning('hm', extra={'object': 'ml/a', 'reason': 'x\" status=\\n200'}); fail()", form="text"
    )

    assert first.endswith(' WARNING hm object=ml/a reason="x\\" status=\\n200"')
    assert " CRITICAL uncaught ValueError: bad\\n2026" in second
    assert rest[0] == "  Traceback (most recent call last):"
    assert all(line.startswith("  ") and line.isprintable() for line in rest)
