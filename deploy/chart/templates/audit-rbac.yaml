{{- if .Values.auditEvery }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "trimtab.metadata" (dict "name" "trimtab-audit" "namespace" .Release.Namespace) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "trimtab.metadata" (dict "name" "trimtab-audit") | nindent 2 }}
rules:
  # All that it writes.
  - apiGroups: [openreports.io]
    resources: [clusterreports, reports]
    verbs: [list, create]
  - apiGroups: [openreports.io]
    resources: [clusterreports, reports]
    resourceNames: [trimtab]
    verbs: [update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create, delete]
  # How Trimtab is set up, and this role, which owns the reports.
  - apiGroups: [trimtab.dev]
    resources: [policies]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io, apps, rbac.authorization.k8s.io]
    resources: [clusterroles, deployments, validatingwebhookconfigurations]
    resourceNames: [trimtab, trimtab-audit]
    verbs: [get]
  # To notice kinds that come and go.
  - apiGroups: [apiextensions.k8s.io, apiregistration.k8s.io]
    resources: [apiservices, customresourcedefinitions]
    verbs: [list, watch]
  # What the built-in policies match or look up.
  {{- range $group, $resources := dict
    "" "limitranges namespaces nodes persistentvolumeclaims persistentvolumes pods replicationcontrollers resourcequotas serviceaccounts services"
    "admissionregistration.k8s.io" "mutatingwebhookconfigurations validatingwebhookconfigurations"
    "apps" "daemonsets deployments replicasets statefulsets"
    "apps.kruise.io" "clonesets"
    "apps.openshift.io" "deploymentconfigs"
    "argoproj.io" "rollouts"
    "autoscaling" "horizontalpodautoscalers"
    "batch" "cronjobs jobs"
    "cilium.io" "ciliumclusterwidenetworkpolicies ciliumnetworkpolicies"
    "crd.antrea.io" "clusternetworkpolicies networkpolicies"
    "crd.projectcalico.org" "globalnetworkpolicies networkpolicies"
    "gateway.networking.k8s.io" "gatewayclasses gateways grpcroutes httproutes referencegrants"
    "keda.sh" "scaledobjects"
    "monitoring.coreos.com" "podmonitors servicemonitors"
    "network.deckhouse.io" "metalloadbalancerclasses"
    "networking.k8s.aws" "applicationnetworkpolicies clusternetworkpolicies"
    "networking.k8s.io" "ingressclasses ingresses networkpolicies"
    "node.k8s.io" "runtimeclasses"
    "policy" "poddisruptionbudgets"
    "policy.networking.k8s.io" "adminnetworkpolicies clusternetworkpolicies"
    "projectcalico.org" "globalnetworkpolicies networkpolicies tier.globalnetworkpolicies tier.networkpolicies"
    "rbac.authorization.k8s.io" "clusterrolebindings clusterroles rolebindings roles"
    "scheduling.k8s.io" "priorityclasses"
    "storage.k8s.io" "storageclasses" }}
  - apiGroups: [{{ quote $group }}]
    resources: {{ splitList " " $resources | toJson }}
    verbs: [list, watch]
  {{- end }}
  # Calico's API server lists only the policies of the tiers that the reader may get.
  - apiGroups: [projectcalico.org]
    resources: [tiers]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aws-auth]
    verbs: [list, watch]
  {{- if .Values.readConfigMaps }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  {{- end }}
---
# Whoever may view a namespace may read its report.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "trimtab.metadata" (dict "name" "trimtab-audit-view" "labels" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) | nindent 2 }}
rules:
  - apiGroups: [openreports.io]
    resources: [reports]
    resourceNames: [trimtab]
    verbs: [get]
{{- range $name, $role := dict "trimtab-audit" "trimtab-audit" "trimtab-audit-lookups" "trimtab-lookups" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "trimtab.metadata" (dict "name" $name) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: trimtab-audit
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
