import pytest

from moorage.model.kueue import PodSetUpdate
from tests.spark_driver.apps import K8S, SPOT, a_placement, an_app, built, executor_template, properties

PLACED = {"containers": [], "nodeSelector": {"pool": "a"}, "tolerations": [SPOT]}
TEMPLATE_FILE = K8S + "executor.podTemplateFile"


def test_executors_get_a_template_for_their_flavor():
    made = built(an_app(), a_placement(driver="b", executor="a"))

    spec = made.head.body["spec"]
    assert (spec["nodeSelector"], spec["tolerations"]) == ({"pool": "b"}, [SPOT])
    assert executor_template(made) == {"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": PLACED}
    assert properties(made)[TEMPLATE_FILE] == "/opt/spark/pod-template/pod-spec-template.yml"


def test_a_flavor_that_adds_nothing_changes_nothing():
    placement = {role: PodSetUpdate(role) for role in ("driver", "executor")}

    assert built(an_app(), placement) == built(an_app())


def test_no_setting_can_undo_a_flavors_selector():
    conf = {f"{K8S}{role}node.selector.pool": "mine" for role in ("", "driver.", "executor.")}
    template = {"spec": {"nodeSelector": {"pool": "mine"}}}
    app = an_app(conf | {K8S + "node.selector.zone": "z"}, driver=template, executor=template)

    made = built(app, a_placement(driver="b", executor="a"))

    assert made.head.body["spec"]["nodeSelector"] == {"pool": "b", "zone": "z"}
    assert executor_template(made)["spec"] == PLACED
    selectors = {key for key in properties(made) if "node.selector" in key}
    assert selectors == {K8S + "node.selector.zone", K8S + "driver.node.selector.pool"}


def test_a_checks_labels_lose_to_sparks():
    update = PodSetUpdate("driver", labels={"spark-role": "other", "check": "ok"}, annotations={"a": "b"})

    metadata = built(an_app(), {"driver": update}).head.body["metadata"]

    assert (metadata["labels"]["spark-role"], metadata["labels"]["check"]) == ("driver", "ok")
    assert metadata["annotations"] == {"a": "b"}


def test_executors_without_a_pod_set_follow_the_driver():
    made = built(an_app({K8S + "node.selector.zone": "z"}), a_placement(driver="a"))

    assert executor_template(made)["spec"] == PLACED


@pytest.mark.parametrize(
    "conf",
    [
        {K8S + "executor.node.selector.pool": "big"},
        {"spark.executor.resource.gpu.amount": "1", "spark.executor.resource.gpu.vendor": "nvidia.com"},
        {"spark.master": "spark://prod:7077"},
    ],
)
def test_executors_that_need_other_nodes_or_none_do_not_follow_it(conf):
    settings = properties(built(an_app(conf), a_placement(driver="a")))

    assert TEMPLATE_FILE not in settings
    assert conf.items() <= settings.items()


def test_growth_past_the_reservation_is_told_only_to_a_queued_application():
    app = an_app({"spark.plugins": "org.apache.spark.scheduler.cluster.k8s.ExecutorResizePlugin"})

    (warning,) = built(app, a_placement(driver="a", executor="a")).warnings

    assert "beyond the quota" in warning
    assert built(app).warnings == ()
