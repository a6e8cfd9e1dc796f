# An HPA that scales on a Service in another namespace, and gives it the metrics API's apiVersion.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  maxReplicas: 10
  metrics:
    - type: Object
      object:
        describedObject: {apiVersion: custom.metrics.k8s.io/v1beta1, kind: Service, name: rabbitmq}
        metric: {name: rabbitmq_queue_messages}
        target: {type: Value, value: "100"}
