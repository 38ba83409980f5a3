# team-b takes its 8 cores back. One of team-a's Jobs is suspended until this one ends.
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly
  labels: {kueue.x-k8s.io/queue-name: team-b}
spec:
  suspend: true
  parallelism: 4
  completions: 4
  template:
    metadata:
      annotations:
        lab.moorage.io/run-seconds: "20"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "2"}
