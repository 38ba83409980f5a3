# A driver that starts only once the room of its 4 executors is held.
apiVersion: v1
kind: Pod
metadata:
  name: etl-driver
  labels: {applicationId: etl}
  annotations:
    yunikorn.apache.org/task-group-name: driver
    yunikorn.apache.org/task-groups: |
      [
        {"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
        {"name": "executors", "minMember": 4, "minResource": {"cpu": 4}}
      ]
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  containers:
    - name: main
      image: registry.k8s.io/pause:3.7
      resources:
        requests: {cpu: "1"}
