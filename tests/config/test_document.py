"""Files as people save them, and files that are too much."""

import gzip
import json

import pytest
import yaml

from moorage.scheduler.config.encoding import MAX_BYTES
from moorage.scheduler.config.manifests import check_file
from moorage.scheduler.config.queuefile import read_queue_file
from tests.config.builders import load, only_error, only_warning, queue, queue_file, with_queue

CLEAN = queue_file(
    queue("etl", max={"vcore": 4}, submitacl="zoë\N{ROCKET} a/b", maxapplications=3, parent=True),
    queue("adhoc", properties={"priority.offset": -5}),
)
TREE = yaml.safe_load(CLEAN)
UNESCAPED = yaml.safe_dump(TREE, allow_unicode=True)
SAVED_AS = {
    "utf-8 with a BOM": UNESCAPED.encode("utf-8-sig"),
    "utf-16": UNESCAPED.encode("utf-16"),
    "utf-16 without a BOM": UNESCAPED.encode("utf-16-be"),
    "utf-32": UNESCAPED.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "document markers": f"---\n---\n{CLEAN}...\n---\n".encode(),
    "minified json": json.dumps(TREE, separators=(",", ":")).encode(),
    "json with tabs": ("\t" + json.dumps(TREE, indent="\t") + "\n\t").encode(),
    "json with escaped slashes": json.dumps(TREE).replace("/", "\\/").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(form):
    assert check_file(SAVED_AS[form]) == read_queue_file(CLEAN)


def test_a_bom_that_survived_into_a_configmap_is_skipped():
    assert load("\ufeff" + CLEAN) == load(CLEAN)


def test_bytes_in_another_encoding_are_refused_with_their_line():
    (error,) = check_file(b"partitions:\n# caf\xe9\n").errors
    assert (error.line, error.message) == (2, "the byte 0xE9 is not valid UTF-8")


@pytest.mark.parametrize("name", ["007", "no", "1e3", "0x1f", "2024-01-01", "12:30", "true", "'null'"])
def test_a_name_stays_text_whatever_it_looks_like(name):
    path = "root.a." + name.strip("'")
    assert path in load(with_queue(f"queues: [{{name: {name}}}]")).queues


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    text = with_queue(
        "queues:\n"
        "- &small {name: small, maxapplications: 1}\n"
        "- &large {name: large, maxapplications: 9, submitacl: ann}\n"
        "- {name: both, <<: [*small, *large]}"
    )
    both = load(text).queues["root.a.both"]
    assert (both.quota.max_applications, both.acl.users) == (1, {"ann"})


@pytest.mark.parametrize(
    ("lines", "line", "clue"),
    [
        ("submitacl: *", 7, "in quotes"),
        ("submitacl: *nobody", 7, "has no anchor"),
        ("parent: true\n\tsubmitacl: a", 8, "tabs"),
        ("submitacl: 'ann\nparent: true", 7, "quoted scalar"),
        ("submitacl: \x1b[31m", 7, "'\\x1b' is not allowed"),
        ("submitacl: !include acl.txt", 7, "tag"),
        ("submitacl: {{ .Values.acl }}", 7, "template"),
        ("queues: &loop [{name: b, queues: *loop}]", 7, "inside its own anchor"),
        ("<<: text", 7, "only mappings"),
    ],
)
def test_broken_yaml_is_refused_with_its_line_and_cause(lines, line, clue):
    error = only_error(with_queue(lines))
    assert error.line == line
    assert clue in str(error)


def test_a_second_document_is_not_ignored_in_silence():
    assert "only the first" in only_warning(f"{CLEAN}---\n{CLEAN}").message


def test_the_size_limit_counts_bytes_and_is_exact():
    padded = CLEAN + "#" * (MAX_BYTES - len(CLEAN))
    assert load(padded) == load(CLEAN)
    assert "16 MiB" in only_error(padded[:-1] + "é").message


def test_a_gzip_is_refused_once_it_unzips_past_the_limit():
    (error,) = check_file(gzip.compress(b" " * 2**20) * 4096).errors
    assert error.message == "the content is larger than 16 MiB after unzipping"


@pytest.mark.parametrize("shape", ["[*a{0}, *a{0}]", "{{<<: [*a{0}, *a{0}]}}"])
def test_aliases_that_would_expand_past_the_limit_are_refused_unexpanded(shape):
    text = "a0: &a0 {x: y}\n" + "".join(f"a{i + 1}: &a{i + 1} {shape.format(i)}\n" for i in range(99))
    assert "once its aliases are expanded" in only_error(text).message


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("[" * 10**6, id="flow"),
        pytest.param("- " * 10**6, id="block"),
        pytest.param('{"a":' * 10**5 + "1" + "}" * 10**5, id="json"),
        pytest.param(
            "a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(999)), id="aliases"
        ),
    ],
)
def test_absurd_nesting_is_refused(text):
    assert "nested deeper" in only_error(text).message


def nested(depth):
    tree = queue("q", limits=[{"users": ["ann"], "maxresources": {"vcore": 1}}])
    for _ in range(depth - 2):
        tree = queue("q", tree)
    return queue_file(tree)


def test_queues_may_be_64_deep_counting_root_and_no_deeper():
    assert len(load(nested(64)).queues) == 64
    assert only_error(nested(65)).message == "queues are nested deeper than 64 levels"


def test_a_flood_of_errors_is_cut_short_and_says_so():
    errors = read_queue_file("".join(f"{number}: x\n" for number in range(10_050))).errors
    assert (len(errors), errors[-1].message) == (10_001, "checking stopped after 10000 errors")
