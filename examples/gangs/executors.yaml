# The executors that the driver in driver.yaml would create. They take its holds.
apiVersion: batch/v1
kind: Job
metadata:
  name: etl-executors
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      labels: {applicationId: etl}
      annotations:
        yunikorn.apache.org/task-group-name: executors
        lab.moorage.io/run-seconds: "20"
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "4"}
