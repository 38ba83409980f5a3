"""`moorage check`, and the manifests it reads."""

import base64
import gzip
import json
import subprocess
import sys
from textwrap import indent

import pytest
import yaml

from moorage.scheduler.config.manifests import check_file
from tests.config.builders import with_queue

GOOD = with_queue("resources: {max: {cpu: 4}}")
BAD = with_queue("maxapps: 3")


def check(*arguments, stdin=b"", cwd=None):
    command = [sys.executable, "-m", "moorage", "check", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, cwd=cwd, check=False)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def manifest(name="yunikorn-configs", **sections):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **sections}


def block(text, name="yunikorn-configs"):
    """A manifest whose queue file starts on its line 6."""
    head = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  queues.yaml: |\n"
    return head + indent(text, "    ")


def test_a_valid_file_exits_0_with_its_warnings(tmp_path):
    (tmp_path / "q.yaml.gz").write_bytes(gzip.compress(GOOD.encode()))
    assert check("q.yaml.gz", cwd=tmp_path) == (
        0,
        "q.yaml.gz:7: warning: root.a: cpu has no effect: in a queue file this resource is called vcore\n"
        "  fix: rename it to vcore\n"
        "q.yaml.gz is valid: 2 queues, 1 warning\n",
        "",
    )


def test_an_invalid_file_exits_1_and_reports_as_json():
    status, out, _ = check("-", "-o", "json", stdin=BAD.encode())
    error = {
        "line": 7,
        "queue": "root.a",
        "message": "unknown key 'maxapps' in a queue",
        "fix": "change it to maxapplications",
        "key": "",
    }
    assert status == 1
    assert json.loads(out) == {
        "file": "<stdin>",
        "valid": False,
        "queues": [],
        "errors": [error],
        "warnings": [],
    }


@pytest.mark.parametrize(
    ("name", "reason"), [("absent", "No such file or directory"), (".", "Is a directory")]
)
def test_a_file_that_cannot_be_opened_exits_2(tmp_path, name, reason):
    assert check(name, cwd=tmp_path) == (2, "", f"moorage: cannot read {name}: {reason}\n")


def test_the_users_text_stays_text_in_the_terminal():
    status, out, _ = check("-", stdin=with_queue('queues: [{name: "[red]\\e[2J"}]').encode())
    assert status == 1
    assert "'[red]\\x1b[2J'" in out
    assert "\x1b" not in out


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lines_in_a_block_are_the_files_lines(newline):
    text = "kind: Namespace\n---\n" + block("\n# a comment\n" + BAD)
    (error,) = check_file(text.replace("\n", newline).encode()).errors
    assert text.splitlines()[error.line - 1].strip() == "maxapps: 3"


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("data", "queues.yaml", BAD),
        ("binaryData", "queues.yaml.gz", base64.b64encode(gzip.compress(BAD.encode())).decode()),
    ],
    ids=["quoted", "zipped"],
)
def test_a_value_whose_lines_are_not_the_files_is_reported_at_its_key(section, key, value):
    text = json.dumps({"kind": "List", "items": [manifest(**{section: {key: value}})]}, indent=1)
    (error,) = check_file(text.encode()).errors
    assert key in text.splitlines()[error.line - 1]
    assert error.message.startswith(f"line 7 of {key}: ")


def test_the_two_maps_are_merged_as_the_scheduler_merges_them():
    documents = [
        manifest(data={"teams.yaml": GOOD}),
        manifest("yunikorn-defaults", data={"service.policyGroup": "teams", "teams.yaml": BAD}),
        manifest("unrelated", data={"queues.yaml": BAD}),
    ]
    assert list(check_file(yaml.safe_dump_all(documents).encode()).partition.queues) == ["root", "root.a"]


def test_settings_are_checked_along_with_the_queue_file():
    errors = check_file((block(BAD) + "  kubernetes.qps: fast\n").encode()).errors
    assert [(error.line, error.key) for error in errors] == [(12, "queues.yaml"), (13, "kubernetes.qps")]


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("kind: Pod", "no ConfigMap named"),
        (f"{block(GOOD)}---\n{block(GOOD)}", "two ConfigMaps"),
        (yaml.safe_dump(manifest(binaryData={"queues.yaml.gz": "not base64!"})), "not base64"),
        (yaml.safe_dump(manifest(binaryData={"queues.yaml.gz": "AAAA"})), "corrupt"),
        (block(GOOD).replace("queues.yaml: |", "queues.yaml:"), "must be a single value"),
        (block(GOOD).replace("\ndata:", "\ndate:"), "change it to data"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_broken_manifest_is_invalid(text, clue):
    report = check_file(text.encode())
    assert report.partition is None
    assert [clue in str(error) for error in report.errors] == [True]


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        (block(with_queue(""), name="my-queues"), "does not read a ConfigMap named 'my-queues'"),
        (block(with_queue("")) + "  kubernetes.qps: 50\n", 'write "50"'),
        (yaml.safe_dump(manifest(data={"log.level": "INFO"})), "built-in queue file"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_manifest_that_would_surprise_gets_a_warning(text, clue):
    report = check_file(text.encode())
    assert report.errors == ()
    assert [clue in str(warning) for warning in report.warnings] == [True]
