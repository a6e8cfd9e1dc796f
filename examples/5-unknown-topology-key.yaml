# Replicas kept apart by a rack label that no node has.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: database
spec:
  serviceName: database
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      containers:
        - name: database
          image: example/database:1.0
          resources:
            limits: {cpu: "2"}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: example.com/rack
              labelSelector:
                matchLabels: {app: database}
