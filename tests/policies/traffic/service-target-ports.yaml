apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
spec:
  policy: service-target-ports
  anchors:
    - &app
      name: app
      image: "app:1"
      ports: [{name: web, containerPort: 8080}]
      readinessProbe: {httpGet: {port: web}}
    - &labelled {metadata: {labels: {app: shop}}}
    - &shop
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: shop}
      spec: {selector: {matchLabels: {app: shop}}, template: {<<: *labelled, spec: {containers: [*app]}}}
    - &worker
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: worker}
      spec:
        selector: {matchLabels: {app: shop, part: worker}}
        template: {metadata: {labels: {app: shop, part: worker}}, spec: {containers: [{name: worker, image: "app:1"}]}}
    - &front
      apiVersion: v1
      kind: Service
      metadata: {name: front}
      spec: {selector: {app: shop}, ports: [{port: 80, targetPort: web}]}
    - &byNumber {<<: *front, spec: {selector: {app: shop}, ports: [{port: 80, targetPort: 8080}]}}
    - &unknown {findings: [{rule: unknown-name, action: warn}]}
  defaults:
    object: *front
    facts: {complete: true, objects: [*shop]}
  cases:
    - name: a name that the pods have
    - name: a name that they lack
      set: {"spec.ports[0].targetPort": http}
      expect:
        findings:
          - {rule: unknown-name, path: "spec.ports[0]", message: ['"http"', Deployment "shop", "only web:8080"]}
    - name: the name with another protocol
      set: {"spec.ports[0].protocol": UDP}
      expect:
        findings: [{rule: unknown-name, message: UDP targetPort "web"}]
    - name: a headless Service's spare port
      set: {spec.clusterIP: None, spec.ports: [{port: 80, targetPort: web}, {port: 443, targetPort: tls}]}
    - name: a headless Service's only port
      set: {spec.clusterIP: None, "spec.ports[0].targetPort": tls}
      expect: *unknown
    - name: a native sidecar's port
      facts:
        objects:
          - <<: *shop
            spec: {template: {<<: *labelled, spec: {containers: [{name: main}], initContainers: [{<<: *app, restartPolicy: Always}]}}}
    - name: a plain init container's port
      facts:
        objects: [{<<: *shop, spec: {template: {<<: *labelled, spec: {containers: [{name: main}], initContainers: [*app]}}}}]
      expect:
        findings: [{rule: unknown-name, message: no ports}]
    - name: a mesh's sidecar has the port
      set: {"spec.ports[0].targetPort": http-envoy-prom}
    - name: at rest, a real Pod shows any injected port
      during: audit
      set: {"spec.ports[0].targetPort": agent}
      facts:
        complete: true
        objects:
          - *shop
          - apiVersion: v1
            kind: Pod
            metadata: {name: shop-1, labels: {app: shop}, ownerReferences: [{controller: true}]}
            spec: {containers: [*app, {name: agent, ports: [{name: agent, containerPort: 7000}]}]}
    - name: one of two selected workloads has the port
      during: check
      facts: {objects: [{<<: *worker, metadata: {name: a-worker}}, *shop]}
    - name: only the worker has been applied so far
      facts: {objects: [*worker]}
    - name: at rest there is only the worker
      during: audit
      facts: {complete: true, objects: [*worker]}
      expect: *unknown
    - name: an operator's Service
      set: {"spec.ports[0].targetPort": http, metadata.ownerReferences: [{controller: true}]}
    - name: a placeholder
      set: {"spec.ports[0].targetPort": "${PORT}"}
    - name: no selector
      set: {"spec.ports[0].targetPort": http, spec.selector: null}
    - name: no cluster
      facts: {}

    - name: a number that the pods declare
      object: *byNumber
    - name: a number that they neither declare nor are probed on
      set: {"spec.ports[0].targetPort": 8000}
      expect:
        findings: [{rule: wrong-number, message: [port 8000, "web:8080"]}]
    - name: an exporter's port need not be declared
      set: {metadata.name: shop-monitoring, "spec.ports[0].targetPort": 5556}
    - name: an update leaves the declared port of pods with no probe
      set: {"spec.ports[0].targetPort": 80}
      setOld: {"spec.ports[0].targetPort": 8080}
      facts: &unprobed
        objects:
          - <<: *shop
            spec: {template: {<<: *labelled, spec: {containers: [{name: app, ports: [{containerPort: 8080}]}]}}}
      expect: {findings: [{rule: target-leaves-port, message: port 80 in place of 8080}]}
    - name: an update from one undeclared port to another
      set: {"spec.ports[0].targetPort": 80}
      setOld: {"spec.ports[0].targetPort": 81}
      facts: *unprobed
    - name: a mesh's gateway opens its ports as it is configured
      set: {"spec.ports[0].targetPort": 8081}
      facts:
        objects:
          - <<: *shop
            spec:
              selector: {matchLabels: {app: shop}}
              template:
                <<: *labelled
                spec:
                  containers:
                    - {name: proxy, ports: [{containerPort: 15021}, {containerPort: 8080}], readinessProbe: {httpGet: {port: 15021}}}
    - name: an argument tells the container to listen there
      set: {"spec.ports[0].targetPort": 8000}
      facts:
        objects: [{<<: *shop, spec: {template: {<<: *labelled, spec: {containers: [{<<: *app, args: [-port=8000]}]}}}}]
    - name: no targetPort means the Service's port
      set: {"spec.ports[0].targetPort": null}
      expect:
        findings: [{rule: wrong-number, message: "port 80 "}]
    - name: a headless Service forwards nothing
      set: {spec.clusterIP: None, "spec.ports[0].targetPort": 8000}
    - name: a second port need not be declared
      set: {spec.ports: [{port: 80, targetPort: web}, {port: 9100}]}
    - name: without a probe the declaration may be what is wrong
      set: {"spec.ports[0].targetPort": 8000}
      facts: {objects: [{<<: *shop, spec: {template: {<<: *labelled, spec: {containers: [{<<: *app, readinessProbe: null}]}}}}]}
    - name: a container that declares nothing may listen there
      set: {"spec.ports[0].targetPort": 8000}
      facts: {objects: [{<<: *shop, spec: {template: {<<: *labelled, spec: {containers: [*app, {name: proxy}]}}}}]}
    - name: only the port for health checks is declared
      set: {"spec.ports[0].targetPort": 9443}
      facts:
        objects:
          - <<: *shop
            spec:
              template:
                <<: *labelled
                spec: {containers: [{name: app, ports: [{name: healthz, containerPort: 81}], livenessProbe: {tcpSocket: {port: 81}}}]}

    - name: a new workload with the port
      object: *shop
      facts: &served {complete: true, objects: [*front]}
    - name: a new workload without the name
      object: *shop
      set: {"podSpec.containers[0].ports[0].name": http}
      facts: *served
      expect:
        findings: [{rule: ports-miss-service, message: [Service "front", "only http:8080"]}]
    - name: a new workload on another number
      object: *shop
      set: {"podSpec.containers[0].ports[0].containerPort": 3000}
      facts: {objects: [*byNumber]}
      expect: {findings: [{rule: ports-miss-service}]}
    - name: a new worker, before the server
      object: *worker
      facts: *served
    - name: a Rollout without a template
      object: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: front}, spec: {workloadRef: {name: shop}}}
      facts: *served

    - name: an update that renames the port
      object: *shop
      set: {"podSpec.containers[0].ports[0].name": http}
      setOld: {}
      facts: &both {complete: true, objects: [*front, *shop]}
      expect:
        findings: [{rule: ports-leave-service, message: [Service "front" loses its endpoints, updated next]}]
    - name: an update that renumbers a port that is targeted by name
      object: *shop
      set: {"podSpec.containers[0].ports[0].containerPort": 3000}
      setOld: {}
      facts: *both
    - name: an update that renumbers a port that is targeted by number
      object: *shop
      set: {"podSpec.containers[0].ports[0].containerPort": 3000}
      setOld: {}
      facts: {objects: [*byNumber, *shop]}
      expect:
        findings: [{rule: ports-leave-service, message: keeps sending traffic to targetPort 8080}]
    - name: an update that only stops declaring a number
      object: *shop
      set: {"podSpec.containers[0].ports": null}
      setOld: {}
      facts: {objects: [*byNumber, *shop]}
    - name: another workload keeps the port
      object: *shop
      set: {"podSpec.containers[0].ports[0].name": http}
      setOld: {}
      facts: {objects: [*front, *shop, {<<: *shop, metadata: {name: shop-canary}}]}
    - name: an update says nothing of what was broken before
      object: *shop
      set: {"podSpec.containers[0].ports[0].name": http}
      setOld: {"podSpec.containers[0].ports[0].name": www}
      facts: *both

    - name: among files, the only declared port is left unused
      during: check
      set: &stray {"spec.ports[0].targetPort": 8000}
      facts: &unprobed
        objects: [{<<: *shop, spec: {template: {<<: *labelled, spec: {containers: [{<<: *app, readinessProbe: null}]}}}}]
      expect: {findings: [{rule: wrong-number, message: [port 8000, "web:8080"]}]}
    - name: at apply, a Service for the declared port may come next
      set: *stray
      facts: *unprobed
    - name: the image listens on that port, whatever is declared
      during: check
      set: {"spec.ports[0].targetPort": 80}
      facts:
        objects: [{<<: *shop, spec: {template: {<<: *labelled, spec: {containers: [{<<: *app, readinessProbe: null, image: "nginx:1"}]}}}}]
    - name: a second port misses the container's port of its name
      during: check
      set: {spec.ports: [{name: http, port: 80, targetPort: web}, {name: metrics, port: 9090}]}
      facts:
        objects:
          - <<: *shop
            spec:
              template:
                <<: *labelled
                spec: {containers: [{<<: *app, ports: [{name: web, containerPort: 8080}, {name: metrics, containerPort: 9091}]}]}
      expect: {findings: [{rule: wrong-number, path: "spec.ports[1]"}]}
    - name: an exporter's port is no slip for the only unused one
      during: check
      object: {apiVersion: v1, kind: Service, metadata: {name: app-metrics}, spec: {selector: {app: app}, ports: [{port: 9779}]}}
      facts:
        objects:
          - {apiVersion: v1, kind: Pod, metadata: {name: app, labels: {app: app}}, spec: {containers: [{name: app, image: app, ports: [{containerPort: 8778}]}]}}
---
apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
metadata:
  name: service-target-ports-live-pods
spec:
  policy: service-target-ports
  anchors:
    - &pod
      apiVersion: v1
      kind: Pod
      metadata:
        name: db-0
        labels: {app: db}
        ownerReferences: &owners [{apiVersion: a.example/v1, kind: Db, name: db, controller: true}]
      spec: {containers: [{name: db, ports: [{name: sql, containerPort: 5432}]}]}
  defaults:
    during: audit
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: db}
      spec: {selector: {app: db}, ports: [&port {port: 5432, targetPort: postgres}]}
    facts: {complete: true, objects: [*pod]}
  cases:
    - name: an operator's Pod lacks the name
      expect: &noSuchPort
        findings: [{rule: no-such-port, path: "spec.ports[0]", message: '"postgres"'}]
    - name: it has the name
      set: {"spec.ports[0].targetPort": sql}
    - name: there is no Pod to judge
      facts: {complete: true}
    - name: the template has the name, and the Pod is older
      facts:
        complete: true
        objects:
          - *pod
          - apiVersion: apps/v1
            kind: StatefulSet
            metadata: {name: db}
            spec:
              template:
                metadata: {labels: {app: db}}
                spec: {containers: [{name: db, ports: [{name: postgres, containerPort: 5432}]}]}
      expect: *noSuchPort
    - name: an operator's Service may have a spare port
      set: {metadata.ownerReferences: *owners, spec.ports: [*port, {port: 1, targetPort: sql}]}
