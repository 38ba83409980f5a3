import pytest

from moorage.lab import spark_manifests
from moorage.lab.sim.network import Fate
from tests.spark.scene import LOST, ON_SPOT, Scene, placement, refused

KINDS = ("StatefulSet", "Service", "NetworkPolicy", "PodDisruptionBudget", "HorizontalPodAutoscaler")


def template(scene, role):
    return scene.get("StatefulSet", f"pi-{role}")["spec"]["template"]


def daemon(scene, role):
    return next(each for each in template(scene, role)["spec"]["containers"] if each["name"] == role)


def env(scene, role):
    return {each["name"]: each["value"] for each in daemon(scene, role)["env"]}


def with_container(role, **fields):
    return {
        f"{role}Spec": {"statefulSetSpec": {"template": {"spec": {"containers": [{"name": role, **fields}]}}}}
    }


@pytest.mark.parametrize(
    ("workers", "extras"),
    [((3, 1, 5), ["pi-worker-pdb", "pi-worker-hpa"]), ((2, 2, 2), ["pi-worker-pdb"]), ((0, 0, 0), [])],
)
def test_a_cluster_owns_its_objects_and_is_healthy_once_they_exist(workers, extras):
    scene = Scene().cluster(workers=workers)
    objects = [each for kind in KINDS for each in scene.all(kind)]

    names = ["pi-master", "pi-worker", "pi-master-svc", "pi-worker-svc", "pi-worker", *extras]
    assert [each["metadata"]["name"] for each in objects] == names
    assert {each["metadata"]["ownerReferences"][0]["kind"] for each in objects} == {"SparkCluster"}
    assert [each["spec"]["replicas"] for each in objects[:2]] == [1, workers[0]]
    assert scene.history() == ["Submitted", "RunningHealthy"]


def test_fault_40_no_selector_of_one_cluster_matches_a_pod_of_another():
    scene = Scene().cluster(workers=(1, 1, 2))
    scene.add(spark_manifests.cluster("other"))
    scene.run()

    for obj in (each for kind in KINDS[:4] for each in scene.all(kind)):
        selector = obj["spec"].get("selector") or obj["spec"]["podSelector"]
        matched = [
            each["metadata"]["name"].partition("-")[0]
            for each in scene.all("StatefulSet")
            if selector.get("matchLabels", selector).items()
            <= each["spec"]["template"]["metadata"]["labels"].items()
        ]
        assert matched == [obj["metadata"]["name"].partition("-")[0]]


def test_settings_reach_the_daemons_as_text():
    conf = {"spark.a": 'say "hi" \\ `id`', "spark.b": "$(MINE) $(OTHER) $$ $x", "spark.c d": ""}
    scene = Scene().cluster(conf, **with_container("master", env=[{"name": "MINE", "value": "1"}]))

    assert env(scene, "master")["SPARK_MASTER_OPTS"].startswith(
        '-Dspark.a="say \\"hi\\" \\\\ `id`" -Dspark.b="$(MINE) $$(OTHER) $$$ $x" -Dspark.c\\ d="" '
    )
    assert '-Dspark.shuffle.service.enabled="true"' in env(scene, "worker")["SPARK_WORKER_OPTS"]
    assert daemon(scene, "worker")["image"] == "apache/spark:4.3.0"
    assert "start-worker.sh spark://pi-master-svc:7077 && " in daemon(scene, "worker")["args"][1]


def test_what_the_operator_overrides_is_reported_and_stays_in_the_namespace():
    worker = {"statefulSetSpec": {"replicas": 9}, "serviceMetadata": {"namespace": "kube-system"}}
    scene = Scene().cluster({"spark.kubernetes.namespace": "kube-system"}, workerSpec=worker)

    assert {each.target.namespace for each in scene.commands} == {"default"}
    (warning,) = scene.notices("SpecIgnored")
    assert all(each in warning for each in ("replicas", "spark.kubernetes.namespace", "not namespace"))


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({"workers": (1, 1, 2), "queue": "main"}, "cannot be queued"),
        ({"workers": (-1, 0, 0)}, "negative"),
        (with_container("master", resources={"requests": {"cpu": "lots"}}), "'lots' is not a quantity"),
        (
            with_container("worker", env=[{"name": "SPARK_WORKER_MEMORY", "value": "big"}]) | {"queue": "a"},
            "'big'",
        ),
        (
            {"masterSpec": {"statefulSetSpec": {"template": {"spec": {"containers": ["x"]}}}}},
            "unexpected shape",
        ),
    ],
)
def test_a_spec_that_cannot_be_built_fails_and_says_why(spec, says):
    scene = Scene().cluster(**spec)

    assert scene.history() == ["Submitted", "SchedulingFailure", "Failed"]
    assert says in scene.message


def test_a_half_made_cluster_keeps_no_pods_and_no_quota():
    scene = Scene().fail("Create", "PodDisruptionBudget", refused(422)).cluster(queue="main").admit()

    assert (scene.state, scene.all("StatefulSet"), scene.all("Workload")) == ("Failed", [], [])


def test_a_queued_clusters_pods_request_what_its_workload_reserves():
    sizes = {"SPARK_WORKER_CORES": "4", "SPARK_WORKER_MEMORY": "8g", "SPARK_DAEMON_MEMORY": "5g"}
    worker = with_container("worker", env=[{"name": key, "value": value} for key, value in sizes.items()])
    master = with_container("master", resources={"limits": {"cpu": "2"}})
    scene = Scene().cluster(workers=3, queue="main", **worker, **master).admit()

    reserved = {
        each["name"]: (each["count"], each["template"]["spec"]["containers"][0]["resources"]["requests"])
        for each in scene.workload["spec"]["podSets"]
    }
    assert reserved == {
        "master": (1, {"cpu": "2", "memory": "1408Mi"}),
        "worker": (3, {"cpu": "4", "memory": "13824Mi"}),
    }
    for role, (_, requests) in reserved.items():
        assert (daemon(scene, role)["resources"]["requests"], placement(template(scene, role))) == (
            requests,
            ON_SPOT,
        )


@pytest.mark.parametrize("suspendable", [True, False])
def test_an_evicted_cluster_keeps_its_quota_until_its_pods_are_gone_and_then_starts_anew(suspendable):
    scene = Scene(suspendable).cluster(queue="main").admit()
    for role in ("master", "worker"):
        scene.child(scene.get("StatefulSet", f"pi-{role}"), role)
    assert scene.condition("PodsReady") == ("True", "Started")

    scene.set_conditions(Evicted="Preempted")
    assert (scene.all("StatefulSet"), scene.all("PodDisruptionBudget"), scene.condition("Admitted")[0]) == (
        [],
        [],
        "True",
    )

    assert scene.drain().condition("Admitted") is None
    assert (scene.admit().state, len(scene.all("StatefulSet")), scene.attempt[0]) == ("RunningHealthy", 2, 1)


def test_suspending_and_resuming_applies_an_edit():
    scene = Scene().cluster().edit(spec={"sparkConf": {"spark.x": "new"}})
    assert len(scene.notices("SpecChanged")) == 1

    scene.edit(spec={"suspend": True}).edit(spec={"suspend": False})
    assert "spark.x" in env(scene, "master")["SPARK_MASTER_OPTS"]


@pytest.mark.parametrize("role", ["master", "worker"])
def test_a_deleted_stateful_set_comes_back_with_the_flavor_as_it_was_admitted(role):
    scene = Scene().cluster(queue="main").admit()
    scene.edit(scene.store.get("ResourceFlavor", "", "spot"), spec={"nodeLabels": {"pool": "new"}})
    scene.delete(scene.get("StatefulSet", f"pi-{role}"))

    assert (placement(template(scene, role)), scene.attempt[0]) == (ON_SPOT, 0)


def test_deleting_a_stateful_set_is_no_way_to_grow_past_the_quota():
    scene = Scene().cluster(queue="main").admit()
    scene.edit(spec={"clusterTolerations": {"instanceConfig": {"initWorkers": 9}}})
    scene.delete(scene.get("StatefulSet", "pi-worker"))

    assert (scene.all("StatefulSet"), scene.workload["spec"]["podSets"][1]["count"]) == ([], 9)


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("template", "says"),
    [({"metadata": {"annotations": [{"a": "b"}]}}, "annotations"), ({"spec": nested(70)}, "nested")],
)
def test_a_malformed_template_of_a_queued_cluster_fails_only_that_cluster(template, says):
    scene = Scene().cluster(queue="main", workerSpec={"statefulSetSpec": {"template": template}})

    assert (scene.state, says in scene.message) == ("Failed", True)


def test_a_driver_that_bears_the_clusters_label_is_not_the_clusters_to_stop():
    scene = Scene().cluster()
    scene.add(
        spark_manifests.application(
            "client", {"spark.kubernetes.driver.label.spark.operator/spark-cluster-name": "pi"}
        )
    )
    scene.run().edit(spec={"suspend": True}).edit(spec={"suspend": False})

    assert (scene.names("Pod"), scene.state) == (["client-0-driver"], "RunningHealthy")


def test_pods_with_an_application_id_count_as_ready():
    scene = Scene().cluster(queue="main").admit()
    for role in ("master", "worker"):
        pod = scene.child(scene.get("StatefulSet", f"pi-{role}"), role, ready=False)
        scene.edit(pod, metadata={"labels": {"spark-app-selector": "x"}}).report(pod)

    assert scene.condition("PodsReady") == ("True", "Started")


def test_a_variable_from_elsewhere_is_kept_and_is_not_taken_for_a_size():
    source = {"valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}}
    scene = Scene().cluster(**with_container("master", env=[{"name": "SPARK_MASTER_OPTS", **source}]))
    given, ours = daemon(scene, "master")["env"]
    assert (given, ours["value"][:29]) == (
        {"name": "SPARK_MASTER_OPTS_GIVEN", **source},
        "$(SPARK_MASTER_OPTS_GIVEN) -D",
    )

    scene = Scene().cluster(
        queue="main", **with_container("worker", env=[{"name": "SPARK_WORKER_CORES", **source}])
    )
    assert "must state its requests" in scene.message


def test_a_dollar_inside_what_looks_like_a_reference_stays_text():
    scene = Scene().cluster({"spark.a": "$(echo $$)"})

    assert '-Dspark.a="$$(echo $$$)"' in env(scene, "master")["SPARK_MASTER_OPTS"]


def resize(scene, least, most):
    counts = {"initWorkers": least, "minWorkers": least, "maxWorkers": most}
    return scene.edit(spec={"clusterTolerations": {"instanceConfig": counts}})


@pytest.mark.parametrize(("most", "expected"), [(2, []), (3, [3])])
def test_an_autoscaler_that_lands_during_a_suspension_does_not_scale_the_next_attempt(most, expected):
    scene = Scene().fail("Create", "HorizontalPodAutoscaler", Fate(arrives=20, status=0))
    scene.cluster(workers=(1, 1, 9)).run(2).edit(spec={"suspend": True}).run(30)
    resize(scene, 2, most).edit(spec={"suspend": False})

    assert scene.state == "RunningHealthy"
    assert [each["spec"]["maxReplicas"] for each in scene.all("HorizontalPodAutoscaler")] == expected


def test_an_edit_in_the_middle_of_a_launch_gives_a_queued_cluster_no_autoscaler():
    scene = Scene().fail("Create", "PodDisruptionBudget", LOST).cluster(queue="main").admit()
    scene.process.kill()
    resize(scene, 1, 9).restart().run(5)

    assert (scene.state, scene.all("HorizontalPodAutoscaler")) == ("RunningHealthy", [])


def test_a_clusters_pod_sets_keep_to_a_workloads_schema_which_is_stricter_than_a_pods():
    variables = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
    ports = [{"name": "metrics", "containerPort": 8081}]
    worker = with_container("worker", env=variables, ports=ports, resources={"limits": {"cpu": 0.5}})
    scene = Scene().cluster(queue="main", **worker).admit()

    (reserved,) = scene.workload["spec"]["podSets"][1]["template"]["spec"]["containers"]
    assert (reserved["resources"]["requests"]["cpu"], reserved["resources"]["limits"]["cpu"]) == (
        "0.5",
        "0.5",
    )
    assert (len(reserved["ports"]), [it for it in reserved["env"] if it["name"] == "A"]) == (1, variables[1:])
    assert (len(daemon(scene, "worker")["ports"]), daemon(scene, "worker")["env"][:2]) == (2, variables)
