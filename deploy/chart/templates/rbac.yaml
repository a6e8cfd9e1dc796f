apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "trimtab.namespaced" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "trimtab.metadata" (dict "name" "trimtab") | nindent 2 }}
rules:
  - apiGroups: [trimtab.dev]
    resources: [policies]
    verbs: [list, watch]
  - apiGroups: [trimtab.dev]
    resources: [policies/status]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [trimtab]
    verbs: [list, watch, patch]
  # To notice kinds that come and go.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  # To tell a requester only of namespaces that they may read.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # What the built-in policies keep in the cache.
  - apiGroups: [""]
    resources: [limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes,
                replicationcontrollers, resourcequotas, serviceaccounts, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses, networkpolicies]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [network.deckhouse.io]
    resources: [metalloadbalancerclasses]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # The same of add-ons, where the cluster has them.
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list, watch]
  - apiGroups: [apps.kruise.io]
    resources: [clonesets]
    verbs: [list, watch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [grpcroutes, httproutes]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list, watch]
  - apiGroups: [monitoring.coreos.com]
    resources: [podmonitors, servicemonitors]
    verbs: [list, watch]
  # What is looked up on demand: what a Pod was made from, and a ReplicaSet that an HPA scales.
  - apiGroups: [apps]
    resources: [controllerrevisions, replicasets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  # A network plugin's own policies are looked up before a warning that pods have no DNS.
  - apiGroups: [cilium.io]
    resources: [ciliumclusterwidenetworkpolicies, ciliumnetworkpolicies]
    verbs: [list]
  - apiGroups: [crd.antrea.io, crd.projectcalico.org, networking.k8s.aws, policy.networking.k8s.io,
                projectcalico.org]
    resources: [adminnetworkpolicies, applicationnetworkpolicies, clusternetworkpolicies,
                globalnetworkpolicies, networkpolicies, tier.globalnetworkpolicies,
                tier.networkpolicies]
    verbs: [list]
  # Calico's API server lists only the policies of the tiers that the reader may get.
  - apiGroups: [projectcalico.org]
    resources: [tiers]
    verbs: [get]
  {{- if .Values.readConfigMaps }}
  # Only the names of their keys are kept.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  {{- end }}
---
# Gathers the rights that operators grant for their own policies' lookups.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "trimtab.metadata" (dict "name" "trimtab-lookups") | nindent 2 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        trimtab.dev/aggregate-to-lookups: "true"
{{- range list "trimtab" "trimtab-lookups" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "trimtab.metadata" (dict "name" .) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ . }}
subjects:
  - kind: ServiceAccount
    name: trimtab
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "trimtab.namespaced" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "trimtab.secret" . }}]
    {{- if include "trimtab.suppliedSecret" . }}
    verbs: [list, watch]
    {{- else }}
    # The server creates it by server-side apply, where resourceNames holds for create too.
    verbs: [list, watch, create, patch]
    {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "trimtab.namespaced" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab
subjects:
  - kind: ServiceAccount
    name: trimtab
    namespace: {{ quote .Release.Namespace }}
