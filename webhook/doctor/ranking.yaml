# This file says in which step of a diagnosis a policy's finding appears, and which of the problems
# that doctor saw can be caused by the finding.
#
# A rule does not need an entry. The finding of a rule that is not named here is matched by the field
# that it is on, or else by the fields that the rule reads. If no entry matches, the finding is shown
# as "May be why" on an object that does not work.
#
# rules     are POLICY/RULE or POLICY/*. A step is "not checked" if a rule named for it is missing.
# fields    are paths without list indexes. If `kind` is given, they match only in that kind.
# step      is where the finding appears. The default is `policies`.
# explains  is a regular expression, matched against "<RULE> EVIDENCE" of each fault that doctor saw.
#           Faults that match become effects of the finding. If none matches, the finding is a note.
# depth     is cause (the default), state, suspect or advice. See Depth in model.py.
# when      says when the finding counts:
#           stuck       It is a fault if the object does not work, and else a note (the default).
#           always      It is a fault, even if the object seems to work.
#           never       It is only named at the end of the report, under "Also found".
# commands  are written as in signatures.yaml, and default to `edit OBJECT`. The commands of the
#           fault that the finding explains are added after them.
# message and repair replace the texts for a patch, and may use its values {before} and {after}.

# A missing request matters only to an HPA, and the HPA's `requests` step reports it.
- rules: [default-cpu-requests/*]
  when: never
# Doctor's steps see more than these rules: each metrics API, a Service's events, and other pods.
- rules:
    - hpa-can-scale/metrics-api-not-served
    - metrics-server/no-api-service
    - default-load-balancer-class/no-address
    - pod-spread/affinity-to-nothing
  when: never

# HPAs
- rules: [hpa-can-scale/second-hpa]
  step: only-hpa
  when: always
  commands: [get hpa -n NAMESPACE]
- rules: [hpa-can-scale/no-request, hpa-can-scale/zero-request]
  step: requests
  commands: [edit TARGET -n NAMESPACE]
- rules: [hpa-can-scale/no-such-container]
  step: requests
# If pods are Pending already, the finding on their workload explains that.
- rules: [pod-spread/hpa-maximum-out-of-reach]
  depth: advice
- rules:
    - hpa-metric-namespace/names-other-namespace
    - hpa-metric-namespace/object-in-other-namespace
    - hpa-metric-namespace/object-missing
    - hpa-metric-namespace/selector-other-namespace
    - hpa-can-scale/metric-api-version
  step: custom-object
  when: always
- kind: HorizontalPodAutoscaler
  fields: [spec.scaleTargetRef]
  step: target
  explains: <(no-target|cannot-get-scale|ambiguous-selector)>
  commands: []

# Add-ons
- rules: [metrics-server/hostname-first, metrics-server/insecure-tls]
  step: metrics-server-flags
  depth: advice
- rules: [metrics-server/*, add-on-flags/*]
  step: metrics-server-flags
- rules: [cluster-autoscaler/region-empty, cluster-autoscaler/region-is-zone, cluster-autoscaler/region-differs]
  step: autoscaler-config
  when: always
# A release for another minor version often works.
- rules: [cluster-autoscaler/version]
  step: autoscaler-config
  explains: &down <(add-on-not-ready|not-ready|crashing|exited)>
  depth: state
- rules: [cluster-autoscaler/ca-bundle]
  step: autoscaler-config
  explains: <(add-on-not-ready|not-ready|crashing|exited|ca-bundle-missing)>
  message: cluster-autoscaler mounts {before}, which these nodes do not have.
  repair: Mount {after} instead.
- rules: [cluster-autoscaler/aws-auth-unreadable, cluster-autoscaler/aws-auth-groups, cluster-autoscaler/aws-auth-path]
  step: aws-auth
- rules: [cluster-autoscaler/*, add-on-flags/*]
  step: autoscaler-config
- rules: [add-on-flags/*]
  step: pods-ready
  explains: *down

# Services and Ingresses
- rules: [default-load-balancer-class/no-class, default-load-balancer-class/unknown-class]
  step: class
- rules: [default-load-balancer-class/add-class]
  step: class
  message: this Service has no class, and the default for new ones is "{after}".
- rules: [load-balancer-ports/*]
  step: controller
  explains: <(no-address|controller-silent)>
# These faults break traffic while every status looks right, and doctor sends no traffic.
- rules: [service-target-ports/wrong-number]
  step: endpoints
  when: always
  depth: state
- rules: [route-backends/unknown-port]
  step: backends
  when: always
- rules: [ingress-rules/pattern-in-plain-path, ingress-rules/misspelt-tls-host]
  step: backends
  when: always
  depth: state
- kind: Service
  fields: [spec.selector]
  step: endpoints
  explains: <(no-pods|no-selector)>
- rules: [service-target-ports/unknown-name, service-target-ports/no-such-port]
  step: endpoints
  explains: <no-endpoints>
- kind: Ingress
  fields: [spec.ingressClassName]
  step: address
  explains: <no-address>
- kind: Ingress
  fields: [spec.rules.http.paths.backend, spec.defaultBackend]
  step: backends
  explains: <backend-down>

# Doctor has no steps for the kinds that these findings are on, and each finding breaks its object.
- rules: [keda-can-scale/no-request]
  when: always
  commands: [edit TARGET -n NAMESPACE]
- kind: ScaledObject
  fields: [spec.scaleTargetRef]
  when: always
- rules: [keda-can-scale/*, network-policy-rules/type-not-listed, pod-monitors/*, service-monitors/*]
  when: always
- fields: [spec.rules.backendRefs]
  when: always

# Scheduling. These patterns match the scheduler's message, which says why each node was rejected.
- rules: [topology-key/spread-on-no-node, topology-key/affinity-on-no-node]
  step: topology-keys
  explains: <(unschedulable|no-room)>
- rules: [topology-key/ignored-on-no-node]
  step: topology-keys
  depth: advice
# A deprecated key is harmless while nodes have it.
- rules: [topology-key/*]
  depth: advice
- fields: [podSpec.nodeSelector, podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution]
  step: scheduled
  explains: node affinity/selector|<no-nodes>
- fields: [podSpec.tolerations]
  step: scheduled
  explains: untolerated taint|<no-nodes>
- fields: [podSpec.topologySpreadConstraints]
  step: scheduled
  explains: topology spread constraints
- fields: [podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution]
  step: affinity
  explains: pod affinity rules
- fields: [podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution]
  step: anti-affinity
  explains: anti-affinity rules
# A mistake in any other affinity term does not keep a pod from being scheduled.
- fields: [podSpec.affinity]
  depth: advice
- fields: [podSpec.containers.ports.hostPort, podSpec.hostNetwork]
  step: scheduled
  explains: have free ports
- rules: [pod-references/misspelt-claim, pod-references/claim-not-found]
  step: scheduled
  explains: <volume-unbound>
- kind: PersistentVolumeClaim
  fields: [spec]
  step: scheduled
  explains: <volume-unbound>
  commands: [describe OBJECT]

# Pods that are refused, or do not start
- rules: [resource-units/*]
  step: pods-ready
  explains: <(no-room|out-of-memory|not-ready|crashing|exited)>
- fields: [podSpec.serviceAccountName, podSpec.serviceAccount]
  step: pods-created
  explains: <pods-refused>.*service ?account
- fields: [podSpec.priorityClassName, podSpec.runtimeClassName]
  step: pods-created
  explains: <pods-refused>.*(Priority|Runtime)Class
- fields: [podSpec.containers.resources]
  step: pods-created
  explains: <quota>.*must specify|<pods-refused>.*(usage per|must be less than)
- fields: [podSpec.securityContext, podSpec.containers.securityContext]
  step: pods-ready
  explains: <container-config>.*root
- fields: [podSpec.imagePullSecrets]
  step: pods-ready
  explains: <image-pull>
- fields: [podSpec.containers.env, podSpec.containers.envFrom]
  step: pods-ready
  explains: <(container-config|not-ready|crashing|exited)>
- fields: [podSpec.volumes, podSpec.containers.volumeMounts]
  step: pods-ready
  explains: <(container-config|not-ready|crashing|exited|volume-unbound)>|ReadWriteOncePod
- fields:
    - podSpec.containers.readinessProbe
    - podSpec.containers.livenessProbe
    - podSpec.containers.startupProbe
    - podSpec.containers.command
    - podSpec.containers.args
  step: pods-ready
  explains: *down
