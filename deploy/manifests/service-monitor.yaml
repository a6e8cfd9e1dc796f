# Generated from deploy/chart by `python -m dev.deploy`. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
  endpoints:
  - port: https
    scheme: https
    tlsConfig:
      serverName: trimtab.trimtab-system.svc
      ca:
        secret:
          name: trimtab-certificates
          key: ca.crt
