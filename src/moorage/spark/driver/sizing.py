"""How large a role's pods are. The pod, the Workload and the gang all take their sizes from `sized`."""

from moorage.model.commands import Json
from moorage.model.quantity import INT64_MAX
from moorage.spark import names
from moorage.spark.blueprint import SpecError
from moorage.spark.driver.checks import check_labels, quantity, shown
from moorage.spark.driver.conf import K8S, MIB, Conf

OVERHEAD_FACTOR = K8S + "memoryOverheadFactor"


def default_factor(language: str) -> float:
    """Python and R keep much of their data outside the JVM's heap."""
    return 0.1 if language == "java" else 0.4


def sized(resources: Json, conf: Conf, role: str, language: str) -> Json:
    """Return the `resources` of Spark's container, given those in the template."""
    memory = f"{_memory_mebibytes(conf, role, language)}Mi"
    request_key, limit_key = f"{K8S}{role}.request.cores", f"{K8S}{role}.limit.cores"
    cpu = conf.text(request_key, str(conf.integer(f"spark.{role}.cores", 1, least=1)))
    requests = {"cpu": cpu, "memory": memory}
    limits = {"memory": memory} | _devices(conf, role)
    if limit_key in conf.values:
        limits["cpu"] = conf.text(limit_key)

    merged = dict(resources)
    for part, amounts in (("requests", requests), ("limits", limits)):
        written = resources.get(part, {})
        for name in (name for name in amounts if name in written):
            if quantity(written[name], name, 1000) != _thousandths(amounts[name], role, name):
                conf.warn(
                    f"resources.{part}.{name} of the {role}'s container is replaced by {amounts[name]}: "
                    "Spark takes it from sparkConf"
                )
        merged[part] = written | amounts
    requested, limit = quantity(cpu, request_key, 1000), merged["limits"].get("cpu")
    if limit is not None and quantity(limit, limit_key, 1000) < requested:
        raise SpecError(
            f"the {role} requests {cpu} CPU, above its limit of {limit}: "
            f"set {request_key} and {limit_key} so that they agree"
        )
    for name in (name for name in limits if "/" in name and name in merged["requests"]):
        # Kubernetes wants a device's request to equal its limit.
        merged["requests"][name] = limits[name]
    return merged


def _thousandths(amount: str, role: str, name: str) -> int:
    return quantity(amount, f"the {role}'s {name} in sparkConf", 1000)


def _memory_mebibytes(conf: Conf, role: str, language: str) -> int:
    heap = conf.mebibytes(f"spark.{role}.memory", 1024)
    if heap == 0:
        raise SpecError(f"spark.{role}.memory is less than 1 MiB: give it a unit, as in 2g")
    shared = conf.factor(OVERHEAD_FACTOR, default_factor(language))
    factor = conf.factor(f"spark.{role}.memoryOverheadFactor", shared)
    # In floating point, as Spark does it: 0.7 of 1,410 is 986 there, not 987.
    share = int(min(factor * heap, INT64_MAX))
    least = conf.mebibytes(f"spark.{role}.minMemoryOverhead", 384)
    # Spark still reads the setting's old name.
    overhead = conf.mebibytes(f"spark.yarn.{role}.memoryOverhead", max(share, least))
    total = heap + conf.mebibytes(f"spark.{role}.memoryOverhead", overhead)
    if role == names.EXECUTOR and conf.flag("spark.memory.offHeap.enabled"):
        total += conf.mebibytes("spark.memory.offHeap.size", 0, bare_unit=1)
    if role == names.EXECUTOR and language == "python":
        total += conf.mebibytes("spark.executor.pyspark.memory", 0)
    if total * MIB * 1000 > INT64_MAX:
        raise SpecError(f"spark.{role}.memory with its overhead is {total} MiB, which is too large")
    return total


def _devices(conf: Conf, role: str) -> dict[str, str]:
    prefix = f"spark.{role}.resource."
    limits = {}
    for device in dict.fromkeys(key.partition(".")[0] for key in conf.under(prefix)):
        amount, vendor = f"{prefix}{device}.amount", f"{prefix}{device}.vendor"
        if amount not in conf.values:
            raise SpecError(f"{shown(amount)} is missing, though other settings name that resource")
        if count := conf.integer(amount, 0):
            if not conf.text(vendor):
                raise SpecError(f"{shown(vendor)} is missing: Kubernetes needs a domain such as nvidia.com")
            name = f"{conf.text(vendor)}/{device}"
            check_labels({name: ""}, f"{prefix}*")
            limits[name] = str(count)
    return limits
