# More small pods than the cluster can hold, which end at different times.
apiVersion: batch/v1
kind: Job
metadata:
  name: short
spec:
  parallelism: 40
  completions: 1000
  template:
    metadata:
      labels: {applicationId: short}
      annotations:
        lab.moorage.io/run-seconds: "7"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "1"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: long
spec:
  parallelism: 40
  completions: 1000
  template:
    metadata:
      labels: {applicationId: long}
      annotations:
        lab.moorage.io/run-seconds: "11"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "1"}
