{{- if .Values.certManager }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "trimtab.namespaced" . | nindent 2 }}
spec:
  selfSigned: {}
---
# No CA injection is needed: the server publishes each new ca.crt before it serves with it.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "trimtab.namespaced" . | nindent 2 }}
spec:
  secretName: trimtab-cert-manager
  secretTemplate:
    labels:
      app.kubernetes.io/name: trimtab
  commonName: Trimtab
  dnsNames:
    - trimtab.{{ .Release.Namespace }}.svc
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    kind: Issuer
    name: trimtab
{{- end }}
