import pytest

from tests.simulate.conftest import EXAMPLE, a_queue

PODS = """\
name,submit,duration,cpu,memory,queue,user,application,gang_size
a,0,90.5,2.5,1.5Gi,root.a,José,first,
g,10,60,0.5,512Mi,root.b,lin,second,4
"""
EUROPEAN = PODS.replace(",", ";").replace(".5", ",5")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(PODS.encode("utf-8-sig"), id="byte order mark"),
        pytest.param(EUROPEAN, id="semicolons and decimal commas"),
        pytest.param(PODS.replace(",", "\t").encode("utf-16"), id="UTF-16"),
        pytest.param(PODS.replace("gang_size", "Gang Size").replace("name", "NAME"), id="header as typed"),
        pytest.param("Jobs of March,,\n\n" + PODS.replace("\n", "\n,,,\n"), id="title and blank rows"),
        pytest.param(("sep=;\n" + EUROPEAN).replace("\n", "\r\n").encode("cp1252"), id="Windows"),
        pytest.param(PODS.replace("90.5", "1m30.5s").replace(",60,", ",0:01:00,"), id="times with units"),
        pytest.param(
            PODS.replace("a,0,", "a,2026-03-01 10:00:00,").replace(",10,", ",2026-03-01T11:00:10+01:00,"),
            id="dates",
        ),
    ],
)
def test_a_trace_gives_the_same_report_however_it_was_saved(simulate, content):
    clean = simulate.report(*simulate.trace(PODS))

    assert (clean["pods"], clean["runs"][0]["total"]["wait"]["max"], clean["notes"]) == (5, 80.5, [])
    assert simulate.report(*simulate.trace(content)) == clean


def test_what_is_passed_over_or_assumed_is_said(simulate):
    report = simulate.report(*simulate.trace("name,cpu,user,Owner\na,1,ada,x\nb,1\nTotal,2,,\n"))

    assert report["notes"] == [
        "These columns of the pod list are unknown and have no effect: Owner.",
        "Rows of the pod list that are named as totals (line 4) are left out.",
        "Rows of the pod list that stop early (line 3) are read with the rest empty.",
        "The pod list has no memory column, so pods ask for none.",
        "The pod list has no submit column, so all pods arrive at once.",
        "Pods with no duration or deletion_time (2) never end.",
    ]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("gang_size", "99999999999", "gang_size is '99999999999'; the limit is 5,000"),
        ("count", "1e12", "this row takes the list over the limit of 500,000 pods"),
        ("count", "0", "count is '0'; write 1 or more"),
        ("duration", "NaN", "duration is 'NaN'; write seconds"),
        ("duration", "1e12", "duration is '1e12'; the limit is 100 years"),
        ("duration", "", "duration is empty"),
        ("submit", "-5", "submit is '-5'; write seconds"),
        ("submit", "01/02/2026", "submit is '01/02/2026'; write seconds, or a date such as"),
        ("submit", "46082.41667", "submit is 46082.41667, which looks like a spreadsheet's day number"),
        ("memory", "512", "memory is '512'; write a size with its unit"),
        ("memory", "512m", "memory is '512m'; write a size with its unit"),
        ("memory", "", "memory is empty"),
        ("gpu", "0.5", "gpu is '0.5'; write a whole number"),
        ("priority", "3000000000", "priority is '3000000000'; the limit is 2,147,483,647"),
        ("namespace", "a b", "namespace is 'a b'"),
    ],
)
def test_a_bad_cell_is_named_by_its_line(simulate, column, cell, message):
    assert f"line 4: {message}" in simulate.error(
        *simulate.trace(f"Title\nname,cpu,{column}\n\na,1,{cell}\n")
    )


@pytest.mark.parametrize(
    ("pods", "message"),
    [
        ("", "is empty"),
        (b"PK\x03\x04", "is a workbook or an archive"),
        ("name,cpu,cpu_milli\na,1,1\n", "has both cpu and cpu_milli"),
        ("name;cpu\na;1.250\n", "line 2: cpu is '1.250'; that is ambiguous, so write 1250 or 1.25"),
        ("name,cpu,submit\na,1,0\nb,1,2026-01-01\n", "line 3: submit mixes dates and seconds"),
        ("name,cpu,count,gang_size\na,1,2,3\n", "line 2: gang_size is 3, but the gang's rows add up to 2"),
        ("name,cpu,app,gang_size\na,1,x,2\nb,1,x,3\n", "line 3: the gang columns differ from line 2"),
        ("name,cpu,app,gang_size\na,1,x,2\nb,1,x,\n", "line 3: the gang columns differ from line 2"),
        ("name,cpu,app,gang_size\na,1,x,\nb,1,x,2\n", "line 3: the gang columns differ from line 2"),
        ("name,cpu,count\na,1,2\na-1,1,1\n", "line 2: its count makes 'a-1', which line 3 has too"),
        ('{"items": []}', "is JSON, so give it as --snapshot"),
    ],
)
def test_a_bad_trace_is_refused_with_its_cause(simulate, pods, message):
    assert message in simulate.error(*simulate.trace(pods))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (EXAMPLE[:2], "give a trace with --nodes and --pods"),
        ((*EXAMPLE, "--snapshot", "x"), "give either"),
        ((*EXAMPLE[:3], "."), "cannot read .: Is a directory"),
        (("--snapshot", "."), "cannot read .: Is a directory"),
        ((*EXAMPLE, "--config", "."), "cannot read .: Is a directory"),
        ((*EXAMPLE, *["--config", "x"] * 3), "twice to compare"),
        ((*EXAMPLE, "--speed", "nan"), "--speed is nan"),
        ((*EXAMPLE, "--speed", "0.000001"), "over 100 years"),
        ((*EXAMPLE, "--scheduler-name", "x"), "is for a snapshot"),
        (("--snapshot", "x", "--share-gpus"), "are for a trace"),
        ((*EXAMPLE, "--html", "no/such/page.html"), "there is no directory no/such"),
    ],
)
def test_bad_usage_is_one_line(simulate, arguments, message):
    assert message in simulate.error(*arguments)


def test_the_page_never_replaces_an_input(simulate):
    trace = simulate.trace(PODS)

    assert "it is one of the inputs" in simulate.error(*trace, "--html", trace[3])
    assert trace[3].read_text("utf-8") == PODS


def test_an_invalid_config_is_a_finding(simulate):
    done = simulate(*EXAMPLE, *simulate.config(a_queue("a", guaranteed=2, most=1)))

    assert (done.status, done.out) == (1, "")
    assert ": error: root.a: " in done.err


def test_every_config_that_check_accepts_can_be_simulated(simulate, data):
    trace = simulate.trace(PODS)
    for path in sorted((data / "queue-configs/valid").iterdir()):
        run = simulate.run(*trace, "--config", path)
        assert run.total["pods"] == 5
        assert "InvalidQueueConfig" not in [group["reason"] for group in run.unplaced], path


def test_rows_of_one_application_that_name_different_queues_get_a_note(simulate):
    report = simulate.report(
        *simulate.trace("name,cpu,queue,app\na,1,root.a,x\nb,1,root.A,x\nc,1,root.b,x\n")
    )

    assert any("differ in queue, user or groups (line 4)" in note for note in report["notes"])


def test_an_hour_may_have_one_digit(simulate):
    pods = "name,cpu,duration,submit\na,1,1,2026-03-31 9:05\nb,1,1,2026-03-31 10:05:00\n"

    assert simulate.run(*simulate.trace(pods)).seconds == 3601
