"""Stands in for Spark's container image: its files, its environment and its entrypoint."""

import subprocess
import zipfile
from pathlib import Path

NAME = "apache/spark:4.3.0"
PYTHON_PI = "local:///opt/spark/examples/src/main/python/pi.py"
JAVA_PI = "local:///opt/spark/examples/jars/pi.jar"

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_EXECUTOR_CLASS = "org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend"
_EXECUTOR_OPTIONS = {
    "--driver-url": "SPARK_DRIVER_URL",
    "--executor-id": "SPARK_EXECUTOR_ID",
    "--cores": "SPARK_EXECUTOR_CORES",
    "--app-id": "SPARK_APPLICATION_ID",
    "--hostname": "SPARK_EXECUTOR_POD_IP",
    "--resourceProfileId": "SPARK_RESOURCE_PROFILE_ID",
    "--podName": "SPARK_EXECUTOR_POD_NAME",
}
_JAVA_OPTION = "SPARK_JAVA_OPT_"
# These JVMs live for seconds and share a few cores.
_QUICK_START = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
)


class Image:
    def __init__(self, spark, folder):
        self._spark = spark
        self._java_home = Path(spark.env["JAVA_HOME"])
        self.folders = {"/opt/spark": spark.home, "/opt/spark/examples/jars": folder}
        self._compile_pi(folder)

    def env(self, home, address, hosts_file):
        """Keep a process's files in `home`, its sockets on `address` and its look-ups in `hosts_file`."""
        properties = {
            "jdk.net.hosts.file": hosts_file,
            "vertx.disableDnsResolver": "true",
            "java.net.preferIPv4Stack": "true",
            "java.io.tmpdir": home,
            "user.home": home,
            # The machine that runs the tests may be a pod itself, with an account of its own.
            "kubernetes.auth.tryServiceAccount": "false",
        }
        options = [*_QUICK_START, *(f'"-D{name}={value}"' for name, value in properties.items())]
        return self._spark.env | {
            "HOME": str(home),
            "TMPDIR": str(home),
            "SPARK_LOCAL_IP": address,
            "JAVA_TOOL_OPTIONS": " ".join(options),
        }

    def command(self, args, env):
        """What the entrypoint runs for a container's arguments. Paths are still the container's."""
        match args:
            case ["driver", *rest]:
                return self._driver(rest, env)
            case ["executor"]:
                return self._executor(env)
        raise ValueError(f"the image cannot run {args}")

    def _driver(self, args, env):
        address = env["SPARK_DRIVER_BIND_ADDRESS"]
        api_server = "https://{KUBERNETES_SERVICE_HOST}:{KUBERNETES_SERVICE_PORT}".format_map(env)
        settings = {
            "spark.driver.bindAddress": address,
            "spark.executorEnv.SPARK_DRIVER_POD_IP": address,
            # The defaults of these three hold only inside a real pod.
            "spark.kubernetes.driver.master": api_server,
            "spark.kubernetes.authenticate.driver.mounted.oauthTokenFile": f"{_ACCOUNT}/token",
            "spark.kubernetes.authenticate.driver.mounted.caCertFile": f"{_ACCOUNT}/ca.crt",
        }
        return ["/opt/spark/bin/spark-submit", *conf_options(settings), "--deploy-mode", "client", *args]

    def _executor(self, env):
        numbers = sorted(
            int(name.removeprefix(_JAVA_OPTION)) for name in env if name.startswith(_JAVA_OPTION)
        )
        return [
            str(self._java_home / "bin/java"),
            *(env[f"{_JAVA_OPTION}{number}"] for number in numbers),
            f"-Xmx{env['SPARK_EXECUTOR_MEMORY']}",
            *("-cp", "/opt/spark/conf:/opt/spark/jars/*", _EXECUTOR_CLASS),
            *(word for option, name in _EXECUTOR_OPTIONS.items() for word in (option, env[name])),
        ]

    def _compile_pi(self, folder):
        options = ["-proc:none", "-cp", self._spark.home / "jars/*", "-d", folder]
        options += [f"-J{each}" for each in _QUICK_START]
        source = Path(__file__).with_name("Pi.java")
        subprocess.run([self._java_home / "bin/javac", *options, source], env=self._spark.env, check=True)
        with zipfile.ZipFile(folder / "pi.jar", "w") as jar:
            jar.write(folder / "Pi.class", "Pi.class")


def conf_options(settings):
    return [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
