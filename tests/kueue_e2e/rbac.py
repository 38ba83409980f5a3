"""The permissions that `moorage run kueue` needs. These tests run it with no others."""

from moorage.model.kueue import GROUP

READ = ["list", "watch"]
_SUSPENDABLE = {
    "batch": ["jobs"],
    "jobset.x-k8s.io": ["jobsets"],
    "ray.io": ["rayjobs", "rayclusters"],
    "kubeflow.org": ["mpijobs", "pytorchjobs"],
}
# Watched only to tell their owners that they are not served.
_UNSERVED = {
    "apps": ["deployments", "statefulsets"],
    "leaderworkerset.x-k8s.io": ["leaderworkersets"],
    "workload.codeflare.dev": ["appwrappers"],
    "kubeflow.org": ["jaxjobs", "paddlejobs", "tfjobs", "xgboostjobs"],
    "trainer.kubeflow.org": ["trainjobs"],
    "ray.io": ["rayservices"],
    "sparkoperator.k8s.io": ["sparkapplications"],
}


def rule(group, resources, verbs):
    return {"apiGroups": [group], "resources": resources, "verbs": verbs}


# For `explain` and the dashboard's lists, in whichever process is asked. No component needs them to work.
VIEWING = [
    rule("", ["pods"], ["list"]),
    rule(GROUP, ["clusterqueues", "cohorts", "localqueues", "resourceflavors", "workloads"], READ),
    rule("spark.apache.org", ["sparkapplications", "sparkclusters"], READ),
]
RULES = [
    rule("", ["namespaces", "limitranges"], READ),
    rule("node.k8s.io", ["runtimeclasses"], READ),
    rule("scheduling.k8s.io", ["priorityclasses"], READ),
    rule("events.k8s.io", ["events"], ["create", "patch"]),
    rule(GROUP, ["cohorts", "localqueues", "workloadpriorityclasses"], READ),
    rule(GROUP, ["admissionchecks", "clusterqueues", "resourceflavors"], [*READ, "patch"]),
    rule(GROUP, ["workloads"], [*READ, "get", "create", "patch", "delete"]),
    rule(
        GROUP,
        [
            f"{each}/status"
            for each in ("admissionchecks", "clusterqueues", "cohorts", "localqueues", "workloads")
        ],
        ["patch"],
    ),
    rule("", ["pods"], [*READ, "get", "patch", "delete"]),
    rule("batch", ["jobs/status"], ["patch"]),
    *(rule(group, kinds, [*READ, "get", "patch"]) for group, kinds in _SUSPENDABLE.items()),
    *(rule(group, kinds, READ) for group, kinds in _UNSERVED.items()),
]


def service_account_token(kube, account, rules):
    metadata = {"name": account, "namespace": "default"}
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": account}}
    binding = {
        "subjects": [{"kind": "ServiceAccount", **metadata}],
        "roleRef": {"kind": "ClusterRole", "name": account},
    }
    kube.ensure({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    kube.ensure(head | {"kind": "ClusterRole", "rules": rules})
    kube.ensure(head | {"kind": "ClusterRoleBinding", **binding})
    path = f"/api/v1/namespaces/default/serviceaccounts/{account}/token"
    return kube.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]
