# Findings that `trimtab --baseline` lets pass. `--write-baseline` writes this anew.
trimtabBaseline: 1
findings:
  - {"file": "checked/1-deployment.yaml", "namespace": "default", "kind": "Deployment", "name": "worker", "rule": "default-cpu-requests/cpu", "action": "mutate", "at": "spec.template.spec.containers[0].resources.requests.cpu"}
  - {"file": "checked/1-deployment.yaml", "namespace": "default", "kind": "Deployment", "name": "worker", "rule": "topology-key/rewrite-spread", "action": "mutate", "at": "spec.template.spec.topologySpreadConstraints[0].topologyKey"}
  - {"file": "checked/2-hpa-across-namespaces.yaml", "namespace": "default", "kind": "HorizontalPodAutoscaler", "name": "worker", "rule": "hpa-can-scale/metric-api-version", "action": "warn", "at": "spec.metrics[0].object.describedObject"}
