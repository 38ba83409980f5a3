"""The annotations are read as YuniKorn reads them, and no text in them can upset the scheduler."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.lab.manifests import task_group
from moorage.scheduler.gangs.spec import MAX_MEMBERS, PARAMETERS, TASK_GROUP_NAME, TASK_GROUPS, read_spec
from tests.scheduler.cluster import Cluster, queue

GROUP = {"name": "w", "minMember": 2, "minResource": {"cpu": "1"}}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
EQUALS = {"matchExpressions": [{"key": "zone", "operator": "Equals"}]}


def text(**fields):
    return json.dumps([GROUP | fields])


def two_members_on_one_core(task_groups, parameters=""):
    cluster = Cluster(queue("a"), nodes=[1])
    cluster.app(
        "job", 2, annotations={TASK_GROUPS: task_groups, TASK_GROUP_NAME: "w", PARAMETERS: parameters}
    )
    return cluster.run(2)


def preferring(weight):
    term = {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}
    return {"nodeAffinity": {PREFERRED: [{"weight": weight, "preference": term}]}}


@pytest.mark.parametrize(
    "written",
    [
        pytest.param('[{"Name": "w", "MINMEMBER": 2, "minresource": {"cpu": "1"}}]', id="key case"),
        pytest.param(json.dumps([GROUP], indent=2).replace("\n", "\r\n") + "\n", id="a YAML block"),
        pytest.param(text(minResource={"cpu": 1}), id="an integer"),
        pytest.param(text(minResource={"cpu": 1.0}), id="a float"),
        pytest.param(text(minResource={"cpu": "1000m", "memory": 0, "pods": 7}), id="zero, and pods"),
        pytest.param(text(minResource={"cpu": " 1 "}), id="spaces, which Go trims"),
        pytest.param(text(minResource={"cpu": "1", "memory": None}), id="a null quantity"),
        pytest.param(text(labels=None, nodeSelector=None, tolerations=None, affinity=None), id="nulls"),
        pytest.param(
            text(affinity={"nodeAffinity": {REQUIRED: None}, "podAffinity": None}), id="inner nulls"
        ),
        pytest.param(
            text(labels={}, tolerations=[], affinity={}, topologySpreadConstraints=[]), id="empties"
        ),
    ],
)
def test_other_spellings_declare_the_same_gang(written):
    spec = read_spec(written, "")

    assert spec.problems == ()
    assert [(each.name, each.min_member, each.resources) for each in spec.groups] == [
        ("w", 2, (("pods", 1), ("vcore", 1000)))
    ]
    assert spec.layout == read_spec(text(), "").layout


def test_keys_ignore_case_inside_tolerations_and_affinity_too():
    def spec(key):
        term = {key("matchExpressions"): [{key("key"): "Zone", key("operator"): "Exists"}]}
        affinity = {key("nodeAffinity"): {key(REQUIRED): {key("nodeSelectorTerms"): [term]}}}
        tolerations = [{key("key"): "GPU", key("operator"): "Exists"}]
        written = text(affinity=affinity, tolerations=tolerations, nodeSelector={"Key": "x"})
        return read_spec(written, "").groups[0].spec

    assert spec(str.upper) == spec(str)


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ('[{"name": "w",}]', "line 1 column"),
        (text(minResource={"Memory": "1Gi"}), "no pod can request 'Memory'"),
        (json.dumps([task_group(f"g{n}", 1) for n in range(101)]), "at most 100 task groups"),
        (text(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [EQUALS]}}}), "'Equals'"),
        (str([GROUP]), "double quotes"),
        (json.dumps(GROUP), "a JSON list of objects"),
        ("[null]", "a JSON list of objects"),
        ("[" * 100_000, "recursion"),
        (json.dumps([GROUP, GROUP]), "two groups are named 'w'"),
        (json.dumps([GROUP, GROUP | {"name": ""}]), "group 2: it has no name"),
        (text(name="\ud800"), "surrogate"),
        (text(minMember=0), "minMember must be above zero"),
        (text(minMember=-1), "minMember must be above zero"),
        (text(minMember="2"), "minMember"),
        (text(minMember=True), "minMember"),
        (text(minMember=MAX_MEMBERS + 1), "at most 5000 members"),
        (json.dumps([GROUP | {"name": "v", "minMember": MAX_MEMBERS - 1}, GROUP]), "at most 5000 members"),
        (text(minResource=None), "no minResource"),
        (text(minResource={"memory": "2GB"}), "memory: '2GB' is not a quantity"),
        (text(minResource={"cpu": -1}), "cpu: '-1' is negative"),
        (text(minResource={"cpu": float("nan")}), "float"),
        (text(minResource={"memory": "9Ei"}), "too large"),
        (text(minResource={"memory": "5Ei"}), "total request is too large"),
        (text(nodeSelector={"gpu": True}), "nodeSelector"),
        (text(tolerations={"key": "gpu"}), "tolerations"),
    ],
    ids=lambda value: value[-32:].encode("ascii", "replace").decode(),
)
def test_invalid_task_groups_give_a_warning_and_ordinary_scheduling(written, why):
    cluster = two_members_on_one_core(written)

    assert cluster.running() == {"job": 1}
    warnings = [each for each in cluster.commands if getattr(each, "reason", "") == "GangScheduling"]
    assert [each.warning for each in warnings] == [True, True]
    assert warnings[0].message.startswith(f"{TASK_GROUPS} is invalid, so the pods are placed one by one")
    assert why in warnings[0].message


@pytest.mark.parametrize("weight", [2**63, -(10**30)])
def test_a_weight_that_no_api_server_has_checked_is_invalid_if_it_overflows(weight):
    cluster = two_members_on_one_core(text(minMember=3, affinity=preferring(weight)))

    assert cluster.running() == {"job": 1}
    assert "weight" in cluster.notices("GangScheduling")[0]


@pytest.mark.parametrize("written", ["", " \n", "[]", "null"])
def test_no_groups_mean_no_gang_and_no_warning(written):
    cluster = two_members_on_one_core(written)

    assert (cluster.running(), cluster.notices("GangScheduling")) == ({"job": 1}, [])


def test_a_field_that_means_nothing_is_named_and_the_gang_stands():
    cluster = two_members_on_one_core(text(nodeSelectors={"a": "b"}), "gangSchedulingStyle=hard")

    assert cluster.running() == {}
    fields, style = cluster.notices("GangScheduling")[:2]
    assert "nodeSelectors" in fields
    assert "'gangSchedulingStyle=hard'" in style


def test_a_gang_of_the_greatest_size_starts_and_survives_a_restart():
    cluster = Cluster(queue("a"), nodes=[1000] * 5)
    cluster.driver("etl", MAX_MEMBERS - 1)

    assert len(cluster.run().holds()) == len(cluster.restart().holds()) == MAX_MEMBERS - 1


@pytest.mark.parametrize(
    ("parameters", "hard", "seconds", "problems"),
    [
        ("", False, 900, 0),
        ("placeholderTimeoutInSeconds=30 gangSchedulingStyle=Hard", True, 30, 0),
        ("  gangSchedulingStyle=Soft \n placeholderTimeoutInSeconds=+030\n", False, 30, 0),
        ("placeholderTimeoutInSeconds=0", False, 900, 0),
        ("placeholderTimeoutInSeconds=-5", False, 900, 1),
        ("placeholderTimeoutInSeconds=30s gangSchedulingStyle=Hard", True, 900, 1),
        ("placeholderTimeoutInSeconds=30,gangSchedulingStyle=Hard", False, 900, 1),
        ("gangSchedulingStyle=HARD", False, 900, 1),
        ("x " * 1000, False, 900, 10),
    ],
    ids=lambda value: str(value)[:40],
)
def test_parameters_fall_back_to_soft_and_fifteen_minutes(parameters, hard, seconds, problems):
    spec = read_spec(text(), parameters)

    assert (spec.hard, spec.timeout_seconds, len(spec.problems)) == (hard, seconds, problems)


WORDS = st.sampled_from(
    f"cpu pods vcore 1 -1 1e99 key operator values Exists Gt nodeAffinity podAffinity {REQUIRED} {PREFERRED} "
    "weight preference nodeSelectorTerms matchExpressions matchFields whenUnsatisfiable labelSelector".split()
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=5,
)
FIELDS = st.sampled_from(
    [*GROUP, "labels", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints"]
)
DAMAGED = st.dictionaries(FIELDS, VALUES, min_size=1, max_size=2).map(
    lambda fields: text(**{"minMember": 3} | fields)
)


@settings(max_examples=80)
@given(DAMAGED | st.text(), st.text())
def test_no_text_raises_and_whatever_is_accepted_can_be_scheduled(task_groups, parameters):
    spec = read_spec(task_groups, parameters)

    assert spec.timeout_seconds > 0
    assert spec.groups or spec.problems or task_groups.strip() in ("", "[]", "null")
    if spec.groups and spec.groups[0].min_member > 1:
        assert two_members_on_one_core(task_groups, parameters).placed() == {}


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"topologySpreadConstraints": [{"topologyKey": "zone"}]}, "maxSkew"),
        ({"topologySpreadConstraints": [{"maxSkew": 1}]}, "topologyKey"),
        (
            {
                "affinity": {
                    "podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 101}]}
                }
            },
            "weight",
        ),
        (
            {
                "topologySpreadConstraints": [
                    {
                        "maxSkew": 1,
                        "topologyKey": "a",
                        "labelSelector": {"matchExpressions": [{"operator": "Gt"}]},
                    }
                ]
            },
            "'Gt' is none of",
        ),
    ],
)
def test_a_term_that_the_api_server_would_refuse_makes_the_gang_invalid(fields, says):
    spec = read_spec(text(**fields), "")

    assert (spec.groups, says in spec.problems[0]) == ((), True)
