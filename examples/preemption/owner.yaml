# It asks for 24 cores. Its queue takes back the 16 that are guaranteed, and no more.
apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  parallelism: 6
  completions: 6
  template:
    metadata:
      labels: {applicationId: report, queue: root.reports}
      annotations:
        lab.moorage.io/run-seconds: "60"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "4"}
