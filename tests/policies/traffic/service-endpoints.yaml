apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
spec:
  policy: service-endpoints
  anchors:
    - &pod {containers: [{name: app, image: "app:1", ports: [{name: web, containerPort: 8080}]}]}
    - &template {metadata: {labels: {app: shop, tier: checkout}}, spec: *pod}
    - &shop
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: shop, labels: {app: shop, team: till}}
      spec: {template: *template}
    - &front
      apiVersion: v1
      kind: Service
      metadata: {name: front}
      spec: {selector: {app: shop, tier: checkout}, ports: [{port: 80, targetPort: web}]}
    - &askew
      <<: *front
      spec: {selector: {app: shop, tier: check-out}, ports: [{port: 80, targetPort: web}]}
    - &misses {findings: [{rule: selector-misses, action: warn}]}
  defaults:
    object: *front
    facts: {complete: true, objects: [*shop]}
  cases:
    - name: a selector that matches
    - name: a slip in a value
      object: *askew
      expect:
        findings:
          - rule: selector-misses
            path: spec.selector
            message: it selects tier=check-out, but the pods of Deployment "shop" have tier=checkout.
    - name: a slip in a key
      set: {spec.selector: {app: shop, teir: checkout}}
      expect:
        findings: [{rule: selector-misses, message: [teir=checkout, "app=shop,tier=checkout"]}]
    - name: another usual key for the app's name
      set: {spec.selector: {app.kubernetes.io/name: shop}}
      expect:
        findings: [{rule: selector-misses, message: [app.kubernetes.io/name=shop, "app=shop,"]}]
    - name: but not if the selector wants both keys
      set: {spec.selector: {app: shop, app.kubernetes.io/name: shop}}
    - name: a slip among files
      during: check
      object: *askew
      facts: {objects: [*shop]}
      expect: *misses
    - name: a slip at rest
      during: audit
      object: *askew
      expect: *misses
    - name: a slip from a Rollout's pods, beside the label that Argo adds
      set: {spec.selector: {app: Shop, rollouts-pod-template-hash: 5f7c}}
      facts: {objects: [{<<: *shop, apiVersion: argoproj.io/v1alpha1, kind: Rollout}]}
      expect: *misses
    - name: a Rollout whose experiment has labels of its own
      set: {spec.selector: {app: Shop}}
      facts:
        objects:
          - &relabelled
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            metadata: {name: shop}
            spec:
              template: &rolled {metadata: {labels: {app: shop}}, spec: {containers: [{name: app}]}}
              strategy: {canary: {steps: [{experiment: {duration: 60s}}]}}
    - name: a Rollout that labels its preview pods
      set: {spec.selector: {app: Shop}}
      facts:
        objects:
          - {<<: *relabelled, spec: {template: *rolled, strategy: {blueGreen: {previewMetadata: {labels: {app: Shop}}}}}}
    - name: a Rollout with plain steps
      set: {spec.selector: {app: Shop}}
      facts: {objects: [{<<: *relabelled, spec: {template: *rolled, strategy: {canary: {steps: [{setWeight: 10}]}}}}]}
      expect: *misses
    - name: the workload's own labels in place of its pods'
      set: {metadata.name: shop-svc, spec.selector: {team: till}, spec.ports: [{port: 80}]}
      expect: *misses
    - name: a namesake whose pods have the port and other labels
      set: {metadata.name: shop, spec.selector: {app.kubernetes.io/name: shop}}
      expect: *misses
    - name: a namesake without the port is another part of the application
      set: {metadata.name: shop, spec.selector: {app: proxy}, spec.ports: [{port: 80}]}
    - name: a StatefulSet's leader labels itself
      set: {metadata.name: shop, spec.selector: {app: shop, role: leader}}
      facts: {objects: [{<<: *shop, kind: StatefulSet}]}
    - name: one label too many, of a sort that no pod gives itself
      set: {metadata.name: shop, spec.selector: {app: shop, env: live}}
      facts: {objects: [{<<: *shop, kind: StatefulSet}]}
      expect: *misses
    - name: a Service for one pod of a StatefulSet
      during: audit
      set: {spec.selector: {app: shop, statefulset.kubernetes.io/pod-name: shop-0}}
    - name: a sibling's Service, before its own workload
      set: {spec.selector.tier: catalogue}
    - name: a sibling with a near name, whose pods have their Service
      set: {metadata.name: other, spec.selector.tier: checkouts}
      facts: {objects: [*shop, *front]}
    - name: a second Service that is named after the workload
      set: {metadata.name: shop-metrics, spec.selector.tier: checkouts}
      facts: {objects: [*shop, *front]}
      expect: *misses
    - name: a near miss in another namespace
      object: *askew
      set: {metadata.namespace: staging}
    - name: an ExternalName Service ignores its selector
      object: *askew
      set: {spec.type: ExternalName}
    - name: a placeholder
      set: {metadata.name: shop, spec.selector.app: "${APP}"}
    - name: a placeholder in the pods' labels
      set: {metadata.name: shop}
      facts: {objects: [{<<: *shop, spec: {template: {metadata: {labels: {app: __APP__}}, spec: *pod}}}]}
    - name: a number for text
      set: {spec.selector.tier: 2}
    - name: an empty selector
      during: audit
      set: {spec.selector: {}}
    - name: no selector
      set: {spec.selector: null}
      expect: {noItems: true}
    - name: no cluster
      during: check
      facts: {}

    - name: an update that points the selector at nothing
      set: {spec.selector.tier: green}
      setOld: {}
      expect:
        findings: [{rule: selector-leaves-pods, message: [Deployment "shop", applied next]}]
    - name: an update of a Service that had no pods before
      set: {spec.selector.tier: green}
      setOld: {spec.selector.tier: blue}

    - name: no workload, at apply
      facts: {complete: true}
    - name: no workload, at rest
      during: audit
      facts: {complete: true}
      expect:
        findings: [{rule: selects-nothing, message: "app=shop,tier=checkout"}]
    - name: a workload scaled to zero, at rest
      during: audit
    - name: an operator's own Pods, at rest
      during: audit
      facts:
        complete: true
        objects:
          - apiVersion: v1
            kind: Pod
            metadata: {name: shop-1, labels: {app: shop, tier: checkout}, ownerReferences: [{controller: true}]}
    - name: an operator's empty Service, at rest
      during: audit
      set: {metadata.ownerReferences: [{kind: Database, name: db, controller: true}]}
      facts: {complete: true}

    - name: a new workload that its Service selects
      object: *shop
      facts: &served {complete: true, objects: [*front]}
    - name: a new workload that a Service nearly selects
      object: *shop
      facts: &nearly {complete: true, objects: [*askew]}
      expect:
        findings: [{rule: labels-miss-service, message: [Service "front", tier=check-out, tier=checkout]}]
    - name: a new Pod that a Service nearly selects
      object: {apiVersion: v1, kind: Pod, metadata: {name: shop, labels: {app: shop, tier: checkout}}, spec: *pod}
      facts: *nearly
      expect: {findings: [{rule: labels-miss-service}]}
    - name: the Service that nearly selects it has pods of its own
      object: *shop
      set: {metadata.name: other, spec.template.metadata.labels.tier: checkouts}
      facts: {objects: [*front, *shop]}
    - name: files report it once, on the Service
      during: check
      object: *shop
      facts: *nearly
    - name: a Rollout without a template
      object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: front}, spec: {workloadRef: {name: shop}}}
      setOld: {}
      facts: *nearly

    - name: an update that drops a selected label
      object: *shop
      set: {spec.template.metadata.labels.tier: null}
      setOld: {}
      facts: &both {complete: true, objects: [*front, *shop]}
      expect:
        findings: [{rule: labels-leave-service, message: [Service "front" loses its endpoints, updated next]}]
    - name: an update that adds a label
      object: *shop
      set: {spec.template.metadata.labels.version: v2}
      setOld: {}
      facts: *both
    - name: another workload still serves it
      object: *shop
      set: {spec.template.metadata.labels.tier: null}
      setOld: {}
      facts: {objects: [*front, *shop, {<<: *shop, metadata: {name: shop-canary}}]}
    - name: an update says nothing of what was broken before
      object: *shop
      set: {spec.template.metadata.labels.version: v2}
      setOld: {}
      facts: *nearly
