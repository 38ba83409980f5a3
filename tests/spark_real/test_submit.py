"""Our objects equal those of `spark-submit --deploy-mode cluster`, once the API server has stored both."""

from importlib.metadata import version

import pytest

from moorage.lab import manifests
from tests.spark_real.submission import K8S, comparable, create_ours, submit, take

STEPS = "org.apache.spark.deploy.k8s.features."
JAR = "local:///opt/spark/examples/jars/spark-examples.jar"
NO_ESCALATION = {"securityContext": {"allowPrivilegeEscalation": False}}


def k8s(settings, prefix=""):
    return {K8S + prefix + key: value for key, value in settings.items()}


PLAIN = {"mainClass": "org.example.Pi", "jars": JAR, "sparkConf": {}}

RICH_JVM = {
    "mainClass": "org.example.Etl",
    "jars": JAR,
    "proxyUser": "alice",
    "driverArgs": ["two words", "$(SPARK_USER)", "$$(kept)", "", "--näme=значение"],
    "sparkConf": {
        "spark.driver.memory": "5g",
        "spark.driver.cores": "3",
        "spark.driver.resource.gpu.amount": "2",
        "spark.driver.resource.gpu.vendor": "nvidia.com",
        "spark.driver.port": "7100",
        "spark.driver.blockManager.port": "7101",
        "spark.ui.port": "4100",
        "spark.connect.grpc.binding.port": "15100",
        "spark.files": "local:///etc/a.conf,local:///etc/b.conf",
        "spark.odd key:#!\\": " lead\\ a=b:c #d !e\tf\ng\fi é 日本 🙂 $(HOME) trail ",
        "spark.empty": "",
    }
    | k8s(
        {
            "container.image.pullPolicy": "Always",
            "container.image.pullSecrets": "first, second",
            "driver.container.image": "example.com/driver:1",
            "driver.limit.cores": "4",
            "scheduler.name": "everyone",
            "driver.scheduler.name": "drivers",
            "authenticate.driver.serviceAccountName": "spark",
            "node.selector.zone": "a",
            "node.selector.disk": "any",
            "driver.node.selector.disk": "ssd",
            "driver.label.run": "r-{{APP_ID}}",
            "driver.annotation.example.com/note": "{{APP_ID}}/{{EXECUTOR_ID}} é\nsecond line",
            "driver.service.label.tier": "front",
            "driver.service.annotation.example.com/id": "{{APP_ID}}",
            "driver.service.ipFamilyPolicy": "PreferDualStack",
            "driver.service.publishNotReadyAddresses": "true",
            "driverEnv.PLAIN": "{{APP_ID}}",
            "driverEnv.EXPANDED": "$(SPARK_USER) $$(x)",
            "driver.secrets.keys": "/etc/keys",
            "driver.secretKeyRef.PASSWORD": "db:password",
            "driver.secretKeyRef.LOGIN": "db:login",
            "hadoop.configMapName": "hadoop",
            "kerberos.krb5.configMapName": "krb5",
            "kerberos.tokenSecret.name": "tokens",
            "kerberos.tokenSecret.itemKey": "hdfs",
        }
    )
    | k8s(
        {
            "persistentVolumeClaim.work.mount.path": "/work",
            "persistentVolumeClaim.work.options.claimName": "OnDemand",
            "persistentVolumeClaim.work.options.storageClass": "fast",
            "persistentVolumeClaim.work.options.sizeLimit": "10Gi",
            "persistentVolumeClaim.work.label.backup": "never",
            "persistentVolumeClaim.work.annotation.example.com/why": "scratch",
            "persistentVolumeClaim.shared.mount.path": "/shared",
            "persistentVolumeClaim.shared.mount.readOnly": "true",
            "persistentVolumeClaim.shared.mount.subPath": "team",
            "persistentVolumeClaim.shared.options.claimName": "shared",
            "persistentVolumeClaim.classless.mount.path": "/classless",
            "persistentVolumeClaim.classless.options.claimName": "OnDemand",
            "persistentVolumeClaim.classless.options.sizeLimit": "1Gi",
            "hostPath.logs.mount.path": "/logs",
            "hostPath.logs.mount.subPathExpr": "$(SPARK_APPLICATION_ID)",
            "hostPath.logs.options.path": "/var/log/spark",
            "hostPath.logs.options.type": "DirectoryOrCreate",
            "nfs.home.mount.path": "/home",
            "nfs.home.mount.readOnly": "true",
            "nfs.home.options.path": "/export",
            "nfs.home.options.server": "files.example.com",
            "emptyDir.spark-local-dir-fast.mount.path": "/scratch",
            "emptyDir.spark-local-dir-fast.options.medium": "Memory",
            "emptyDir.spark-local-dir-fast.options.sizeLimit": "1Gi",
        },
        "driver.volumes.",
    ),
}

PYTHON_WITH_TEMPLATES = {
    "mainClass": "org.apache.spark.deploy.PythonRunner",
    "pyFiles": "local:///app/main.py,local:///app/a.zip,local:///app/b.py",
    "sparkConf": {
        "spark.driver.memory": "2g",
        "spark.pyspark.python": "/usr/bin/python3",
        "spark.blockManager.port": "7200",
        "spark.local.dir": "/one",
    }
    | k8s(
        {
            "driver.podTemplateContainerName": "main",
            "driver.request.cores": "500m",
            "driver.node.selector.disk": "ssd",
            "driver.label.team": "from-conf",
            "container.image.pullSecrets": "second",
            "authenticate.driver.serviceAccountName": "spark",
            "local.dirs.tmpfs": "true",
        }
    ),
    "driverSpec": {
        "podTemplateSpec": {
            "metadata": {
                "name": "replaced",
                "labels": {"team": "from-template", "spark-role": "replaced", "only": "here"},
                "annotations": {"note": "{{APP_ID}} stays"},
            },
            "spec": {
                "restartPolicy": "Always",
                "schedulerName": "from-template",
                "serviceAccountName": "from-template",
                "terminationGracePeriodSeconds": 7,
                "nodeSelector": {"disk": "any", "zone": "a"},
                "tolerations": [{"key": "spot", "operator": "Exists"}],
                "imagePullSecrets": [{"name": "first"}],
                "volumes": [{"name": "cache", "emptyDir": {}}],
                "initContainers": [{"name": "fetch", "image": "busybox"} | NO_ESCALATION],
                "containers": [
                    {"name": "before", "image": "busybox"} | NO_ESCALATION,
                    {
                        "name": "main",
                        "image": "replaced",
                        "imagePullPolicy": "Never",
                        "command": ["/wrapper"],
                        "args": ["--first"],
                        "env": [{"name": "FIRST", "value": "1"}],
                        "ports": [{"name": "metrics", "containerPort": 9090}],
                        "volumeMounts": [{"name": "cache", "mountPath": "/cache"}],
                        "securityContext": {"runAsUser": 185},
                        "resources": {
                            "requests": {"cpu": "2", "memory": "1Gi", "ephemeral-storage": "1Gi"},
                            "limits": {"cpu": "2", "memory": "1Gi"},
                        },
                    },
                    {"name": "after", "image": "busybox", "resources": {"limits": {"cpu": 0.25}}}
                    | NO_ESCALATION,
                ],
            },
        }
    },
    "executorSpec": {
        "podTemplateSpec": {
            "metadata": {"labels": {"team": "etl"}, "annotations": {"note": "é 🙂"}},
            "spec": {"nodeSelector": {"zone": "b"}, "containers": [{"name": "worker"}]},
        }
    },
}

R_WITH_A_TOKEN = {
    "sparkRFiles": "local:///app/main.R",
    "sparkConf": {
        "spark.driver.memory": "1410",
        "spark.driver.memoryOverheadFactor": "0.7",
        "spark.kerberos.keytab": "local:///etc/keys/etl.keytab",
        "spark.kerberos.principal": "etl@EXAMPLE.COM",
    }
    | k8s(
        {
            "authenticate.driver.oauthToken": "not-a-real-token",
            "authenticate.driver.serviceAccountName": "spark",
            "securityContext.allowPrivilegeEscalation": "true",
            "driver.pod.excludedFeatureSteps": STEPS + "NetworkPolicyFeatureStep",
            "legacy.useReadWriteOnceAccessMode": "true",
            "driver.volumes.persistentVolumeClaim.work.mount.path": "/work",
            "driver.volumes.persistentVolumeClaim.work.options.claimName": "named",
            "driver.volumes.persistentVolumeClaim.work.options.storageClass": "",
            "driver.volumes.persistentVolumeClaim.work.options.sizeLimit": "1Gi",
        }
    ),
}

NO_RESOURCE = {
    "mainClass": "org.example.Server",
    "sparkConf": {
        "spark.driver.memory": "3g",
        "spark.driver.minMemoryOverhead": "${spark.shared.size}",
        "spark.shared.size": "1Gi",
        K8S + "memoryOverheadFactor": "0.25",
        K8S
        + "driver.pod.excludedFeatureSteps": f"{STEPS}DriverServiceFeatureStep,{STEPS}LocalDirsFeatureStep",
    },
}

CASES = {
    "plain": (PLAIN, ["--class", "org.example.Pi", JAR]),
    "rich-jvm": (RICH_JVM, ["--proxy-user", "alice", "--class", "org.example.Etl", JAR]),
    "python": (
        PYTHON_WITH_TEMPLATES,
        ["--py-files", "local:///app/a.zip,local:///app/b.py", "local:///app/main.py"],
    ),
    "r": (R_WITH_A_TOKEN, ["local:///app/main.R"]),
    "no-resource": (NO_RESOURCE, ["--class", "org.example.Server", "spark-internal"]),
}


@pytest.mark.parametrize("name", CASES)
def test_our_objects_equal_those_of_spark_submit(name, spark, plane, kube, tmp_path):
    spec, options = CASES[name]
    namespace = f"submit-{name}"
    kube.ensure(manifests.namespace(namespace))
    for account in ("default", "spark", "from-template"):
        kube.ensure(
            {
                "apiVersion": "v1",
                "kind": "ServiceAccount",
                "metadata": {"name": account, "namespace": namespace},
            }
        )
    conf = spec["sparkConf"] | {
        "spark.master": f"k8s://{plane.url}",
        K8S + "container.image": "example.com/spark:1",
        K8S + "submission.waitAppCompletion": "false",
    }
    spec = spec | {"sparkConf": conf, "runtimeVersions": {"sparkVersion": version("pyspark")}}

    submit(spark, plane, tmp_path, name, namespace, spec, options)
    theirs = comparable(take(kube, namespace), conf, inherit_labels=True)
    create_ours(kube, name, namespace, spec)
    ours = comparable(take(kube, namespace), conf, inherit_labels=False)

    assert ours.keys() == theirs.keys()
    for key in ours:
        assert ours[key] == theirs[key]
