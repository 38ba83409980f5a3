"""Debian's slapd on 127.0.0.1, from a folder of the test's. The package may be installed or only unpacked."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from moorage.lab.controlplane.pki import Authority
from moorage.lab.controlplane.processes import Process, free_port
from tests.fixtures import eventually

BASE = "dc=example,dc=test"
READER = f"cn=reader,{BASE}"
PASSWORD = "correct-horse-battery"
# The names of each user's groups, as they are written in a distinguished name.
PEOPLE = {"sue": ["dev", "ops"], "bob": ["dev"], "eve": [], "a(b)*c\\d": ["Sales\\, EMEA", "café"]}


class Slapd:
    def __init__(self, folder):
        found = shutil.which("slapd") or shutil.which("/usr/sbin/slapd")
        if found is None:
            pytest.skip("slapd is not installed")
        self._program = Path(found).resolve()
        root = self._program.parents[2]
        self._env = os.environ | {"LD_LIBRARY_PATH": ":".join(map(str, root.glob("usr/lib/*-linux-*")))}
        self._folder, self._config = folder, folder / "slapd.conf"
        self.authority = Authority(folder, "ldap")
        self.port, self.tls_port = free_port(), free_port()
        self._configure(root)
        fill = [self._program, "-T", "add", "-f", self._config]
        subprocess.run(fill, input=_entries().encode(), env=self._env, check=True, timeout=60)
        self.start()

    def start(self):
        urls = f"ldap://127.0.0.1:{self.port} ldaps://127.0.0.1:{self.tls_port}"
        command = [self._program, "-d", "none", "-f", self._config, "-h", urls]
        self._process = Process("slapd", command, self._folder / "slapd.log", self._env)

        def listens():
            self._process.check()
            socket.create_connection(("127.0.0.1", self.tls_port), 1).close()
            return True

        eventually(listens, interval=0.02)

    def stop(self):
        self._process.stop(grace_seconds=0)

    def mount(self, folder, **changes):
        """Write the files of YuniKorn's Secret. A value of None leaves one out."""
        settings = {
            "Host": "127.0.0.1",
            "Port": self.tls_port,
            "SSL": "true",
            "Insecure": "false",
            "BaseDN": BASE,
            "Filter": "(&(uid=%s))",
            "GroupAttr": "memberOf",
            "ReturnAttr": "memberOf",
            "BindUser": READER,
            "BindPassword": PASSWORD,
            "ca.crt": self.authority.cert_file.read_text(),
        }
        folder.mkdir(exist_ok=True)
        for key, value in (settings | changes).items():
            if value is None:
                (folder / key).unlink(missing_ok=True)
            else:
                (folder / key).write_text(f"{value}\n")
        return folder

    def _configure(self, root):
        pair = self.authority.issue("slapd", hosts=["127.0.0.1"])
        (self._folder / "data").mkdir()
        self._config.write_text(f"""
include {root}/etc/ldap/schema/core.schema
include {root}/etc/ldap/schema/cosine.schema
modulepath {root}/usr/lib/ldap
moduleload back_mdb
moduleload memberof
TLSCertificateFile {pair.cert_file}
TLSCertificateKeyFile {pair.key_file}
database mdb
dbnosync
directory {self._folder}/data
suffix {BASE}
rootdn {READER}
rootpw {PASSWORD}
access to * by users read
""")


def _entries():
    entries = [f"dn: {BASE}\nobjectClass: domain\ndc: example\n"]
    for number, (name, groups) in enumerate(PEOPLE.items()):
        lines = [f"dn: uid=u{number},{BASE}", "objectClass: account", f"uid: u{number}", f"uid: {name}"]
        entries.append("\n".join([*lines, *(f"memberOf: cn={group},{BASE}" for group in groups), ""]))
    return "\n".join(entries)
