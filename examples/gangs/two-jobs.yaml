# Two gangs of 6 whole nodes. On 8 nodes they run one after the other.
apiVersion: batch/v1
kind: Job
metadata:
  name: first
spec:
  parallelism: 6
  completions: 6
  template:
    metadata:
      labels: {applicationId: first}
      annotations:
        yunikorn.apache.org/task-group-name: workers
        yunikorn.apache.org/task-groups: |
          [{"name": "workers", "minMember": 6, "minResource": {"cpu": 8}}]
        yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=300
        lab.moorage.io/run-seconds: "20"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "8"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: second
spec:
  parallelism: 6
  completions: 6
  template:
    metadata:
      labels: {applicationId: second}
      annotations:
        yunikorn.apache.org/task-group-name: workers
        yunikorn.apache.org/task-groups: |
          [{"name": "workers", "minMember": 6, "minResource": {"cpu": 8}}]
        yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=300
        lab.moorage.io/run-seconds: "20"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "8"}
