apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
metadata:
  name: node-labels
spec:
  policy: node-labels
  anchors:
    - &old failure-domain.beta.kubernetes.io/zone
    - &node
      apiVersion: v1
      kind: Node
      metadata:
        name: one
        labels: {topology.kubernetes.io/zone: east, kubernetes.io/os: linux, kubernetes.io/arch: amd64, pool: workers, size: m5.large}
    - &oldZone {matchExpressions: [{key: *old, operator: In, values: [east]}]}
    - &newZone {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [west, east]}]}
    - &hard podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms
    - &soft podSpec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution
    - &spec {template: {spec: {containers: [{name: app}]}}}
    - &daemons {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: *spec}
    - &nightly {apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {jobTemplate: {spec: *spec}}}
  defaults:
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: *spec}
    facts: {complete: true, objects: [*node]}
  cases:
    - name: labels that nodes have
      set: {podSpec.nodeSelector: {pool: workers}, *hard : [*newZone]}
    - name: files without Nodes
      during: check
      set: {podSpec.nodeSelector: {*old : east, disk: ssd}}
      facts: {}
    - name: placeholders, numbers and empty lists
      set:
        podSpec.nodeSelector: {"${KEY}": a, pool: __WORKERS__, size: 3}
        *hard : []
        *soft : [{weight: 1}, {preference: {matchExpressions: [{}]}}]

    - name: a deprecated key in a nodeSelector
      set: {podSpec.nodeSelector: {*old : east}}
      expect: {findings: [{rule: deprecated-label, action: warn, message: [stay Pending, Use "topology.kubernetes.io/zone"]}]}
    - name: in required affinity
      object: *nightly
      set: {*hard : [*oldZone]}
      expect: {findings: [{rule: deprecated-label}]}
    - name: in a preference
      set: {*soft : [{weight: 1, preference: *oldZone}]}
      expect: {findings: [{rule: deprecated-label, message: preference is ignored}]}
    - name: in a DaemonSet
      object: *daemons
      set: {podSpec.nodeSelector: {beta.kubernetes.io/os: linux}}
      expect: {findings: [{rule: deprecated-label, message: gets no pods}]}
    - name: a deprecated key that nodes still have
      set: {podSpec.nodeSelector: {*old : east}}
      facts: {objects: [*node, {<<: *node, metadata: {name: old, labels: {*old : east}}}]}
    - name: one term for old nodes and one for new
      set: {*hard : [*oldZone, *newZone], *soft : [{weight: 1, preference: *oldZone}, {weight: 1, preference: *newZone}]}
    - name: a term on the node's name
      set: {*hard : [*oldZone, {matchFields: [{key: metadata.name, operator: In, values: [one]}]}]}
    - name: NotIn and DoesNotExist need no label
      set: {*hard : [{matchExpressions: [{key: *old, operator: NotIn, values: [a]}, {key: gpu, operator: DoesNotExist}]}]}

    - name: a value in the wrong case
      set: {podSpec.nodeSelector: {kubernetes.io/os: Linux}}
      expect: {findings: [{rule: misspelt-label, message: Write "kubernetes.io/os=linux"}]}
    - name: an architecture as uname has it
      set: {podSpec.nodeSelector: {kubernetes.io/arch: x86_64}}
      expect: {findings: [{rule: misspelt-label, message: arch=amd64}]}
    - name: a misspelt standard key
      object: *daemons
      set: {*hard : [{matchExpressions: [{key: topology.kubernetes.io/zones, operator: Exists}]}]}
      expect: {findings: [{rule: misspelt-label, message: Write "topology.kubernetes.io/zone"}]}
    - name: a pool or size that an autoscaler may add
      set: {podSpec.nodeSelector: {pool: batch, size: m5.xlarge, karpenter.sh/capacity-type: spot}}

    - name: an unknown key
      set: {*hard : [{matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]}]}
      expect: {findings: [{rule: unknown-label, message: '"cores"'}]}
    - name: a key that comes on demand
      set: {podSpec.nodeSelector: {example.com/gpu: "true"}}
      params: {onDemand: [example.com/]}
    - name: a DaemonSet for nodes that may come
      object: *daemons
      set: {podSpec.nodeSelector: {gpu: "true"}}
    - name: a preference for nodes that may come
      set: {*soft : [{weight: 1, preference: {matchExpressions: [{key: gpu, operator: Exists}]}}]}
    - name: scaled to zero
      set: {podSpec.nodeSelector: {gpu: "true"}, spec.replicas: 0}

    - name: at rest, a value that no node has
      during: audit
      set: {podSpec.nodeSelector: {pool: batch}}
      expect: {findings: [{rule: no-such-node, message: '"pool" set to "batch"'}]}
    - name: at rest, a key that never came
      during: audit
      set: {*hard : [{matchExpressions: [{key: nvidia.com/gpu.present, operator: Exists}]}]}
      expect: {findings: [{rule: no-such-node}]}
    - name: at rest, a pool that is empty between jobs
      during: audit
      object: *nightly
      set: {podSpec.nodeSelector: {pool: batch}}
    - name: at rest, a Pod that has finished
      during: audit
      object: {apiVersion: v1, kind: Pod, metadata: {name: once}, spec: {containers: [{name: app}]}, status: {phase: Succeeded}}
      set: {podSpec.nodeSelector: {pool: batch}}

    - name: the labels are only on a tainted node
      during: audit
      set: {podSpec.nodeSelector: {pool: gpu}}
      facts: &pools
        complete: true
        objects:
          - {<<: *node, metadata: {name: one, labels: {kubernetes.io/hostname: one, pool: workers, disk: ssd}}}
          - <<: *node
            metadata: {name: two, labels: {kubernetes.io/hostname: two, pool: gpu}}
            spec: {taints: [{key: example.com/gpu, value: "yes", effect: NoSchedule}]}
      expect: {findings: [{rule: no-usable-node, message: has a taint}]}
    - name: the taint is tolerated
      during: audit
      set: {podSpec.nodeSelector: {pool: gpu}, podSpec.tolerations: [{key: example.com/gpu, operator: Exists}]}
      facts: *pools
    - name: the API server may add the toleration for a resource
      during: audit
      set: {podSpec.nodeSelector: {pool: gpu}, "podSpec.containers[0].resources": {limits: {example.com/gpu: 1}}}
      facts: *pools
    - name: the pods run all the same
      during: audit
      set: {podSpec.nodeSelector: {pool: gpu}, status.readyReplicas: 1}
      facts: *pools
    - name: each label is on another node
      during: audit
      set: {podSpec.nodeSelector: {pool: gpu, disk: ssd}, *hard : [{matchExpressions: [{key: pool, operator: Exists}]}]}
      facts: *pools
      expect: {findings: [{rule: no-usable-node, message: all these labels at once}]}
