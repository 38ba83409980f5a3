# It needs a whole node, which the pods of stream.yaml would keep refilling.
apiVersion: v1
kind: Pod
metadata:
  name: large
  labels: {applicationId: large}
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  containers:
    - name: main
      image: registry.k8s.io/pause:3.7
      resources:
        requests: {cpu: "8"}
