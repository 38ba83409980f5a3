"""The Spark that comes with pyspark, and a Java to run it."""

import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from moorage.lab.controlplane import binaries

OLDEST_JAVA = 17
JAVA = binaries.Bundle(
    name="Java",
    versions=f"Java {OLDEST_JAVA}",
    specs=(f"openjdk={OLDEST_JAVA}",),
    programs=("java",),
    way_out=f"To use your own, put JDK {OLDEST_JAVA} or later on PATH or name it in JAVA_HOME.",
)


@dataclass(frozen=True)
class Spark:
    home: Path
    env: dict


def installed_spark():
    home = Path(importlib.util.find_spec("pyspark").origin).parent
    java_home = find_java() or fetch_java()
    # Nothing else is inherited, so no proxy, kubeconfig or Spark setting of the user's applies.
    env = {
        "JAVA_HOME": str(java_home),
        "PATH": os.pathsep.join([str(java_home / "bin"), os.environ.get("PATH", os.defpath)]),
        "SPARK_HOME": str(home),
        "PYSPARK_PYTHON": sys.executable,
    }
    return Spark(home, env)


def find_java():
    """Return the home of a JDK that is new enough, from JAVA_HOME or else PATH."""
    named = os.environ.get("JAVA_HOME")
    for java in (named and shutil.which(f"{named}/bin/java"), shutil.which("java")):
        if java and (home := home_if_usable(java)):
            return home
    return None


def fetch_java():
    target = binaries.cache_folder().with_name(f"java-{OLDEST_JAVA}-{platform.machine()}")
    java = binaries.fetch(target, bundle=JAVA) / "java"
    home = home_if_usable(java)
    assert home, f"{java} does not run"
    return home


def home_if_usable(java):
    report = subprocess.run([java, "-XshowSettings:properties", "-version"], capture_output=True, text=True)
    properties = dict(re.findall(r"^\s*(\S+) = (.*)$", report.stderr, re.MULTILINE))
    major = int(properties.get("java.specification.version", "0").partition(".")[0])
    home = Path(properties.get("java.home", ""))
    # pyspark comes with no example for the JVM, so the tests compile one.
    return home if major >= OLDEST_JAVA and (home / "bin/javac").exists() else None
