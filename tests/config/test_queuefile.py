"""What a valid queue file means."""

import pytest

from moorage.scheduler.config.configmaps import checksum
from moorage.scheduler.config.filters import admits
from moorage.scheduler.config.manifests import check_file
from moorage.scheduler.config.queuefile import BUILT_IN, Report, read_queue_file
from moorage.scheduler.config.schema import Acl, Partition, Properties, QueueConfig, Quota, Rule
from tests.config.builders import load, only_warning, queue, queue_file, with_queue


@pytest.mark.parametrize("verdict", ["valid", "invalid"])
def test_every_verdict_agrees_with_yunikorns_checker(data, verdict):
    files = list((data / "queue-configs" / verdict).iterdir())
    assert files
    wrong = [
        file.name for file in files if bool(check_file(file.read_bytes()).errors) == (verdict == "valid")
    ]
    assert wrong == []


def test_the_checksum_is_the_one_yunikorn_reported(data):
    folder = data / "yunikorn-1.9" / "healthy"
    text = (folder / "queues.yaml").read_text()
    assert f'"Checksum": "{checksum(text)}"' in (folder / "statedump.json").read_text()
    assert checksum(f"{text}checksum: {checksum(text)}\n") == checksum(text)


def test_the_built_in_file_makes_a_queue_for_each_namespace():
    root = QueueConfig("root", is_parent=True, acl=Acl(everyone=True))
    assert read_queue_file(BUILT_IN) == Report(Partition({"root": root}, (Rule("tag", True, "namespace"),)))


@pytest.mark.parametrize(
    ("queues", "paths"),
    [
        ("[]", ["root"]),
        ("[{name: Root, queues: [{name: ETL}]}]", ["root", "root.etl"]),
        ("[{name: b, queues: [{name: c}]}, {name: a}]", ["root", "root.b", "root.b.c", "root.a"]),
        ("[{name: root}, {name: a}]", ["root", "root.root", "root.a"]),
    ],
)
def test_paths_are_in_lower_case_and_file_order_under_one_root(queues, paths):
    partition = load(f"partitions: [{{queues: {queues}}}]")
    assert list(partition.queues) == paths
    assert partition.queues["root"].is_parent
    assert partition.rules == (Rule("provided"),)


def test_a_queue_with_children_is_a_parent_whatever_it_says():
    queues = load(queue_file(queue("a", queue("b"), parent=False), queue("c", parent=True))).queues
    assert [path for path, config in queues.items() if not config.is_parent] == ["root.a.b"]


@pytest.mark.parametrize(
    ("written", "amounts"),
    [
        ("{vcore: 2, memory: 100}", {"vcore": 2000, "memory": 100}),
        ("{vcore: 0.5, memory: 1.5Gi}", {"vcore": 500, "memory": 3 * 2**29}),
        ("{vcore: 250 m, memory: ' 2  G '}", {"vcore": 250, "memory": 2 * 10**9}),
        ("{memory: 1e3, pods: 010}", {"memory": 1000, "pods": 10}),
        ("{vcore: 1, nvidia.com/gpu: 0}", {"vcore": 1000, "nvidia.com/gpu": 0}),
        ("{vcore: 0, memory: 0}", {}),
        ("{cpu: 4, nvidia.com/gpu: 0}", {"nvidia.com/gpu": 0}),
    ],
)
def test_quantities_are_kubernetes_quantities(written, amounts):
    assert load(with_queue(f"resources: {{max: {written}}}")).queues["root.a"].quota.max == amounts


@pytest.mark.parametrize(
    ("written", "count"),
    [("5", 5), ("5.9", 5), ("1_000", 1000), ("0x10", 16), ("010", 8), ("1e2", 100), ("", 0)],
)
def test_maxapplications_is_a_yaml_number(written, count):
    assert load(with_queue(f"maxapplications: {written}")).queues["root.a"].quota.max_applications == count


@pytest.mark.parametrize(
    ("written", "value"), [("TRUE", True), ("yes", True), ("'On'", True), ("n", False), ("~", False)]
)
def test_booleans_have_yamls_old_spellings_too(written, value):
    assert load(with_queue(f"parent: {written}")).queues["root.a"].is_parent is value


@pytest.mark.parametrize(
    ("text", "acl"),
    [
        ("", Acl()),
        (" ", Acl()),
        ("*", Acl(everyone=True)),
        (" *", Acl(everyone=True)),
        ("ann *", Acl(everyone=True)),
        (" dev,ops", Acl(groups=frozenset({"dev", "ops"}))),
        ("ann,bob, ", Acl(users=frozenset({"ann", "bob"}))),
        ("ann  dev\n", Acl(users=frozenset({"ann"}), groups=frozenset({"dev"}))),
    ],
)
def test_an_acl_is_users_then_groups(text, acl):
    assert load(queue_file(queue("a", submitacl=text))).queues["root.a"].acl == acl


@pytest.mark.parametrize("name", ["Ann.Lee@example.com", "system:serviceaccount:a:b", "idp#a/b", "1001"])
def test_no_acl_entry_is_dropped(name):
    queues = load(queue_file(queue("a", submitacl=name), queue("b", submitacl=f" {name}"))).queues
    assert queues["root.a"].acl.admits(name, [])
    assert queues["root.b"].acl.admits("other", [name])
    assert not queues["root.a"].acl.admits("other", [name])


def test_acls_only_widen_going_down():
    text = queue_file(queue("a", queue("b", submitacl="cy"), submitacl="bob", adminacl=" ops"))
    queues = load(text).queues
    assert queues["root.a.b"].acl == Acl(users=frozenset({"bob", "cy"}), groups=frozenset({"ops"}))
    assert queues["root"].acl == Acl()


def test_children_inherit_all_properties_but_fences_and_offsets():
    written = {
        "application.sort.policy": "fair",
        "application.sort.priority": "Disabled",
        "priority.policy": "FENCE",
        "priority.offset": "-7",
        "preemption.policy": "fence",
        "preemption.delay": "1m30s",
        "quota.preemption.delay": "1h",
    }
    queues = load(queue_file(queue("a", queue("b"), properties=written))).queues
    reset = {"priority.policy": "default", "priority.offset": "0", "preemption.policy": "default"}
    assert queues["root.a"].properties == Properties(written, "fair", False, True, -7, "fence", 90, 3600)
    assert queues["root.a.b"].properties == Properties(
        written | reset, "fair", False, False, 0, "default", 90, 3600
    )


def test_disabled_preemption_is_inherited():
    text = queue_file(queue("a", queue("b")), root={"properties": {"preemption.policy": "Disabled"}})
    assert load(text).queues["root.a.b"].properties.preemption_policy == "disabled"


def test_a_bad_property_gives_the_default_and_not_the_parents_value():
    policy = "application.sort.policy"
    text = queue_file(queue("a", properties={policy: "Fair"}), root={"properties": {policy: "fair"}})
    assert load(text).queues["root.a"].properties.sort_policy == "fifo"


def test_a_template_passes_down_through_parents_and_never_reaches_a_leaf():
    template = {
        "maxapplications": 2,
        "resources": {"max": {"vcore": 1}},
        "properties": {"priority.offset": 3},
    }
    text = queue_file(
        queue("passes", parent=True, childtemplate={}),
        queue("own", parent=True, childtemplate={"maxapplications": 9}),
        queue("leaf"),
        root={"childtemplate": template, "properties": {"application.sort.policy": "fair"}},
    )
    queues = load(text).queues
    inherited = queues["root.passes"].template
    assert inherited.quota == Quota({"vcore": 1000}, {}, 2)
    assert inherited.properties == Properties({"priority.offset": "3"}, priority_offset=3)
    assert queues["root.own"].template.quota == Quota(max_applications=9)
    assert (queues["root.leaf"].template, queues["root.leaf"].quota) == (None, Quota())


def test_limits_keep_their_order_and_work_on_a_queue_with_capitals():
    limits = [
        {"groups": ["ops", "dev"], "users": ["ann"], "maxresources": {"vcore": 2}},
        {"groups": ["*"], "users": ["*"], "maxapplications": 1},
    ]
    config = load(queue_file(queue("ETL", limits=limits))).queues["root.etl"]
    assert list(config.group_limits) == ["ops", "dev", "*"]
    assert config.user_limits == {"ann": Quota({"vcore": 2000}), "*": Quota(max_applications=1)}


def test_partition_limits_are_roots():
    limits = [{"users": ["ann"], "maxapplications": 1}]
    on_root = load(queue_file(root={"limits": limits}))
    assert load(queue_file(limits=limits)) == on_root
    assert load(queue_file(limits=limits, root={"limits": limits})) == on_root


def test_partition_policies_are_read():
    partition = load(
        queue_file(
            nodesortpolicy={"type": "binpacking", "resourceweights": {"nvidia.com/gpu": 2.5}},
            preemption={"enabled": False, "quotapreemptionenabled": True},
        )
    )
    assert (partition.node_policy, partition.node_weights) == ("binpacking", {"nvidia.com/gpu": 2.5})
    assert (partition.preemption, partition.quota_preemption) == (False, True)


def test_rules_and_the_queues_they_name_ignore_case():
    rule = {"name": "User", "create": True, "parent": {"name": "FIXED", "value": "Root.Teams"}}
    partition = load(queue_file(queue("Teams", parent=True), placementrules=[rule]))
    assert partition.rules == (Rule("user", True, parent=Rule("fixed", value="root.teams")),)


@pytest.mark.parametrize(
    ("written", "admitted"),
    [
        ({}, ["ann", "anna", "bob"]),
        ({"type": "deny"}, []),
        ({"users": ["ann"]}, ["ann"]),
        ({"users": ["nn+"]}, ["ann", "anna"]),
        ({"users": ["^ann$"], "groups": ["^op"]}, ["ann", "bob"]),
        ({"users": ["a.*", "bob"]}, ["bob"]),
        ({"groups": ["ops"]}, ["bob"]),
        ({"type": "Deny", "groups": ["ops"]}, ["ann", "anna"]),
    ],
)
def test_a_filter_matches_the_user_or_any_group(written, admitted):
    (rule,) = load(queue_file(placementrules=[{"name": "provided", "filter": written}])).rules
    people = {"ann": [], "anna": ["dev"], "bob": ["dev", "ops"]}
    assert [user for user, groups in people.items() if admits(rule.filter, user, groups)] == admitted


@pytest.mark.parametrize(
    ("lines", "line", "clue"),
    [
        ("resources:\n  max:\n    cpu: 4", 9, "rename it to vcore"),
        ("resources: {guaranteed: {Memory: 4}}", 7, "rename it to memory"),
        ("resources: {max: {memory: 512m}}", 7, "512m reads as 1"),
        ("resources:\n  max: {nvidia.com/gpu: 0}", 8, "limits nothing"),
        ("maxapplications: 010", 7, "reads as 8"),
        ("maxapplications: 0.5", 7, "reads as 0"),
        ("properties:\n  preemption.delay: 30", 8, "such as 90s"),
        ("properties: {preemption.delay: -1s}", 7, "above zero"),
        ("properties: {priority.offset: 2147483648}", 7, "to 2147483647"),
        ("properties: {priority.ofset: 1}", 7, "change it to priority.offset"),
        ("properties: {application.unschedasks.backoff: 5}", 7, "no effect"),
        ("submitacl: ann, bob", 7, "'bob' is read as groups"),
        ("submitacl: ann,*", 7, "admits everyone"),
        ("childtemplate: {maxapplications: 1}", 7, "parent: true"),
        ("parent: y\nchildtemplate: {resources: {max: {pods: 1}, guaranteed: {pods: 2}}}", 8, "pods 2 > 1"),
    ],
)
def test_a_queue_that_would_surprise_loads_with_a_warning(lines, line, clue):
    warning = only_warning(with_queue(lines))
    assert (warning.line, warning.queue) == (line, "root.a")
    assert clue in str(warning)


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        (queue_file(usergroupresolver={"type": "LDAP"}), "unknown group resolver"),
        (queue_file(nodesortpolicy={"resourceweights": {"cpu": 1}}), "rename it to vcore"),
        (queue_file(placementrules=[{"name": "tag", "value": "team"}]), "never matches"),
        (queue_file(placementrules=[{"name": "user", "filter": {"users": ["a.*", "b"]}}]), "taken as a name"),
        (
            queue_file(queue("a", queue("b")), placementrules=[{"name": "fixed", "value": "a"}]),
            "has children",
        ),
        (
            "partitions: [{name: gpu, queues: []}, {name: Default, queues: []}]",
            "'gpu' is checked but not used",
        ),
        ("partitions: [{queues: [{name: root}, {name: a}]}]", "root.root"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_partition_that_would_surprise_loads_with_a_warning(text, clue):
    assert clue in str(only_warning(text))
