apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
metadata:
  name: hpa-metric-namespace
spec:
  policy: hpa-metric-namespace
  anchors:
    - &rabbitmq {apiVersion: v1, kind: Service, metadata: {name: rabbitmq, namespace: rabbitmq}}
    - &local {<<: *rabbitmq, metadata: {name: rabbitmq}}
    - &here {complete: true, objects: [*local]}
    - &target {type: Value, value: "10"}
  defaults:
    object:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: scaler, namespace: default}
      spec:
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
        maxReplicas: 4
        metrics:
          - &metric
            type: Object
            object:
              describedObject: {apiVersion: v1, kind: Service, name: rabbitmq}
              metric: {name: queue_depth}
              target: *target
    facts: {complete: true, objects: [*rabbitmq]}
  cases:
    # Where the described object lives
    - name: the Service is in another namespace
      expect: &denied
        findings:
          - rule: object-in-other-namespace
            action: deny
            path: spec.metrics[0].object.describedObject
            message: ['Service "rabbitmq"', 'namespace "rabbitmq"', '"default"', External metric]
    - name: the same HPA beside the Service is fine
      set: {metadata.namespace: rabbitmq}
    - name: a Service in both namespaces is fine
      facts: {complete: true, objects: [*rabbitmq, *local]}
    - name: files that hold the Service elsewhere are enough to deny
      facts: {objects: [*rabbitmq]}
      expect: *denied
    - name: every metric is reported
      set: {spec.metrics: [*metric, {type: Resource, resource: {name: cpu}}, *metric]}
      expect:
        findings:
          - {rule: object-in-other-namespace, path: "spec.metrics[0].object.describedObject"}
          - {rule: object-in-other-namespace, path: "spec.metrics[2].object.describedObject"}
    - name: the kind's letter case does not matter
      set: {"spec.metrics[0].object.describedObject.kind": service}
      expect: &deniedSomehow
        findings: [{rule: object-in-other-namespace, action: deny}]
    - name: a missing apiVersion is the core group
      set: {"spec.metrics[0].object.describedObject.apiVersion": null}
      expect: *denied
    - name: the version does not matter
      set:
        spec.metrics[0].object.describedObject:
          {apiVersion: networking.k8s.io/v1beta1, kind: Ingress, name: rabbitmq}
      facts:
        complete: true
        objects: [{<<: *rabbitmq, apiVersion: networking.k8s.io/v1, kind: Ingress}]
      expect: *deniedSomehow
    - name: the metrics API's group has no Service, and does not hide it
      facts: &files {objects: [*rabbitmq]}
      set: &metricsGroup {"spec.metrics[0].object.describedObject.apiVersion": custom.metrics.k8s.io/v1beta1}
      expect: *denied
    - name: nor does it with two slashes
      facts: *files
      set: {"spec.metrics[0].object.describedObject.apiVersion": custom.metrics.k8s.io/v1/beta1}
      expect: *denied
    - name: nor does another of Kubernetes' groups
      facts: *files
      set: {"spec.metrics[0].object.describedObject.apiVersion": apps/v1}
      expect: *denied
    - name: nor does a custom group that the cluster serves without that kind
      facts: {complete: true, objects: [*rabbitmq], apiGroups: [monitoring.coreos.com]}
      set: {"spec.metrics[0].object.describedObject.apiVersion": monitoring.coreos.com/v1}
      expect: *denied
    - name: a Deployment is found without an apiVersion
      facts: {objects: [{<<: *rabbitmq, apiVersion: apps/v1, kind: Deployment}]}
      set: {"spec.metrics[0].object.describedObject": {kind: Deployment, name: rabbitmq}}
      expect: *deniedSomehow
    - name: a custom resource is found by its kind too
      facts: {objects: [{<<: *rabbitmq, apiVersion: example.com/v1, kind: Queue}]}
      set: {<<: *metricsGroup, "spec.metrics[0].object.describedObject.kind": Queue}
      expect: *deniedSomehow
    - name: beside the Service, a wrong apiVersion is not this policy's business
      set: {<<: *metricsGroup, metadata.namespace: rabbitmq}
    - name: Knative's Service is not the built-in one
      set: &knative {"spec.metrics[0].object.describedObject.apiVersion": serving.knative.dev/v1}
      facts: {complete: true, objects: [*rabbitmq, {<<: *local, apiVersion: serving.knative.dev/v1}]}
    - name: not in files that lack it
      set: *knative
      facts: *files
      expect:
        notChecked: [{rule: object-in-other-namespace}, {rule: object-missing}]
    - name: and not before Knative is installed
      set: {"spec.metrics[0].object.describedObject.apiVersion": serving.knative.dev/v1}
      expect: &missing
        findings:
          - {rule: object-missing, action: warn, message: ['"rabbitmq"', '"default"', External metric]}
    - name: a custom resource in another namespace
      set: &queue
        spec.metrics[0].object.describedObject: {apiVersion: example.com/v1, kind: Queue, name: rabbitmq}
      facts: {complete: true, objects: [{<<: *rabbitmq, apiVersion: example.com/v1, kind: Queue}]}
      expect: *deniedSomehow
    - name: a custom resource in its own
      set: *queue
      facts:
        complete: true
        objects: [{apiVersion: example.com/v1, kind: Queue, metadata: {name: rabbitmq, namespace: default}}]
    - name: a cluster-scoped object is in no other namespace
      set: {"spec.metrics[0].object.describedObject": {apiVersion: v1, kind: Node, name: one}}
      facts: {complete: true, objects: [{apiVersion: v1, kind: Node, metadata: {name: one}}]}

    # What only warns, or cannot be told
    - name: an object that exists nowhere yet
      facts: {complete: true}
      expect: *missing
    - name: the one elsewhere has the HPA's name
      set: {metadata.name: rabbitmq}
      expect: &copy
        findings: [{rule: object-missing, action: warn, message: ['"default"', 'in "rabbitmq"']}]
    - name: the one elsewhere has the target's name
      set: {spec.scaleTargetRef.name: rabbitmq}
      expect: *copy
    - name: the one elsewhere shares the HPA's app label
      set: {metadata.labels: {app: shop}}
      facts: &labelled
        complete: true
        objects:
          - &shop {<<: *rabbitmq, metadata: {name: rabbitmq, namespace: rabbitmq, labels: {app: shop}}}
      expect: *copy
    - name: the one elsewhere has another app label
      set: {metadata.labels: {app: billing}}
      facts: *labelled
      expect: *denied
    - name: the one elsewhere has an app label, and the HPA none
      facts: *labelled
      expect: *denied
    - name: it shares the HPA's app.kubernetes.io/name
      set: {metadata.labels: {app.kubernetes.io/name: shop}}
      facts:
        complete: true
        objects:
          - <<: *rabbitmq
            metadata: {name: rabbitmq, namespace: rabbitmq, labels: {app.kubernetes.io/name: shop}}
      expect: *copy
    - name: it shares the target's app label
      facts:
        complete: true
        objects:
          - *shop
          - {apiVersion: apps/v1, kind: Deployment, metadata: {name: worker, labels: {app: shop}}}
      expect: *copy
    - name: the target has another app label
      facts:
        complete: true
        objects:
          - *shop
          - {apiVersion: apps/v1, kind: Deployment, metadata: {name: worker, labels: {app: billing}}}
      expect: *denied
    - name: sharing some other label makes no copy
      set: {metadata.labels: {team: a}}
      facts:
        complete: true
        objects: [{<<: *rabbitmq, metadata: {name: rabbitmq, namespace: rabbitmq, labels: {team: a}}}]
      expect: *denied
    - name: what files merely lack is not checked
      facts: {}
      expect:
        notChecked:
          - {rule: object-in-other-namespace, cause: absent, reason: rabbitmq}
          - {rule: object-missing, cause: absent}
    - name: Services that cannot be read never deny
      facts: {complete: true, objects: [*rabbitmq], forbidden: [Service]}
      expect:
        notChecked:
          - {rule: object-in-other-namespace, cause: unknown}
          - {rule: object-missing, cause: unknown}

    # Release tools
    - name: Helm applies an Ingress after the HPA
      facts: &ingressElsewhere
        complete: true
        objects: [{<<: *rabbitmq, apiVersion: networking.k8s.io/v1, kind: Ingress}]
      set:
        <<: &onIngress
          spec.metrics[0].object.describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: rabbitmq}
        metadata.annotations: &helm {meta.helm.sh/release-name: shop}
      expect: *copy
    - name: a rendered chart has only Helm's label
      facts: *ingressElsewhere
      set: {<<: *onIngress, metadata.labels: {app.kubernetes.io/managed-by: Helm}}
      expect: *copy
    - name: Argo CD does the same
      facts: *ingressElsewhere
      set: {<<: *onIngress, metadata.annotations: &argo {argocd.argoproj.io/tracking-id: shop}}
      expect: *copy
    - name: also where it tracks by label
      facts: *ingressElsewhere
      set: {<<: *onIngress, metadata.labels: {app.kubernetes.io/instance: shop}}
      expect: *copy
    - name: and so does Flux
      facts: *ingressElsewhere
      set: {<<: *onIngress, metadata.labels: &flux {kustomize.toolkit.fluxcd.io/name: shop}}
      expect: *copy
    - name: Helm applies a Service first, so it is not on its way
      set: {metadata.annotations: *helm}
      expect: *denied
    - name: even if the HPA has the Service's name
      set: &namesake {metadata.annotations: *helm, metadata.name: rabbitmq}
      expect: *denied
    - name: unless the same HPA is beside that Service, which an operator may make here too
      facts:
        complete: true
        objects: [*rabbitmq, {<<: *rabbitmq, apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler}]
      set: *namesake
      expect: *copy
    - name: nor under Argo CD
      set: {metadata.annotations: *argo}
      expect: *denied
    - name: nor under Flux
      set: {metadata.labels: *flux}
      expect: *denied
    - name: a StatefulSet follows the HPA under Helm
      facts: &setElsewhere {complete: true, objects: [{<<: *rabbitmq, apiVersion: apps/v1, kind: StatefulSet}]}
      set:
        <<: &onSet {"spec.metrics[0].object.describedObject": {apiVersion: apps/v1, kind: StatefulSet, name: rabbitmq}}
        metadata.annotations: *helm
      expect: *copy
    - name: but precedes it under Flux
      facts: *setElsewhere
      set: {<<: *onSet, metadata.labels: *flux}
      expect: *deniedSomehow
    - name: a StatefulSet's Pod follows too
      facts: {complete: true, objects: [{apiVersion: v1, kind: Pod, metadata: {name: db-0, namespace: rabbitmq}}]}
      set:
        spec.metrics[0].object.describedObject: {apiVersion: v1, kind: Pod, name: db-0}
        metadata.annotations: *helm
      expect: *copy
    - name: an early sync wave precedes the Service
      set: {metadata.annotations: {<<: *argo, argocd.argoproj.io/sync-wave: "-1"}}
      expect: *copy
    - name: a late one does not
      set: {metadata.annotations: {<<: *argo, argocd.argoproj.io/sync-wave: "2"}}
      expect: *denied
    - name: a hook may precede it
      set: {metadata.annotations: {helm.sh/hook: pre-install}}
      expect: *copy
    - name: a namespace that is spelled out is denied under any tool
      set: {<<: *onIngress, "spec.metrics[0].object.describedObject.namespace": queue, metadata.annotations: *helm}
      expect:
        findings: [{rule: names-other-namespace, action: deny}]

    # Metrics that an annotation configures
    - name: the object is a placeholder
      set: &configured {metadata.annotations: {metric-config.object.queue_depth.prometheus/query: sum(depth)}}
    - name: it need not exist
      set: *configured
      facts: {complete: true}
    - name: its selector is the adapter's business
      set: {<<: *configured, "spec.metrics[0].object.metric.selector.matchLabels": {namespace: queue}}
    - name: the annotation is for another metric
      set: {<<: *configured, "spec.metrics[0].object.metric.name": queue}
      expect: *denied
    - name: or for another type of metric
      set: {metadata.annotations: {metric-config.pods.queue_depth.json-path/path: /metrics}}
      expect: *denied
    - name: a second metric is still judged
      set:
        <<: *configured
        spec.metrics:
          - {object: {describedObject: {kind: Pod, name: unused}, metric: {name: queue_depth}}}
          - {object: {describedObject: {kind: Service, name: rabbitmq}, metric: {name: consumers}}}
      expect:
        findings: [{rule: object-in-other-namespace, path: "spec.metrics[1].object.describedObject"}]
    - name: the skipper collector does read its Ingress
      facts: *ingressElsewhere
      set: {<<: *onIngress, metadata.annotations: {metric-config.object.queue_depth.skipper/interval: 30s}}
      expect: *deniedSomehow

    # References that spell out a namespace
    - name: kind Namespace names another
      facts: &queueExists {objects: [{apiVersion: v1, kind: Namespace, metadata: {name: queue}}]}
      set: &otherNamespace
        spec.metrics[0].object.describedObject: {apiVersion: v1, kind: Namespace, name: queue}
      expect: &spelled
        findings:
          - rule: names-other-namespace
            action: deny
            path: spec.metrics[0].object.describedObject
            message: ['"queue"', '"default"', External metric]
    - name: kind Namespace has a placeholder name
      set: *otherNamespace
    - name: without a cluster, that cannot be told
      facts: {}
      set: *otherNamespace
      expect:
        notChecked: [{rule: names-other-namespace, cause: absent}]
    - name: kind Namespace names its own
      facts: {}
      set: {"spec.metrics[0].object.describedObject": {apiVersion: v1, kind: Namespace, name: default}}
    - name: a namespace key names another
      set: {"spec.metrics[0].object.describedObject.namespace": queue}
      expect: *spelled
    - name: it does so though a local Service has the name
      facts: *here
      set: {"spec.metrics[0].object.describedObject.namespace": queue}
      expect: *spelled
    - name: a namespace key names its own
      facts: *here
      set: {"spec.metrics[0].object.describedObject.namespace": default}
    - name: the key survives only in the last-applied annotation
      facts: *here
      set:
        metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]: >-
          {"spec": {"metrics": [{"type": "Resource"}, {"object": {"describedObject":
          {"kind": "Service", "name": "rabbitmq", "namespace": "queue"}}}]}}
      expect: *spelled
    - name: the annotation has no such key
      facts: *here
      set:
        metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]: >-
          {"spec": {"metrics": [{"object": {"describedObject": {"kind": "Service", "name": "rabbitmq"}}}]}}
    - name: the annotation's key is on a reference that has since been edited away
      facts: *here
      set:
        metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]: >-
          {"spec": {"metrics": [{"object": {"describedObject":
          {"kind": "Service", "name": "kafka", "namespace": "queue"}}}]}}
    - name: an annotation that is no JSON is ignored
      facts: *here
      set: {'metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]': "{oops"}
    - name: other/name
      set: {"spec.metrics[0].object.describedObject.name": queue/rabbitmq}
      expect: *spelled
    - name: name.other.svc
      set: {"spec.metrics[0].object.describedObject.name": rabbitmq.queue.svc}
      expect: *spelled
    - name: name.other.svc.cluster.local
      set: {"spec.metrics[0].object.describedObject.name": rabbitmq.queue.svc.cluster.local}
      expect: *spelled
    - name: name.own.svc crosses no namespace, but never resolves
      facts: *here
      set: {"spec.metrics[0].object.describedObject.name": rabbitmq.default.svc}
      expect:
        findings: [{rule: object-missing, action: warn}]
    - name: an Ingress may have such dots in its name
      set:
        spec.metrics[0].object.describedObject:
          {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop.queue.svc}
      facts:
        objects: [{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop.queue.svc}}]

    # Selectors
    - name: an Object metric's labels pick another namespace
      facts: *here
      set: &pickQueue {"spec.metrics[0].object.metric.selector": &queueLabel {matchLabels: {namespace: queue}}}
      expect: &picked
        findings:
          - rule: selector-other-namespace
            action: deny
            message: ['"queue"', '"default"', External metric, namespaceLabels]
    - name: the adapter scopes by another label
      facts: *here
      params: {namespaceLabels: [exported_namespace]}
      set: *pickQueue
    - name: they pick its own
      facts: *here
      set: {"spec.metrics[0].object.metric.selector.matchLabels": {namespace: default}}
    - name: they pick by another label
      facts: *here
      set: &pickTenant {"spec.metrics[0].object.metric.selector.matchLabels": {tenant: queue}}
    - name: that label is configured to hold a namespace
      facts: *here
      params: {namespaceLabels: [tenant]}
      set: *pickTenant
      expect: *picked
    - name: a Pods metric's labels pick another namespace
      set:
        spec.metrics[0]:
          type: Pods
          pods: {metric: {name: depth, selector: {matchLabels: {kubernetes_namespace: queue}}}}
      expect: *picked
    - name: a Pods metric without a selector
      set: {"spec.metrics[0]": {type: Pods, pods: {metric: {name: depth}}}}
      expect: {noItems: true}
    - name: an expression picks only others
      facts: *here
      set:
        spec.metrics[0].object.metric.selector.matchExpressions:
          - {key: namespace, operator: In, values: [queue, jobs]}
      expect: *picked
    - name: an expression picks its own among others
      facts: *here
      set:
        spec.metrics[0].object.metric.selector.matchExpressions:
          - {key: namespace, operator: In, values: [queue, default]}
    - name: in a file, a pipeline may yet fill in the HPA's own namespace
      during: check
      facts: *here
      set: &unfilled {"spec.metrics[0].object.metric.selector.matchLabels.namespace": "${NAMESPACE}"}
    - name: so it may for the described object
      during: check
      set: {"spec.metrics[0].object.describedObject.name": "rabbitmq.${NAMESPACE}.svc"}
    - name: in a cluster, nothing will
      facts: *here
      set: *unfilled
      expect:
        findings: [{rule: selector-other-namespace, action: deny}]
    - name: an expression excludes its own
      facts: *here
      set:
        spec.metrics[0].object.metric.selector.matchExpressions:
          - {key: namespace, operator: NotIn, values: [default]}
      expect:
        findings: [{rule: selector-other-namespace, action: deny, message: only other namespaces}]
    - name: an expression excludes another, or only asks for the label
      facts: *here
      set:
        spec.metrics[0].object.metric.selector.matchExpressions:
          - {key: namespace, operator: NotIn, values: [queue]}
          - {key: namespace, operator: Exists}

    # Other metrics
    - name: an External metric may pick another namespace
      set: &external
        spec.metrics[0]: {type: External, external: {metric: {name: depth, selector: *queueLabel}}}
    - name: unless denyExternal is on
      params: {denyExternal: true}
      set: *external
      expect:
        findings:
          - {rule: external-other-namespace, action: deny, message: ['"queue"', '"default"']}
    - name: with denyExternal it may pick its own
      params: {denyExternal: true}
      set: {<<: *external, metadata.namespace: queue}
    - name: KEDA's selector picks no namespace
      params: {denyExternal: true}
      set:
        spec.metrics[0]:
          type: External
          external: {metric: {name: s0-depth, selector: {matchLabels: {scaledobject.keda.sh/name: queue}}}}
    - name: a CPU metric refers to nothing
      set: {"spec.metrics[0]": {type: Resource, resource: {name: cpu}}}
      expect: {noItems: true}
    - name: an HPA without metrics
      set: {spec.metrics: null}
      expect: {noItems: true}

    # Parameters
    - name: an allowed namespace may hold the object
      params: &allowed {allowedNamespaces: [rabbitmq, queue]}
    - name: it may be spelled out
      params: *allowed
      facts: *queueExists
      set: *otherNamespace
    - name: it may be picked
      params: *allowed
      facts: *here
      set: *pickQueue
    - name: it may be picked by an External metric
      params: {<<: *allowed, denyExternal: true}
      set: *external
    - name: allowing another namespace does not help
      params: {allowedNamespaces: [monitoring]}
      expect: *denied
    - name: the other namespace can be kept secret
      params: {revealNamespace: false}
      facts: &tenant
        complete: true
        objects: [{<<: *rabbitmq, metadata: {name: rabbitmq, namespace: acme}}]
      expect:
        findings:
          - {rule: object-in-other-namespace, action: deny, message: another namespace, notInMessage: acme}
    - name: in the warning too
      params: {revealNamespace: false}
      facts: *tenant
      set: {metadata.name: rabbitmq}
      expect:
        findings: [{rule: object-missing, notInMessage: acme}]

    # Updates, modes and exemptions
    - name: an update that brings the mistake is denied
      setOld: {spec.metrics: []}
      expect: *denied
    - name: an update of an HPA that had it already is allowed
      setOld: {spec.maxReplicas: 2}
      expect: &inherited
        findings: [{rule: object-in-other-namespace, action: warn, message: did not introduce}]
    - name: so is one that only corrects its apiVersion
      setOld: *metricsGroup
      expect: *inherited
    - name: one wrong name in place of another is new
      setOld: {"spec.metrics[0].object.describedObject.name": kafka}
      facts: {complete: true, objects: [*rabbitmq, {<<: *rabbitmq, metadata: {name: kafka, namespace: rabbitmq}}]}
      expect: *denied
    - name: an HPA being deleted is let through
      setOld: {spec.metrics: []}
      set: {metadata.deletionTimestamp: "2025-01-01T00:00:00Z"}
    - name: warn mode says what it would do
      mode: warn
      expect: &warned
        findings: [{rule: object-in-other-namespace, action: warn, message: would deny}]
    - name: kube-system gets a warning at most
      set: {metadata.namespace: kube-system}
      expect: *warned
    - name: a namespace can be in warn mode
      facts:
        complete: true
        objects:
          - *rabbitmq
          - {apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {trimtab.dev/mode: warn}}}
      expect: *warned
    - name: an HPA can opt out
      set: {metadata.annotations: {trimtab.dev/skip: hpa-metric-namespace}}
      expect: {optedOut: true}
