"""Properties that hold for any input."""

import copy
import json

import yaml
from hypothesis import given
from hypothesis import strategies as st

from moorage.model.events import Outcome, Result, Synced
from moorage.model.quantity import INT64_MAX, format_amount
from moorage.scheduler.config.configmaps import CONFIGS, DEFAULTS
from moorage.scheduler.config.literals import parse_duration
from moorage.scheduler.config.manifests import check_file
from moorage.scheduler.config.namespaces import read_namespace
from moorage.scheduler.config.source import ConfigSource
from tests.config.builders import load, queue, queue_file
from tests.config.following import BROKEN, ONE, TWO, Following, configmap, saved, written_by

BOUNDS = {"max": {"vcore": 4}, "guaranteed": {"vcore": 1}}
LIMITS = [
    {"limit": "x", "users": ["ann"], "groups": ["dev"], "maxresources": {"vcore": 1}, "maxapplications": 1}
]
EVERYTHING = queue_file(
    queue(
        "a",
        queue("b", maxapplications=1, limits=LIMITS, properties={"preemption.delay": "1s"}, **BOUNDS),
        parent=True,
        submitacl="ann dev",
        maxapplications=2,
        childtemplate={"resources": BOUNDS, "properties": {"priority.offset": "1"}},
        **BOUNDS,
    ),
    limits=LIMITS,
    placementrules=[
        {
            "name": "user",
            "filter": {"type": "deny", "users": ["^a"]},
            "parent": {"name": "fixed", "value": "a"},
        }
    ],
    nodesortpolicy={"type": "fair", "resourceweights": {"vcore": 1}},
    preemption={"enabled": True},
)
MANIFEST = {
    "kind": "List",
    "items": [
        {
            "kind": "ConfigMap",
            "metadata": {"name": CONFIGS},
            "data": {"queues.yaml": EVERYTHING, "service.policyGroup": "queues", "kubernetes.qps": "5"},
            "binaryData": {"old.yaml.gz": "AAAA"},
        }
    ],
}

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(st.text(max_size=4), scalars, max_size=2)


def assert_is_a_sound_report(report):
    assert (report.partition is None) == bool(report.errors)
    for finding in (*report.errors, *report.warnings):
        assert finding.message
        assert finding.fix
        assert str(finding).isprintable()


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def test_the_files_that_get_damaged_start_out_valid():
    assert check_file(json.dumps(MANIFEST).encode()).partition == load(EVERYTHING)


@given(st.binary() | st.text("ab:-[]{},&*<|>!?'\"#% \n\t").map(str.encode))
def test_any_bytes_give_a_report(content):
    assert_is_a_sound_report(check_file(content))


@given(st.integers(0, len(EVERYTHING)), st.integers(0, 20), st.text(max_size=4))
def test_any_slip_of_the_keyboard_gives_a_report(start, length, typed):
    assert_is_a_sound_report(check_file((EVERYTHING[:start] + typed + EVERYTHING[start + length :]).encode()))


@given(st.sampled_from([yaml.safe_load(EVERYTHING), MANIFEST]), st.data())
def test_any_value_or_key_in_any_place_gives_a_report(original, data):
    tree = copy.deepcopy(original)
    places = list(slots(tree))
    for index in data.draw(st.sets(st.integers(0, len(places) - 1), min_size=1, max_size=4)):
        node, key = places[index]
        if isinstance(node, dict) and data.draw(st.booleans()):
            node[data.draw(st.text(max_size=4))] = node[key]
        else:
            node[key] = data.draw(values)
    assert_is_a_sound_report(check_file(yaml.safe_dump(tree).encode()))


@given(
    st.dictionaries(
        st.text("abyn01_:#/@-", min_size=1, max_size=5),
        st.dictionaries(st.sampled_from(["vcore", "memory", "pods"]), st.integers(1, INT64_MAX)),
        max_size=5,
    )
)
def test_quotas_survive_being_written_as_yaml_or_json(quotas):
    written = {
        name: {key: format_amount(key, n) for key, n in quota.items()} for name, quota in quotas.items()
    }
    text = queue_file(*(queue(name, max=quota) for name, quota in written.items()))
    partition = load(text)
    assert [(path[5:], config.quota.max) for path, config in partition.queues.items()][1:] == [
        *quotas.items()
    ]
    assert load(json.dumps(yaml.safe_load(text), indent="\t")) == partition


@given(st.integers(0, 10**5), st.integers(0, 99), st.integers(0, 10**5))
def test_a_duration_is_the_sum_of_its_terms(hours, minutes, milliseconds):
    total = (hours * 60 + minutes) * 60_000 + milliseconds
    assert parse_duration(f"{hours}h{minutes}m{milliseconds}ms") == total / 1000


@given(st.text() | values.map(json.dumps) | st.dictionaries(st.text(), st.text("019.-emGi")).map(json.dumps))
def test_any_namespace_quota_is_used_or_void_but_never_negative(text):
    config = read_namespace({"yunikorn.apache.org/namespace.quota": text})
    assert not (config.quota.max and config.problems)
    assert all(0 <= amount <= INT64_MAX for amount in config.quota.max.values())


contents = st.fixed_dictionaries(
    {},
    optional={
        "queues.yaml": st.sampled_from([ONE, TWO, BROKEN, ""]),
        "kubernetes.qps": st.sampled_from(["5", "6", "fast"]),
        "moorage.rankNodesByPreferences": st.just("false"),
    },
)


@given(contents, contents, st.booleans(), st.randoms())
def test_a_start_ends_the_same_in_any_order_of_events(defaults, configs, has_saved, random):
    maps = [configmap(defaults, DEFAULTS), configmap(configs), *[saved({"queues.yaml": TWO})] * has_saved]
    expected = Following(*maps)
    streams = [
        [*(event for event in map(expected.upserted, maps) if event.watch == watch), Synced(watch)]
        for watch in expected.source.watches
    ]
    source, commands = ConfigSource("ns"), []
    while streams := [stream for stream in streams if stream]:
        source.observe(random.choice(streams).pop(0), 0)
        commands += source.decide(0, 1)
    assert (source.config, source.problem) == (expected.source.config, expected.source.problem)
    assert commands == expected.notices + expected.writes


@given(st.lists(st.tuples(contents, st.sampled_from([DEFAULTS, CONFIGS])), max_size=5))
def test_after_any_edits_a_restart_finds_the_config_that_was_in_force(edits):
    run, maps = Following(), {}

    def show(obj):
        maps[obj.metadata.name] = obj
        run.take(run.upserted(obj))

    def finish_writes():
        for write in run.writes:
            run.take(Outcome(write, Result.SUCCEEDED, 200))
            show(written_by(write))

    finish_writes()
    for content, name in edits:
        show(configmap(content, name))
        finish_writes()
    restarted = Following(*maps.values())
    assert (restarted.source.config, restarted.source.problem) == (run.source.config, run.source.problem)
    assert restarted.writes == []
