# Generated from deploy/chart by `python -m dev.deploy`. Do not edit.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  secretName: trimtab-cert-manager
  secretTemplate:
    labels:
      app.kubernetes.io/name: trimtab
  commonName: Trimtab
  dnsNames:
  - trimtab.trimtab-system.svc
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    kind: Issuer
    name: trimtab
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  selfSigned: {}
