"""The chart's own accounts, for every test that starts a component on a real API server.

    kubeconfig(plane, kube, folder, "scheduler")             the chart's account, under its policy
    kubeconfig(plane, kube, folder, "scheduler", "kueue")    an account with the roles of both
    kubeconfig(plane, kube, folder, "spark", dryRun=True)    an account with the roles that these values give

Run the component with `--namespace NAMESPACE`. Accounts, roles and the policy stay for the session. The
policy is narrowed to the chart's accounts, so that other tests can play any part.
"""

import json
from hashlib import sha256

import yaml

from moorage.lab import manifests
from moorage.lab.controlplane.folder import write_private
from moorage.lab.kube import KubeError
from moorage.model.kinds import POD
from moorage.scheduler import stamps
from tests.chart.helm import COMPONENTS, NAMESPACE, grants, render
from tests.fixtures import eventually

RBAC = "rbac.authorization.k8s.io/v1"
_ACCESS = ("ServiceAccount", "ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding")


def user(component):
    return f"system:serviceaccount:{NAMESPACE}:moorage-{component}"


def kubeconfig(server, kube, folder, *components, **values):
    """`server` is a control plane or a proxy, and `kube` may do anything."""
    name = f"{'-'.join(components)}.kubeconfig"
    return kubeconfig_with(server, token(kube, *components, **values), folder / name)


def kubeconfig_with(server, token, file):
    config = yaml.safe_load(server.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token}
    return write_private(file, yaml.safe_dump(config).encode())


def token(kube, *components, **values):
    """Return once the API server honours the account's roles."""
    if not _exists(kube, "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/moorage"):
        _install(kube)
    if len(components) == 1 and not values:
        return token_of(kube, f"moorage-{components[0]}")
    objects = render(**values)
    return token_of(kube, _account_with(kube, [it for each in components for it in grants(objects, each)]))


def token_of(kube, account):
    path = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token"
    return kube.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]


def wait_for_policy(kube):
    """An API server takes about a second to load a policy."""
    forged = manifests.pod("forged", node="n1", namespace=NAMESPACE, annotations={stamps.QUEUE: "root.a"})
    headers = {"Impersonate-User": user("spark"), "Impersonate-Group": "system:masters"}

    def refused():
        try:
            kube.send("POST", f"{POD.path(NAMESPACE)}?dryRun=All", forged, headers)
        except KubeError as error:
            if "only Moorage may" not in str(error):
                raise
            return True

    eventually(refused, interval=0.02)


def _install(kube):
    objects = render()
    kube.ensure(manifests.namespace(NAMESPACE))
    for kind in _ACCESS:
        kube.each(kube.ensure, [each for each in objects.values() if each["kind"] == kind])
    policy = objects["ValidatingAdmissionPolicy", "moorage"]
    ours = f"request.userInfo.username in {json.dumps([user(each) for each in COMPONENTS])}"
    policy["spec"]["matchConditions"].append({"name": "only-the-charts-accounts", "expression": ours})
    kube.ensure(policy)
    kube.ensure(objects["ValidatingAdmissionPolicyBinding", "moorage"])
    wait_for_policy(kube)


def _account_with(kube, roles):
    """The roles are copied, since other values give other rules the same names."""
    name = f"like-moorage-{sha256(json.dumps(roles).encode()).hexdigest()[:10]}"
    account = {"name": name, "namespace": NAMESPACE}
    kube.ensure({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
    for number, (role, namespace) in enumerate(roles):
        kind = "Role" if namespace else "ClusterRole"
        head = {"apiVersion": RBAC, "metadata": {"name": f"{name}-{number}", "namespace": namespace}}
        reference = {"kind": kind, "name": f"{name}-{number}"}
        subjects = [{"kind": "ServiceAccount", **account}]
        kube.ensure(head | {"kind": kind, "rules": role["rules"]})
        kube.ensure(head | {"kind": f"{kind}Binding", "roleRef": reference, "subjects": subjects})
    for role, namespace in roles:
        _wait_for_rule(kube, f"system:serviceaccount:{NAMESPACE}:{name}", role["rules"][0], namespace)
    return name


def _wait_for_rule(kube, username, rule, namespace):
    resource, _, subresource = rule["resources"][0].partition("/")
    asked = {"group": rule["apiGroups"][0], "resource": resource, "subresource": subresource}
    asked |= {"verb": rule["verbs"][0], "name": rule.get("resourceNames", [""])[0], "namespace": namespace}
    review = {"spec": {"user": username, "resourceAttributes": asked}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: kube.request("POST", path, review)["status"]["allowed"], interval=0.01)


def _exists(kube, path):
    try:
        return bool(kube.send("GET", path))
    except KubeError as error:
        if error.status != 404:
            raise
        return False
