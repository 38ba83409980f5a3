"""What a queue file is refused for."""

import pytest

from moorage.scheduler.config.names import name_problem, user_problem
from moorage.scheduler.config.queuefile import read_queue_file
from tests.config.builders import load, only_error, queue, queue_file, with_queue


def test_all_errors_come_at_once_in_line_order():
    text = with_queue(
        "maxapps: 3\n"
        "resources:\n"
        "  max: {vcore: 4, memory: 1GB}\n"
        "queues:\n"
        "- name: b.c\n"
        "- name: d\n"
        "  resources: {max: {vcore: 4500m}}"
    )
    errors = read_queue_file(text).errors
    assert [(error.line, error.queue) for error in errors] == [
        (7, "root.a"),
        (9, "root.a"),
        (11, "root.a.b.c"),
        (13, "root.a.d"),
    ]
    assert str(errors[3]) == (
        "line 13, queue root.a.d: max is above the max of root.a: vcore 4500m > 4 "
        "(fix: lower it, or raise the max of root.a)"
    )


@pytest.mark.parametrize(
    ("lines", "clue"),
    [
        ("submitACL: ann", "change it to submitacl"),
        ("name: b", "appears twice"),
        ("resources: {max: {vcore: 1, vcore: 2}}", "appears twice in max"),
        ("resources: {vcore: 1}", "use one of guaranteed, max"),
        ("resources: [1]", "must be a mapping"),
        ("queues: {name: b}", "must be a list"),
        ("queues: [b]", "must be a mapping"),
        ("submitacl: [ann]", "must be a single value"),
        ("submitacl: ' ann dev'", "more than two"),
        ("parent: 'true'", "without quotes"),
        ("parent: 1", "not a boolean"),
        ("maxapplications: '3'", "without quotes"),
        ("maxapplications: -1", "not a number from 0"),
        ("maxapplications: .inf", "not a number from 0"),
        ("resources: {max: {memory: 1K}}", "not a quantity"),
        ("resources: {max: {memory: 1 000}}", "not a quantity"),
        ("resources: {max: {memory: }}", "missing"),
        ("resources: {max: {memory: 8Ei}}", "too large"),
        ("childtemplate: {resources: {max: {memory: lots}}}", "not a quantity"),
        ("limits: [{maxapplications: 1}]", "no user and no group"),
        ("limits: [{users: ['a b'], maxapplications: 1}]", "user name 'a b'"),
        ("limits: [{groups: [a@b], maxapplications: 1}]", "group name 'a@b'"),
        ("limits: [{users: [a, a], maxapplications: 1}]", "two limits"),
        ("limits: [{groups: ['*'], maxapplications: 1}]", "named group before it"),
        ("limits: [{users: [a], maxapplications: 1, maxresources: {vcore: 0}}]", "no value above 0"),
        ("limits: [{users: [a], maxresources: {vcore: x}}]", "not a quantity"),
        ("limits: [{users: [a], maxapplications: 2}]\nmaxapplications: 1", "allows only 1"),
        ("limits: [{users: [a], maxresources: {pods: 2}}]\nresources: {max: {pods: 1}}", "pods 2 > 1"),
    ],
)
def test_one_mistake_in_a_queue_gives_one_error(lines, clue):
    error = only_error(with_queue(lines))
    assert (error.line, error.queue) == (7, "root.a")
    assert clue in str(error)


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("# nothing\n", "is empty"),
        ("partitions: []", "no partitions"),
        ("- partitions", "must be a mapping"),
        ("partitions: [{name: default}]", "has no queues"),
        ("partitions: [{name: gpu, queues: []}]", "rename 'gpu' to default"),
        ("partitions: [{queues: []}, {name: DEFAULT, queues: []}]", "already a partition"),
        ("partitions: [{queues: []}, {name: gpu, queues: [{name: a.b}]}]", "contains '.'"),
        ("partitions: [{queues: [{name: '@recovery@'}]}]", "kept for running pods"),
        ("partitions: [{queues: [{name: null}]}]", "name is empty"),
        ("partitions: [{queues: [], nodesortpolicy: {resourceweights: {vcore: -1}}}]", "not a number from 0"),
        ("partitions: [{queues: [{name: Root, resources: {guaranteed: {pods: 1}}}]}]", "root cannot have"),
    ],
)
def test_one_mistake_in_a_partition_gives_one_error(text, clue):
    assert clue in str(only_error(text))


def test_partition_and_root_limits_must_agree():
    one, two = ([{"users": ["ann"], "maxapplications": count}] for count in (1, 2))
    assert "they differ" in only_error(queue_file(limits=one, root={"limits": two})).message


def test_a_max_is_bound_by_every_ancestor_that_names_the_resource():
    def tree(pods):
        leaf = queue("c", max={"pods": pods, "memory": "1Ti"})
        return queue_file(queue("a", queue("b", leaf, max={"vcore": 1}), max={"pods": 4}))

    assert load(tree(4)).queues["root.a.b.c"].quota.max == {"pods": 4, "memory": 2**40}
    assert only_error(tree(5)).message == "max is above the max of root.a: pods 5 > 4"


@pytest.mark.parametrize(
    ("bound", "whose"), [("guaranteed", "its own guarantee"), ("max", "the max of root.a")]
)
def test_guarantees_add_up_through_queues_that_have_none(bound, whose):
    def tree(pods):
        children = queue("b", queue("c", guaranteed={"pods": 2})), queue("d", guaranteed={"pods": 3})
        return queue_file(queue("a", *children, **{bound: {"pods": pods}}))

    assert len(load(tree(5)).queues) == 5
    assert only_error(tree(4)).message.endswith(f"more than {whose}: pods 5 > 4")


def limit(user, applications=0, **resources):
    return {"users": [user], "maxapplications": applications, "maxresources": resources}


@pytest.mark.parametrize(
    ("top", "middle", "bottom", "problem"),
    [
        ([limit("ann", pods=2)], [], limit("ann", pods=3), "limit of root for user 'ann': pods 3 > 2"),
        ([limit("*", pods=2)], [], limit("ann", pods=3), "limit of root for user '*': pods 3 > 2"),
        ([limit("ann", pods=2)], [limit("ann", vcore=1)], limit("ann", pods=3), "pods 3 > 2"),
        ([limit("ann", 2)], [], limit("ann", pods=1), "maxapplications is not set"),
        ([limit("ann", pods=3)], [limit("*", pods=1)], limit("ann", pods=3), ""),
        ([limit("bob", pods=1)], [], limit("ann", pods=3), ""),
    ],
)
def test_a_limit_fits_the_ancestors_limit_for_its_name_or_else_the_wildcard(top, middle, bottom, problem):
    text = queue_file(queue("a", queue("b", limits=[bottom]), limits=middle), root={"limits": top})
    errors = read_queue_file(text).errors
    assert [problem in error.message for error in errors] == ([True] if problem else [])


def fixed(value, **fields):
    return {"name": "fixed", "value": value, **fields}


def with_rule(rule):
    queues = queue("leaf"), queue("marked", parent=True), queue("unmarked", queue("child"))
    return queue_file(*queues, placementrules=[rule])


@pytest.mark.parametrize(
    ("rule", "clue"),
    [
        ({"name": "provide"}, "change it to provided"),
        ({"create": True}, "has no name"),
        ({"name": "recovery"}, "built in"),
        ({"name": "tag"}, "has no value"),
        ({"name": "user", "parent": {"name": "fixed"}}, "has no value"),
        ({"name": "user", "filter": {"type": "block"}}, "allow or deny"),
        ({"name": "user", "filter": {"users": ["*"]}}, "not a regular expression"),
        ({"name": "user", "filter": {"users": ["(?=a)"]}}, "not a regular expression"),
        ({"name": "user", "filter": {"groups": ["a,b"]}}, "one name an entry"),
        (fixed("a b", create=True), "contains ' '"),
        (fixed("absent"), "root.absent does not exist"),
        (fixed("leaf.below", create=True), "below the leaf root.leaf"),
        (fixed("root.marked"), "only in leaves"),
        (fixed("root.leaf", parent={"name": "user"}), "cannot have a parent rule"),
        (fixed("@recovery@", create=True), "kept for running pods"),
        (fixed(".".join("q" * 64), create=True), "deeper than 64"),
        ({"name": "user", "create": True, "parent": fixed("leaf")}, "not marked as a parent"),
        ({"name": "user", "create": True, "parent": fixed("unmarked")}, "not marked as a parent"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(rule, clue, capfd):
    assert clue in str(only_error(with_rule(rule)))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "rule",
    [
        fixed("leaf"),
        fixed("child", parent=fixed("root.unmarked")),
        fixed("marked.new.deeper", create=True),
        fixed("rooted", create=True, parent=fixed("marked")),
        fixed("anything", parent={"name": "user"}),
        {"name": "user", "parent": fixed("root")},
    ],
)
def test_a_fixed_chain_that_can_work_is_accepted(rule):
    report = read_queue_file(with_rule(rule))
    assert (report.errors, report.warnings) == ((), ())


@pytest.mark.parametrize("name", ["a", "A-b_c", "system:a#b/c@d", "x" * 64])
def test_a_legal_queue_name_has_no_problem(name):
    assert name_problem(name) is None


@pytest.mark.parametrize("name", ["", "a.b", "a b", "a\n", "é", "\N{KELVIN SIGN}", "x" * 65])
def test_configured_and_generated_names_are_refused_alike(name):
    assert only_error(queue_file(queue(name))).message == name_problem(name)


def test_user_names_follow_yunikorns_pattern():
    good = ["ann", "Ann.Lee@example.com", "system:serviceaccount:a:b", "host$"]
    assert [user for user in [*good, "", "1st", "a b", "a$b", "ann\n"] if not user_problem(user)] == good
