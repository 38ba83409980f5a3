# Three applications of a driver and three executors, under a quota that takes two.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: linux}
spec:
  nodeLabels: {kubernetes.io/os: linux}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: analytics}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: linux
      resources:
      - {name: cpu, nominalQuota: 8}
      - {name: memory, nominalQuota: 16Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: analytics}
spec: {clusterQueue: analytics}
---
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: pi-1
  labels: {kueue.x-k8s.io/queue-name: analytics}
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions: {sparkVersion: 4.2.0}
  sparkConf:
    spark.executor.instances: "3"
    spark.kubernetes.container.image: apache/spark:{{SPARK_VERSION}}
    spark.kubernetes.scheduler.name: yunikorn
    spark.kubernetes.driver.annotation.lab.moorage.io/run-seconds: "20"
---
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: pi-2
  labels: {kueue.x-k8s.io/queue-name: analytics}
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions: {sparkVersion: 4.2.0}
  sparkConf:
    spark.executor.instances: "3"
    spark.kubernetes.container.image: apache/spark:{{SPARK_VERSION}}
    spark.kubernetes.scheduler.name: yunikorn
    spark.kubernetes.driver.annotation.lab.moorage.io/run-seconds: "20"
---
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: pi-3
  labels: {kueue.x-k8s.io/queue-name: analytics}
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions: {sparkVersion: 4.2.0}
  sparkConf:
    spark.executor.instances: "3"
    spark.kubernetes.container.image: apache/spark:{{SPARK_VERSION}}
    spark.kubernetes.scheduler.name: yunikorn
    spark.kubernetes.driver.annotation.lab.moorage.io/run-seconds: "20"
