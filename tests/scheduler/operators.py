"""Pods with the labels and annotations that well-known operators give them."""

import json

from moorage.lab.manifests import pod

Y = "yunikorn.apache.org/"


def _groups(**members):
    groups = [{"name": name, "minMember": n, "minResource": {"cpu": "1"}} for name, n in members.items()]
    return json.dumps(groups)


def kubeflow_spark(queue):
    """Spark's own id names the application, and the operator adds the `queue` label."""
    labels = {"spark-app-selector": "spark-5f1c", "sparkoperator.k8s.io/app-name": "pi", "queue": queue}
    groups = _groups(**{"spark-driver": 1, "spark-executor": 2})
    driver = pod(
        "pi-driver",
        labels=labels | {"spark-role": "driver"},
        annotations={Y + "task-group-name": "spark-driver", Y + "task-groups": groups},
    )
    executors = [
        pod(
            f"pi-5f1c-exec-{number}",
            labels=labels | {"spark-role": "executor", "spark-exec-id": str(number)},
            annotations={Y + "task-group-name": "spark-executor"},
        )
        for number in (1, 2)
    ]
    return "spark-5f1c", [driver, *executors]


def kuberay(queue):
    """The operator copies the RayCluster's two labels to the older names."""

    def member(name, group):
        labels = {
            "applicationId": "ray-demo",
            "queue": queue,
            "ray.io/cluster": "demo",
            "ray.io/group": group,
        }
        annotations = {Y + "task-group-name": group, Y + "task-groups": _groups(headgroup=1, workers=2)}
        return pod(name, labels=labels, annotations=annotations)

    pods = [member("demo-head", "headgroup"), member("demo-w1", "workers"), member("demo-w2", "workers")]
    return "ray-demo", pods


def flink(queue):
    """Flink's pod template carries the annotations, and its own `app` label plays no part."""

    def member(name, component):
        labels = {"app": "wordcount", "component": component, "type": "flink-native-kubernetes"}
        return pod(name, labels=labels, annotations={Y + "app-id": "flink-wordcount", Y + "queue": queue})

    return "flink-wordcount", [
        member("wordcount-7d9c-x2", "jobmanager"),
        member("wordcount-taskmanager-1-1", "taskmanager"),
    ]


ALL = (kubeflow_spark, kuberay, flink)
