# Two Jobs of 8 cores in team-a. The second borrows team-b's quota.
apiVersion: batch/v1
kind: Job
metadata:
  name: train-1
  labels: {kueue.x-k8s.io/queue-name: team-a}
spec:
  suspend: true
  parallelism: 4
  completions: 4
  template:
    metadata:
      annotations:
        lab.moorage.io/run-seconds: "300"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "2"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train-2
  labels: {kueue.x-k8s.io/queue-name: team-a}
spec:
  suspend: true
  parallelism: 4
  completions: 4
  template:
    metadata:
      annotations:
        lab.moorage.io/run-seconds: "300"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "2"}
