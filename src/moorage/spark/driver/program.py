"""What the driver runs."""

from typing import Literal

from msgspec import Struct

from moorage.spark.api import ApplicationSpec
from moorage.spark.blueprint import SpecError
from moorage.spark.driver.conf import Conf, split
from moorage.spark.driver.refusals import refuse_uploads

CONF_DIR = "/opt/spark/conf"
PROPERTIES_FILE = "spark.properties"

_PYTHON_RUNNER = "org.apache.spark.deploy.PythonRunner"
_R_RUNNER = "org.apache.spark.deploy.RRunner"
_PY_FILES = "spark.submit.pyFiles"


class Program(Struct, frozen=True):
    language: Literal["java", "python", "r"]
    main_class: str
    resource: str


def read_program(spec: ApplicationSpec, conf: Conf) -> Program:
    """Choose the main resource, and default the settings that list the other files."""
    jars, scripts, r_files = split(spec.jars), split(spec.py_files), split(spec.spark_r_files)
    if jars:
        used, program = "jars", Program("java", spec.main_class, jars[0])
        conf.values.setdefault("spark.jars", ",".join(jars))
    elif scripts:
        used, program = "pyFiles", Program("python", spec.main_class or _PYTHON_RUNNER, scripts[0])
        libraries = scripts[1:] if spec.main_class == _PYTHON_RUNNER else scripts
        conf.values.setdefault(_PY_FILES, ",".join(libraries))
    elif spec.main_class == _PYTHON_RUNNER:
        raise SpecError(f"spec.mainClass is {_PYTHON_RUNNER}, so spec.pyFiles must name the script")
    elif r_files:
        used, program = "sparkRFiles", Program("r", spec.main_class or _R_RUNNER, r_files[0])
        if r_files[1:]:
            conf.warn("Only the first of spec.sparkRFiles is used: list the others in spark.files")
    else:
        used, program = "", Program("java", spec.main_class, "spark-internal")
        conf.values.setdefault("spark.jars", "")
        if not spec.main_class:
            conf.warn("Nothing says what to run: set spec.mainClass, jars, pyFiles or sparkRFiles")
    conf.values.setdefault(_PY_FILES, "")

    for field, files in (("jars", jars), ("pyFiles", scripts), ("sparkRFiles", r_files)):
        if field == used:
            refuse_uploads(files, f"spec.{field}")
        elif files:
            conf.warn(f"spec.{field} has no effect, because spec.{used} gives the main resource")
    for key in ("spark.jars", "spark.files", "spark.archives", _PY_FILES):
        # The driver resolves `${...}` in these itself.
        refuse_uploads(split(conf.values.get(key, "")), key)
    for key, files in (("spark.jars", jars[1:]), (_PY_FILES, [] if jars else scripts[1:])):
        if files and not set(files) <= set(split(conf.values[key])):
            conf.warn(f"Only the first of spec.{used} is used, because {key} replaces the others")
    if spec.files:
        conf.warn("spec.files has no effect: use spark.files in sparkConf")
    return program


def arguments(spec: ApplicationSpec, program: Program) -> list[str]:
    """Return what the image's entrypoint is given. Without a class, Spark looks in the jar's manifest."""
    user = ["--proxy-user", spec.proxy_user] if spec.proxy_user else []
    main = ["--class", program.main_class] if program.main_class else []
    properties = ["--properties-file", f"{CONF_DIR}/{PROPERTIES_FILE}"]
    return ["driver", *user, *properties, *main, program.resource, *spec.driver_args]


def interpreters(conf: Conf, program: Program) -> dict[str, str]:
    if program.language != "python":
        return {}
    python = conf.text("spark.pyspark.python")
    found = {
        "PYSPARK_PYTHON": python,
        "PYSPARK_DRIVER_PYTHON": conf.text("spark.pyspark.driver.python", python),
    }
    return {name: value for name, value in found.items() if value}
