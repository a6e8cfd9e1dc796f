# The same HPA on an External metric, which can cross namespaces.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric:
          name: rabbitmq_queue_messages
          selector:
            matchLabels: {namespace: rabbitmq, queue: jobs}
        target: {type: AverageValue, averageValue: "100"}
