# Two queues with a guarantee each, and a Job that fills all 64 cores from one of them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: yunikorn-configs
  namespace: yunikorn
data:
  queues.yaml: |
    partitions:
      - name: default
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: batch
                resources:
                  guaranteed: {vcore: 32}
                properties:
                  preemption.min.runtime: 10s
              - name: reports
                resources:
                  guaranteed: {vcore: 16}
                properties:
                  preemption.delay: 5s
---
apiVersion: batch/v1
kind: Job
metadata:
  name: crunch
spec:
  parallelism: 16
  completions: 16
  # A preempted pod is replaced, and does not count as a failure.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      labels: {applicationId: crunch, queue: root.batch}
      annotations:
        lab.moorage.io/run-seconds: "600"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "4"}
