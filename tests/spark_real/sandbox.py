"""One pod as a local process: a folder for its volumes, a loopback address, and its one container.

There is no mount namespace. Instead the container's paths are rewritten wherever Spark reads them: in
arguments, in the environment and in properties files.
"""

import os
import re
import signal
import time
from functools import reduce
from urllib.parse import urlsplit
from zlib import crc32

from moorage.lab.controlplane import Process
from moorage.model.kinds import CONFIG_MAP

_IN_FOLDER = ("/bin/sh", "-c", 'cd "$0" && exec "$@"')


class Sandbox:
    def __init__(self, pod, folder):
        self.pod = pod
        self.name, self.namespace, self.uid = (pod["metadata"][key] for key in ("name", "namespace", "uid"))
        # Drivers all use the same ports, in tests that run side by side too.
        self.address = "127.{}.{}.{}".format(*(crc32(self.uid.encode()) & 0x7FFFFF | 0x800000).to_bytes(3))
        (self.container,) = pod["spec"]["containers"]
        self._root = folder / self.uid
        self._process = None
        self._kill_at = None

    @property
    def started(self):
        return self._process is not None

    @property
    def exit_code(self):
        status = self._process.poll() if self.started else None
        return status if status is None or status >= 0 else 128 - status

    @property
    def running(self):
        return self.started and self.exit_code is None

    @property
    def log(self):
        return self._process.log.read_text(errors="replace") if self.started else ""

    def start(self, kube, api_server, image, hosts_file):
        """Raise the API server's 404, having started nothing, while a volume's ConfigMap is missing."""
        assert "command" not in self.container, "only the image's entrypoint can be run"
        assert "initContainers" not in self.pod["spec"], "init containers cannot be run"
        volumes = {each["name"]: each for each in self.pod["spec"]["volumes"]}
        mounts = {
            each["mountPath"]: self._files(kube, volumes[each["name"]])
            for each in self.container["volumeMounts"]
        }
        folders = image.folders | {path: self._root / path.lstrip("/") for path in mounts}
        for path, files in mounts.items():
            folders[path].mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                content = _relocate(text, folders) if name.endswith(".properties") else text
                (folders[path] / name).write_text(content)

        env = self._env(urlsplit(api_server))
        args = [_expand(each, env) for each in self.container["args"]]
        command = [_relocate(each, folders) for each in image.command(args, env)]
        env = {name: _relocate(value, folders) for name, value in env.items()}
        home = self._root / "work-dir"
        home.mkdir(parents=True)
        env = image.env(home, self.address, hosts_file) | env
        self._process = Process(self.name, [*_IN_FOLDER, home, *command], self._root / "log", env)

    def terminate(self, grace_seconds):
        """Send SIGTERM on the first call, and SIGKILL on one that comes after the grace."""
        if not self.running:
            return
        if self._kill_at is None:
            self._kill_at = time.monotonic() + grace_seconds
            os.kill(self._process.pid, signal.SIGTERM)
        elif time.monotonic() > self._kill_at:
            self.kill()

    def kill(self):
        """End the process and its children."""
        if self.started:
            self._process.stop(grace_seconds=0)

    def _files(self, kube, source):
        """The texts of a volume, or of one source of a projected volume, by file name."""
        match source:
            case {"emptyDir": _}:
                return {}
            case {"projected": {"sources": sources}}:
                return {name: text for each in sources for name, text in self._files(kube, each).items()}
            case {"configMap": {"name": name} as chosen}:
                data = kube.get(CONFIG_MAP, name, self.namespace).get("data", {})
                return {each["path"]: data[each["key"]] for each in chosen.get("items", ())} or data
            case {"downwardAPI": {"items": items}}:
                return {each["path"]: self._field(each["fieldRef"]) for each in items}
            case {"serviceAccountToken": {"path": path}}:
                return {path: self._token(kube)}
        raise ValueError(f"cannot mount {source}")

    def _token(self, kube):
        account = self.pod["spec"]["serviceAccountName"]
        bound_to = {"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": self.uid}
        path = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{account}/token"
        return kube.request("POST", path, {"spec": {"boundObjectRef": bound_to}})["status"]["token"]

    def _env(self, api_server):
        env = {
            "KUBERNETES_SERVICE_HOST": api_server.hostname,
            "KUBERNETES_SERVICE_PORT": str(api_server.port),
        }
        for each in self.container.get("env", ()):
            if "valueFrom" in each:
                env[each["name"]] = self._field(each["valueFrom"]["fieldRef"])
            else:
                env[each["name"]] = _expand(each.get("value", ""), env)
        return env

    def _field(self, reference):
        pod = self.pod | {"status": {"podIP": self.address}}
        return reduce(dict.__getitem__, reference["fieldPath"].split("."), pod)


def _expand(text, env):
    """`$(NAME)` becomes the variable if there is one, and `$$` a dollar sign."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)


def _relocate(text, folders):
    longest_first = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.-])(?:{longest_first})(?![\w.-])", lambda found: str(folders[found[0]]), text)
