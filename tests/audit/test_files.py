"""Files as people save them give the same report, and wrong ones one clear line."""

import gzip
import json
import re
import subprocess
import sys

import pytest
import yaml

from moorage.lab import manifests
from tests.audit.samples import blamed, busy_cluster, dump_of, named, objects_of, without


@pytest.fixture
def dump():
    return dump_of(busy_cluster())


@pytest.fixture
def objects():
    """`etl-0` is gone, so there is something to find."""
    return without(objects_of(busy_cluster()), "etl-0")


def text(value):
    return json.dumps(value, indent=4)


def of_kind(objects, kind):
    return [obj for obj in objects["items"] if obj["kind"] == kind]


def as_the_api_lists(objects, kind):
    items = [{key: obj[key] for key in obj if key != "kind"} for obj in of_kind(objects, kind)]
    return {"kind": f"{kind}List", "items": items}


ENCODINGS = {
    "byte order mark": lambda value: text(value).encode("utf-8-sig"),
    "PowerShell": lambda value: text(value).replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda value: gzip.compress(text(value).encode()),
    "blank lines": lambda value: f"\n\n{text(value)}\n\n".encode(),
}
LAYOUTS = {
    "YAML": lambda objects: [yaml.safe_dump(objects).encode()],
    "YAML with bare times and numbers": lambda objects: [
        re.sub(r"'(\d[-\d:TZ]*)'", r"\1", yaml.safe_dump(objects)).encode()
    ],
    "YAML documents": lambda objects: [yaml.safe_dump_all([*objects["items"], None]).encode()],
    "a bare list": lambda objects: [objects["items"]],
    "an object a line": lambda objects: ["\n".join(map(json.dumps, objects["items"])).encode()],
    "a file a kind": lambda objects: [as_the_api_lists(objects, kind) for kind in ("Node", "Pod")],
    "two lists in a file": lambda objects: [
        "".join(text(as_the_api_lists(objects, kind)) for kind in ("Node", "Pod")).encode()
    ],
    "the same file twice": lambda objects: [objects, objects],
}


@pytest.mark.parametrize("save", ENCODINGS.values(), ids=ENCODINGS)
def test_the_encoding_makes_no_difference(audit, dump, objects, save):
    expected = audit.report(*audit.files(dump, objects))

    assert audit.report(*audit.files(save(dump), save(objects))) == expected


@pytest.mark.parametrize("save", LAYOUTS.values(), ids=LAYOUTS)
def test_the_layout_of_the_cluster_makes_no_difference(audit, dump, objects, save):
    expected = audit.report(*audit.files(dump, objects))

    assert blamed(expected)["leaked"] == {"Pod default/etl-0"}
    assert audit.report(*audit.files(dump, *save(objects))) == expected


def test_the_cluster_can_be_piped_in(audit, dump, objects):
    command = [sys.executable, "-m", "moorage", "audit", *audit.files(dump), "--cluster", "-"]

    done = subprocess.run(command, input=text(objects), capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (1, "")
    assert "leaked    Pod default/etl-0 is gone, but is still recorded on n1" in done.stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        (b'<a href="/debug/fullstatedump">Moved Permanently</a>.', "it is a web page or a redirect"),
        (b'{"status_code": 503, "message": "still reading"}', "an error reply: 503 still reading"),
        (b'{"queues": [{"queuename": "ro', "truncated"),
        (b'{\n"queues": [],\n}', "trailing comma in object on line 3"),
        (b'{"queuename": "root"}', "missing required field `queues`"),
        (b'{"queues": [{"queuename": "root", "maxResource": {"vcore": "4"}}]}', "$.queues[0].maxResource"),
        (b'{"items": []}', "swapped"),
        (b"apiVersion: v1\nitems: []", "swapped"),
        (gzip.compress(b"{}")[:-6], "the gzip data is corrupt"),
        (b'{"x":' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_dump_is_named(audit, objects, content, cause):
    assert cause in audit.error(*audit.files(content, objects))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"NAME    READY   STATUS\netl-0   1/1     Running\n", "save one with `kubectl get pods,nodes"),
        (b"items:\n\t- x", "neither JSON nor YAML"),
        (b'{"items": [{"kind": "Pod"', "truncated"),
        (b'{"queues": []}', "swapped"),
        (b'{"pods": []}', "it has no `items`"),
        (b'{"items": [], "metadata": {"continue": "abc"}}', "one page of a longer list"),
        (b"\x89PNG\r\n\x1a\n\xff\xfe", "is not a list of pods and nodes"),
        (b"items: " + b"[" * 100_000, "nesting depth"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_cluster_is_named(audit, dump, content, cause):
    assert cause in audit.error(*audit.files(dump, content))


def test_a_file_that_cannot_be_opened_is_named(audit, dump, tmp_path):
    assert "none: No such file" in audit.error(*audit.files(dump), "--cluster", tmp_path / "none")
    assert "Is a directory" in audit.error(*audit.files(dump), "--cluster", tmp_path)


def elsewhere(objects):
    for pod in of_kind(objects, "Pod"):
        pod["metadata"]["namespace"] = "other"
    return objects


def with_no_pod_uids(objects):
    for pod in of_kind(objects, "Pod"):
        del pod["metadata"]["uid"]
    return objects


def with_other_nodes(objects):
    for node in of_kind(objects, "Node"):
        node["metadata"]["name"] += "-prod"
    return objects


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda objects: of_kind(objects, "Pod"), "has no nodes"),
        (lambda objects: of_kind(objects, "Node"), "has no pods"),
        (elsewhere, "has pods of namespace other only"),
        (with_no_pod_uids, "has no Pod that can be read"),
        (with_other_nodes, "no node in common (n1 against n1-prod)"),
    ],
)
def test_half_a_cluster_or_another_one_is_refused_unless_forced(audit, dump, objects, spoil, cause):
    arguments = audit.files(dump, spoil(objects))

    assert cause in audit.error(*arguments)
    assert audit.report(*arguments, "--force")["looks"] == 1


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda pod: pod["spec"]["containers"][0]["resources"]["requests"].update(cpu="1,5"), "'1,5'"),
        (lambda pod: pod["metadata"].pop("uid"), "`uid`"),
        (lambda pod: pod["metadata"].update(name=None), "metadata.name"),
    ],
)
def test_a_pod_that_cannot_be_read_is_not_judged_and_the_rest_are(audit, dump, objects, spoil, why):
    spoil(named(objects, "etl-1"))
    arguments = audit.files(dump, objects)

    report = audit.report(*arguments)

    assert blamed(report)["leaked"] == {"Pod default/etl-0"}
    assert why in report["not_observable"][0]["why"]
    assert audit(*arguments).out.endswith("Not judged: 1 object that could not be read.\n")


def test_other_kinds_are_passed_over_with_a_note(audit, dump, objects):
    objects["items"] += [manifests.namespace("default"), manifests.pod("typed") | {"kind": "pod"}]

    notes = audit.report(*audit.files(dump, objects))["notes"]

    assert [note.partition(";")[0] for note in notes] == [
        "Passed over 1 object of kind 'Namespace'",
        "Passed over 1 object of kind 'pod'",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "give --url"),
        ("--dump d", "both --dump and --cluster"),
        ("--url 127.0.0.1:0 --dump d", "give either"),
        ("--dump d --cluster c --gap 1", "need --url"),
        ("--url 127.0.0.1:0 --gap 0", "more than 0"),
        ("--url 127.0.0.1:0 --gap nan", "more than 0"),
        ("--dump - --cluster -", "only one file"),
        ("--dump d --cluster c -o xml", "xml"),
    ],
)
def test_bad_usage_is_one_line(audit, arguments, cause):
    assert cause in audit.error(*arguments.split())
