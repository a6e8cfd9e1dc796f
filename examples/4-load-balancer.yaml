# A LoadBalancer Service with no class.
apiVersion: v1
kind: Service
metadata:
  name: worker
spec:
  type: LoadBalancer
  selector: {app: worker}
  ports:
    - port: 80
