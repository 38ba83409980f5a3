"""The CRD lets any JSON into templates and exposures, and any text into settings."""

import copy
import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.spark.blueprint import SpecError
from moorage.spark.driver import driver_name, dynamic_allocation, main_container, pod_sets
from tests.spark_driver.apps import K8S, SPOT, Y, a_placement, an_app, built
from tests.spark_real.test_submit import PYTHON_WITH_TEMPLATES, RICH_JVM

WORDS = st.sampled_from(
    [
        "",
        " ",
        "0",
        "-1",
        "3",
        "1e400",
        "9" * 30,
        "٣",
        "²",
        "true",
        "a",
        "a.b",
        "a:b",
        "${a}",
        "[]",
        "[{}]",
        "4g",
    ]
)
TEXT = WORDS | st.text(max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "key"]) | TEXT, inner, max_size=2)
    ),
    max_leaves=4,
)
TEMPLATE = copy.deepcopy(PYTHON_WITH_TEMPLATES["driverSpec"]["podTemplateSpec"])
TEMPLATE["metadata"] |= {"namespace": "other", "finalizers": ["example.com/keep"]}
TEMPLATE["spec"] |= {
    "affinity": {"nodeAffinity": {}},
    "hostAliases": [{"ip": "127.0.0.1"}],
    "overhead": {"cpu": "1"},
    "resources": {"requests": {"cpu": "8"}},
    "runtimeClassName": "safe",
    "tolerations": [SPOT],
    "topologySpreadConstraints": [{"maxSkew": 1}],
}
TEMPLATE["spec"]["initContainers"][0] |= {
    "restartPolicy": "Always",
    "securityContext": {"capabilities": {"add": []}},
}
ROUTE = {
    "serviceMetadata": {"name": "ui", "labels": {"a": "b"}},
    "serviceSpec": {"ports": [{"port": 80}], "selector": {}},
    "httpRouteMetadata": {"name": "ui", "annotations": {"a": "b"}},
    "httpRouteSpec": {"parentRefs": [{"name": "edge"}], "rules": []},
}
OURS = {f"{K8S}{role}.scheduler.name": "yunikorn" for role in ("driver", "executor")}
KEYS = [
    *RICH_JVM["sparkConf"],
    *PYTHON_WITH_TEMPLATES["sparkConf"],
    *(f"spark.dynamicAllocation.{key}" for key in ("enabled", "minExecutors", "maxExecutors")),
    *(f"spark.executor.{key}" for key in ("instances", "memory", "memoryOverheadFactor", "resource.")),
    *(f"{K8S}driver.{key}" for key in ("volumes.", "volumes.nfs", "label.", "secrets.", "pod.name")),
    f"{K8S}driver.annotation.{Y}task-groups",
    "spark.app.id",
    "spark.master",
]


def paths(value, start=()):
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path for key, part in parts for path in ((*start, key), *paths(part, (*start, key)))]


def damaged(whole, depth=1):
    """The same JSON, with any other at one place that is at least `depth` deep."""

    def replace(path, value):
        result = holder = copy.deepcopy(whole)
        for key in path[:-1]:
            holder = holder[key]
        holder[path[-1]] = value
        return result

    return st.builds(replace, st.sampled_from([path for path in paths(whole) if len(path) >= depth]), JSON)


def outcome(build):
    try:
        return build()
    except SpecError as error:
        return str(error)


def check(app):
    before = msgspec.json.encode(app)
    placement = a_placement(driver="a", executor="b")

    made, sets = outcome(lambda: built(app, placement)), outcome(lambda: pod_sets(app))

    assert made == outcome(lambda: built(app, placement))
    assert isinstance(dynamic_allocation(app), bool)
    assert isinstance(main_container(app), str)
    if isinstance(made, str):
        assert sets == made
    else:
        assert made.head.name == driver_name(app, 0)
        assert json.dumps([each.body for each in (made.head, *made.after)], allow_nan=False)
    assert msgspec.json.encode(app) == before


def test_the_undamaged_parts_build():
    app = an_app(
        RICH_JVM["sparkConf"] | OURS, driver=TEMPLATE, executor=TEMPLATE, driverHttpRouteList=[ROUTE]
    )

    assert Y + "task-groups" in built(app).head.body["metadata"]["annotations"]


@settings(max_examples=400)
@given(st.sampled_from(["driver", "executor"]), damaged(TEMPLATE))
def test_any_template_is_built_or_refused(role, template):
    check(an_app(OURS | {f"{K8S}{role}.podTemplateContainerName": "main"}, **{role: template}))


@given(damaged(ROUTE, depth=2))
def test_any_route_is_built_or_refused(route):
    check(an_app(driverHttpRouteList=[route]))


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(KEYS) | TEXT, TEXT, max_size=2), TEXT)
def test_any_setting_is_built_or_refused(conf, time):
    check(an_app(RICH_JVM["sparkConf"] | OURS | conf, status={"currentState": {"lastTransitionTime": time}}))
