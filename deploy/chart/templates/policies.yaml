{{- /* They are read as data, so nothing in a rule is taken for a template. */}}
{{- $known := list }}
{{- range (.Files.Get "policies/built-in.yaml" | fromYaml).items }}
{{- $policy := . }}
{{- $known = append $known .metadata.name }}
{{- $given := get $.Values.policies .metadata.name | default dict }}
{{- if and $.Values.mode (ne (.spec.mode | default "") "disabled") }}
{{- $_ := set .spec "mode" $.Values.mode }}
{{- end }}
{{- with $given.mode }}
{{- $_ := set $policy.spec "mode" . }}
{{- end }}
{{- range $param, $value := $given.params }}
{{- if not (hasKey ($policy.spec.params | default dict) $param) }}
{{- fail (printf "policy %s has no parameter %q" $policy.metadata.name $param) }}
{{- end }}
{{- $_ := set $policy.spec.params $param $value }}
{{- end }}
---
{{ toYaml $policy }}
{{- end }}
{{- range keys .Values.policies }}
{{- if not (has . $known) }}
{{- fail (printf "there is no built-in policy %q; there are %s" . (join ", " $known)) }}
{{- end }}
{{- end }}
