import pytest

from moorage.spark.blueprint import InvalidSpecError, SpecError
from moorage.spark.driver import pod_sets
from tests.spark_driver.apps import DYNAMIC, K8S, an_app, built, properties

STEPS = "org.apache.spark.deploy.k8s.features."
OWN_FILES = "operator's own files"
DISK = K8S + "driver.volumes.emptyDir.disk."
CLAIM = K8S + "executor.volumes.persistentVolumeClaim.disk."
WEB = {
    "serviceMetadata": {"name": "ui"},
    "serviceSpec": {"ports": [{"port": 80}]},
    "ingressMetadata": {"name": "ui"},
}


def refusal(app, kind=SpecError):
    """An application that cannot start must not queue either."""
    messages = set()
    for build in (built, pod_sets):
        with pytest.raises(SpecError) as caught:
            build(app)
        assert caught.type is kind
        messages.add(str(caught.value))
    (message,) = messages
    return message


def with_container(**fields):
    return {"spec": {"containers": [{"name": "main"} | fields]}}


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"deploymentMode": "ClientMode"}, "spec.deploymentMode"),
        ({"driverHttpRouteList": [{}]}, "spec.driverHttpRouteList[0].httpRouteSpec.parentRefs"),
        ({"driverGrpcRouteList": [{"grpcRouteSpec": {"parentRefs": []}}]}, "grpcRouteSpec.parentRefs"),
    ],
)
def test_an_invalid_spec_fails_for_good_whatever_else_is_wrong(spec, field):
    assert field in refusal(an_app({"spark.driver.host": "x"}, jars="/a.jar", **spec), InvalidSpecError)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (K8S + "driver.pod.featureSteps", STEPS + "VolcanoFeatureStep", "need a JVM in the operator"),
        ("spark.hadoop.hadoop.security.authentication", "Kerberos", "Kerberos tokens needs a JVM"),
        ("spark.kerberos.keytab", "/etc/keytab", OWN_FILES),
        ("spark.yarn.keytab", "file:///etc/keytab", OWN_FILES),
        (K8S + "kerberos.krb5.path", "/etc/krb5.conf", OWN_FILES),
        (K8S + "authenticate.driver.caCertFile", "/ca", OWN_FILES),
        (K8S + "authenticate.driver.clientKeyFile", "/key", OWN_FILES),
        (K8S + "authenticate.driver.clientCertFile", "/cert", OWN_FILES),
        (K8S + "authenticate.driver.oauthTokenFile", "/token", OWN_FILES),
        (K8S + "driver.podTemplateFile", "/pod.yaml", OWN_FILES),
        (K8S + "executor.podTemplateFile", "s3a://bucket/pod.yaml", "spec.executorSpec.podTemplateSpec"),
        ("spark.jars", "local:///a.jar,b.jar", OWN_FILES),
        ("spark.files", "FILE:///etc/hosts", OWN_FILES),
        ("spark.archives", "/a.tgz#env", OWN_FILES),
        ("spark.submit.pyFiles", "file:a.py", "upload needs a JVM"),
        (K8S + "container.image", "${env:HOME}", "operator's environment"),
        ("spark.driver.memory", "${system:user.name}", "operator's environment"),
        ("spark.driver.memory", "${spark.driver.memory}", "refers to itself"),
        ("spark.kerberos.principal", "me", "set together"),
        (K8S + "kerberos.tokenSecret.name", "tokens", "set together"),
        ("spark.driver.host", "here", "through its Service"),
        ("spark.driver.bindAddress", "here", "its pod's address"),
        (K8S + "container.image", None, "is missing"),
        (K8S + "container.image.pullPolicy", "Sometimes", "'IfNotPresent', 'Always', 'Never'"),
        (K8S + "driver.pod.excludedFeatureSteps", STEPS + "PodTemplateConfigMapStep", "cannot leave out"),
        (K8S + "executor.pod.excludedFeatureSteps", STEPS + "BasicExecutorFeatureStep", "cannot leave out"),
        ("spark.app.id", "My_App", "lower-case"),
        ("spark.app.id", "a" * 64, "at most 63"),
        (K8S + "driver.pod.name", "../other", "lower-case"),
        (K8S + "authenticate.driver.serviceAccountName", "other/admin", "lower-case"),
        (K8S + "driver.label.spark-role", "boss", "keeps that label"),
        (K8S + "executor.label.spark-app-selector", "other", "keeps that label"),
        ("spark.driver.memory", "1.5g", "such as 1536m"),
        ("spark.executor.memory", "512b", "less than 1 MiB"),
        ("spark.executor.memory", "9999p", "too large"),
        ("spark.executor.memoryOverheadFactor", "1e999", "a number"),
        ("spark.driver.cores", "0.5", "whole number from 1"),
        ("spark.executor.instances", "-1", "whole number from 0"),
        (K8S + "executor.request.cores", "many", "not a quantity"),
        (K8S + "driver.limit.cores", "500m", "above its limit"),
        ("spark.dynamicAllocation.enabled", "yes", "'true', 'false'"),
        ("spark.ui.port", "65536", "to 65535"),
        ("spark.ui.port", "7078", "are both 7078"),
        (K8S + "driver.service.ipFamilies", "IPv5", "'IPv4'"),
        (K8S + "driver.secretKeyRef.A", "no-key", "secret:key"),
        (K8S + "driver.secrets.keys", "", "path to mount"),
    ],
)
def test_a_refused_setting_is_named_with_its_cause(key, value, cause):
    message = refusal(an_app({key: value}))

    assert key in message
    assert cause in message


REFUSED = {
    "'/a.jar' in spec.jars": an_app(jars="/a.jar"),
    "'a.py' in spec.pyFiles": an_app(jars="", pyFiles="local:///main.py,a.py"),
    "'file:///a.R' in spec.sparkRFiles": an_app(jars="", sparkRFiles="file:///a.R"),
    "spec.pyFiles must name the script": an_app(jars="", mainClass="org.apache.spark.deploy.PythonRunner"),
    "metadata.name, which labels the pods": an_app(name="a" * 64),
    "spec.runtimeVersions.sparkVersion is '4 beta'": an_app(runtimeVersions={"sparkVersion": "4 beta"}),
    "must be max or initial": an_app(metadata={"annotations": {"moorage.io/reserve-executors": "min"}}),
    "must be true or false": an_app(metadata={"annotations": {"moorage.io/gang-scheduling": "no"}}),
    "spark.executor.instances is 3, which is above": an_app(
        DYNAMIC | {"spark.executor.instances": "3", "spark.dynamicAllocation.maxExecutors": "2"}
    ),
    "resource.gpu.vendor' is missing": an_app({"spark.executor.resource.gpu.amount": "1"}),
    "resource.gpu.amount' is missing": an_app({"spark.driver.resource.gpu.vendor": "nvidia.com"}),
    "team in the labels of the driver is 'a b'": an_app({K8S + "driver.label.team": "a b"}),
    "'a/b/c' in the labels of the executors": an_app({K8S + "executor.label.a/b/c": "d"}),
    "in the labels of Service pi-0-driver-svc": an_app({K8S + "driver.service.label.a": "?"}),
    "in the executor's node selector": an_app({K8S + "executor.node.selector.a": "?"}),
    "'A=B' cannot name an environment variable": an_app({K8S + "driverEnv.A=B": "c"}),
    "the type 'csi'": an_app({K8S + "driver.volumes.csi.disk.mount.path": "/a"}),
    DISK + "mount.path is missing": an_app({DISK + "options.medium": "Memory"}),
    CLAIM + "options.claimName is missing": an_app({CLAIM + "mount.path": "/a"}),
    "sizeLimit is 10 bytes": an_app({DISK + "mount.path": "/a", DISK + "options.sizeLimit": "10"}),
    "cannot both be set": an_app({DISK + f"mount.{key}": "a" for key in ("path", "subPath", "subPathExpr")}),
    "mount path '/opt/spark/conf' is used twice": an_app({DISK + "mount.path": "/opt/spark/conf"}),
    "volume name 'disk' is used twice": an_app(
        {DISK + "mount.path": "/a"}, driver={"spec": {"volumes": [{"name": "disk"}]}}
    ),
    "port name 'spark-ui' is used twice": an_app(
        driver=with_container(ports=[{"name": "spark-ui", "containerPort": 1}])
    ),
    "container name 'a' is used twice": an_app(executor={"spec": {"containers": [{"name": "a"}] * 2}}),
    "got `str` - at `$.spec.containers`": an_app(driver={"spec": {"containers": "main"}}),
    "spec.executorSpec.podTemplateSpec is malformed": an_app(executor={"metadata": {"labels": {"a": 1}}}),
    "'cpu' of resources.limits": an_app(driver=with_container(resources={"limits": {"cpu": "two"}})),
    "spec.configMapSpecs[0].name is ''": an_app(configMapSpecs=[{}]),
    "spec.configMapSpecs[0].data has the key 'a/b'": an_app(
        configMapSpecs=[{"name": "a", "data": {"a/b": ""}}]
    ),
    "'ConfigMap/pi-0-spark-drv-conf-map' is used twice": an_app(
        configMapSpecs=[{"name": "pi-0-spark-drv-conf-map"}]
    ),
    "'Service/ui' is used twice": an_app(driverServiceIngressList=[WEB, WEB]),
    "serviceMetadata.name is '1ui'": an_app(
        driverServiceIngressList=[WEB | {"serviceMetadata": {"name": "1ui"}}]
    ),
    "ingressMetadata.name is ''": an_app(driverServiceIngressList=[WEB | {"ingressMetadata": {}}]),
    "neither ingressSpec.rules nor serviceSpec.ports": an_app(
        driverServiceIngressList=[WEB | {"serviceSpec": {}}]
    ),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_refusal_says_where_and_why(words):
    assert words in refusal(REFUSED[words])


def test_what_is_too_large_to_store_is_refused():
    # Two bytes a character, and so over the limit only when counted properly.
    text = "é" * (2**19 + 1)

    assert "spec.sparkConf takes" in refusal(an_app({"spark.big": text}))
    assert "at most 1 MiB" in refusal(an_app(configMapSpecs=[{"name": "a", "data": {"a": text}}]))
    assert "spec.executorSpec.podTemplateSpec takes" in refusal(an_app(executor=with_container(args=[text])))
    assert "the limit is 256 KiB" in refusal(an_app({K8S + "driver.annotation.a": text[: 2**17]}))


def test_a_template_that_is_nested_without_end_is_refused():
    app = an_app(driver={"spec": {}})
    inner = app.spec.driver_spec.pod_template_spec["spec"]
    for _ in range(5000):
        inner = inner.setdefault("deeper", {})

    assert "nested too deeply" in refusal(app)


WARNED = {
    "spec.files has no effect": an_app(files="local:///a.txt"),
    "spec.pyFiles has no effect": an_app(pyFiles="local:///a.py"),
    "Only the first of spec.jars": an_app({"spark.jars": "local:///c"}, jars="local:///a,local:///b"),
    "Only the first of spec.sparkRFiles": an_app(jars="", sparkRFiles="local:///a.R,local:///b.R"),
    "Nothing says what to run": an_app(jars="", mainClass=""),
    "spark.app.name is replaced by 'pi'": an_app({"spark.app.name": "Mine"}),
    "deployMode is replaced by 'cluster'": an_app({"spark.submit.deployMode": "client"}),
    "spark-app-name is replaced by 'pi'": an_app(
        {K8S + "executor.label.spark.operator/spark-app-name": "other"}
    ),
    "only keys that begin with 'spark.'": an_app({"fs.defaultFS": "s3a://a"}),
    "its own connection": an_app({K8S + "authenticate.submission.caCertFile": "/ca"}),
    "uploads nothing": an_app({K8S + "file.upload.path": "s3a://a"}),
    "names begin with spark.app.id": an_app({K8S + "driver.resourceNamePrefix": "a"}),
    "makes no such Service": an_app({K8S + "driver.ui.service.enabled": "true"}),
    "podTemplateFile has no effect": an_app({K8S + "driver.podTemplateFile": "/a"}, driver={}),
    "not the full name of a step": an_app(
        {K8S + "driver.pod.excludedFeatureSteps": "NetworkPolicyFeatureStep"}
    ),
    "has no container 'typo'": an_app({K8S + "driver.podTemplateContainerName": "typo"}),
    "executors have no image": an_app({K8S + "container.image": None, K8S + "driver.container.image": "a"}),
    "image in the driver's template is replaced": an_app(driver=with_container(image="mine")),
    "resources.limits.memory of the executor's": an_app(
        executor=with_container(resources={"limits": {"memory": "9Gi"}})
    ),
    "a template has only metadata and spec": an_app(driver={"containers": []}),
    "has no such option": an_app({DISK + "mount.path": "/a", DISK + "options.size": "1Gi"}),
    "No claim is made": an_app({CLAIM + "mount.path": "/a", CLAIM + "options.claimName": "OnDemand"}),
    "because " + K8S + "authenticate.driver.oauthToken is set": an_app(
        {K8S + f"authenticate.driver.{key}": "a" for key in ("oauthToken", "serviceAccountName")}
    ),
}


@pytest.mark.parametrize("words", WARNED)
def test_what_has_no_effect_is_warned_of(words):
    (warning,) = built(WARNED[words]).warnings

    assert words in warning


def test_warnings_are_bounded():
    warnings = built(an_app({f"stray{number}": "" for number in range(100)})).warnings

    assert (len(warnings), warnings[-1]) == (21, "80 more warnings are not shown")


def test_what_the_driver_does_itself_is_passed_on():
    conf = {
        K8S + "executor.pod.featureSteps": "org.example.Step",
        K8S + "authenticate.driver.mounted.caCertFile": "/mnt/ca",
        "spark.files": "s3a://bucket/a,https://example.com/b,local:///c",
        "spark.jars.packages": "org.example:lib:1",
        "spark.hadoop.hadoop.security.authentication": "kerberos",
        "spark.kerberos.keytab": "local:///mnt/keytab",
        "spark.kerberos.principal": "me",
        "spark.sql.warehouse.dir": "${env:HOME}/warehouse",
    }

    made = built(an_app(conf))

    assert conf.items() <= properties(made).items()
    assert made.warnings == ()
