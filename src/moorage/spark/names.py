"""The labels and annotations of Spark, of its operator, and ours."""

ROLE = "spark-role"
APP_ID = "spark-app-selector"
VERSION = "spark-version"
OPERATOR = "spark.operator/name"
APP_NAME = "spark.operator/spark-app-name"
CLUSTER_NAME = "spark.operator/spark-cluster-name"
POD_SETS_HASH = "spark.operator/kueue-pod-sets-hash"

# The roles, which name the pod sets too.
DRIVER, EXECUTOR, MASTER, WORKER = "driver", "executor", "master", "worker"

# On a resource: `false` adds no task groups.
GANG = "moorage.io/gang-scheduling"
# On a resource with dynamic allocation: `max` or `initial`, the executors that its Workload reserves.
RESERVE = "moorage.io/reserve-executors"
# On a driver or a StatefulSet: the attempt that it was made for.
ATTEMPT = "moorage.io/attempt"
# On a driver or a StatefulSet: the generation of the resource that it was made from.
GENERATION = "moorage.io/generation"
# On a driver or a StatefulSet: the admission that it was made under.
ADMISSION = "moorage.io/admission"
# On a driver: the container that decides the outcome, if only one does.
MAIN_CONTAINER = "moorage.io/main-container"
