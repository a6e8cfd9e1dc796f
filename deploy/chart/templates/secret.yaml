{{- if not (include "trimtab.suppliedSecret" .) }}
# The server fills it. It is listed here so that it is removed with the rest.
apiVersion: v1
kind: Secret
metadata:
  {{- include "trimtab.metadata" (dict "name" "trimtab-certificates" "namespace" .Release.Namespace) | nindent 2 }}
{{- end }}
