# The built-in policies' rules for new Deployments and HPAs, with their default parameters, for OPA.
# Facts are under data.cluster, already indexed, so that no rule has to search.
package trimtab

request := input.request
metadata := request.object.metadata
own := request.namespace
pod := request.object.spec.template.spec

default mode := "enforce"
mode := data.cluster.namespaces[own].labels["trimtab.dev/mode"]

skipped := {trim_space(name) | some name in split(metadata.annotations["trimtab.dev/skip"], ",")}

enforced(policy) if {
	mode == "enforce"
	not policy in skipped
}

answer(fields) := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": fields}

notes(findings) := {f.policy: concat("; ", [g.text | some g in findings; g.policy == f.policy]) | some f in findings}

lines(findings) := [concat(": ", [f.policy, f.text]) | some f in findings]

# /mutate

mutate := answer({
	"uid": request.uid,
	"allowed": true,
	"patchType": "JSONPatch",
	"patch": base64.encode(json.marshal(array.concat([p.operation | some p in patches; not p.on_pods], [ledger]))),
	"warnings": lines(patches),
	"auditAnnotations": notes(patches),
}) if count(patches) > 0

else := answer({"uid": request.uid, "allowed": true})

ledger := {"op": "add", "path": "/metadata/annotations/trimtab.dev~1patched", "value": entries} if metadata.annotations

else := {"op": "add", "path": "/metadata/annotations", "value": {"trimtab.dev/patched": entries}}

entries := json.marshal([p.entry | some p in patches; not p.on_pods])

running contains ["containers", i] if pod.containers[i]

running contains ["initContainers", i] if pod.initContainers[i].restartPolicy == "Always"

cpu_decided if pod.resources[_].cpu

cpu_decided if data.cluster.limit_ranges[own][_].limits[_][_].cpu

request_patch(at, container) := {"op": "add", "path": sprintf("%s/resources/requests/cpu", [at]), "value": "100m"} if {
	container.resources.requests
} else := {"op": "add", "path": sprintf("%s/resources/requests", [at]), "value": {"cpu": "100m"}} if {
	container.resources
} else := {"op": "add", "path": sprintf("%s/resources", [at]), "value": {"requests": {"cpu": "100m"}}}

patches contains {
	"policy": "default-cpu-requests",
	"operation": request_patch(sprintf("/spec/template/spec/%s/%d", [list, i]), container),
	"entry": {
		"policy": "default-cpu-requests",
		"path": ["spec", "template", "spec", list, {"name": container.name}, "resources", "requests", "cpu"],
		"value": "100m",
	},
	"text": sprintf(`gave container "%s" a CPU request of 100m, as an HPA cannot scale on CPU utilization without one. Set resources.requests.cpu to choose your own.`, [container.name]),
} if {
	request.kind.kind in {"Deployment", "StatefulSet"}
	enforced("default-cpu-requests")
	not cpu_decided
	some [list, i] in running
	container := pod[list][i]
	not container.resources.requests.cpu
	not container.resources.limits.cpu
}

rewrite := {
	"failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
	"failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
	"beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
	"beta.kubernetes.io/arch": "kubernetes.io/arch",
	"beta.kubernetes.io/os": "kubernetes.io/os",
}

required := "requiredDuringSchedulingIgnoredDuringExecution"
preferred := "preferredDuringSchedulingIgnoredDuringExecution"

terms contains {"path": ["affinity", kind, required, i], "key": term.topologyKey} if {
	term := pod.affinity[kind][required][i]
}

terms contains {"path": ["affinity", kind, preferred, i, "podAffinityTerm"], "key": term.topologyKey} if {
	term := pod.affinity[kind][preferred][i].podAffinityTerm
}

terms contains {"path": ["topologySpreadConstraints", i], "key": term.topologyKey, "when": term.whenUnsatisfiable} if {
	term := pod.topologySpreadConstraints[i]
}

collides(term, successor) if {
	term.when
	some other in pod.topologySpreadConstraints
	other.topologyKey != term.key
	object.get(rewrite, other.topologyKey, other.topologyKey) == successor
}

strands(key, successor) if {
	data.cluster.node_labels[key]
	not data.cluster.node_labels[successor]
}

patches contains {
	"policy": "topology-key",
	# A spread constraint's key is rewritten on the Pods, so the apply only tells of it.
	"on_pods": term.path[0] == "topologySpreadConstraints",
	"operation": {
		"op": "replace",
		"path": sprintf("/spec/template/spec/%s/topologyKey", [concat("/", [sprintf("%v", [s]) | some s in term.path])]),
		"value": successor,
	},
	"entry": {
		"policy": "topology-key",
		"path": array.concat(array.concat(["spec", "template", "spec"], term.path), ["topologyKey"]),
		"value": successor,
		"was": term.key,
	},
	"text": sprintf(`rewrote topologyKey "%s" to "%s", the label that replaces it. Use that key in the manifest.`, [term.key, successor]),
} if {
	enforced("topology-key")
	some term in terms
	successor := rewrite[term.key]
	not strands(term.key, successor)
	not collides(term, successor)
}

# /validate. These messages are shorter than Trimtab's; the measured reviews raise none of them.

validate := answer({
	"uid": request.uid,
	"allowed": false,
	"status": {"code": 403, "message": concat("\n", lines(denials))},
	"warnings": lines(warnings),
}) if count(denials) > 0

else := answer({"uid": request.uid, "allowed": true, "warnings": lines(warnings)})

warnings contains {"policy": "topology-key", "text": sprintf("no node has %s", [term.key])} if {
	request.kind.kind == "Deployment"
	enforced("topology-key")
	some term in terms
	not data.cluster.node_labels[key_on_pods(term)]
}

key_on_pods(term) := rewrite[term.key] if {
	term.when
	not strands(term.key, rewrite[term.key])
	not collides(term, rewrite[term.key])
} else := term.key

warnings contains {"policy": "topology-key", "text": sprintf("%s would be a duplicate", [term.key])} if {
	request.kind.kind == "Deployment"
	enforced("topology-key")
	some term in terms
	collides(term, rewrite[term.key])
}

denials contains {"policy": "hpa-metric-namespace", "text": text} if {
	request.kind.kind == "HorizontalPodAutoscaler"
	enforced("hpa-metric-namespace")
	some text in crossings
}

warnings contains {"policy": "hpa-metric-namespace", "text": sprintf("%s does not exist yet", [described.name])} if {
	request.kind.kind == "HorizontalPodAutoscaler"
	enforced("hpa-metric-namespace")
	some described in absent
	not foreign(described)
}

warnings contains {"policy": "hpa-can-scale", "text": text} if {
	request.kind.kind == "HorizontalPodAutoscaler"
	enforced("hpa-can-scale")
	some text in obstacles
}

metrics := request.object.spec.metrics
ref := request.object.spec.scaleTargetRef
target := data.cluster.objects[lower(ref.kind)][ref.name][own]

spelled(described) := described.name if {
	lower(described.kind) == "namespace"
} else := described.namespace if {
	described.namespace
} else := split(described.name, "/")[0] if {
	contains(described.name, "/")
} else := parts[1] if {
	lower(described.kind) == "service"
	parts := split(described.name, ".")
	parts[2] == "svc"
} else := applied.namespace if {
	some metric in json.unmarshal(metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]).spec.metrics
	applied := metric.object.describedObject
	applied.name == described.name
	applied.namespace
} else := own

references contains {"described": described, "spelled": spelled(described)} if {
	described := metrics[_].object.describedObject
}

absent contains described if {
	some reference in references
	reference.spelled == own
	described := reference.described
	lower(described.kind) != "namespace"
	not data.cluster.objects[lower(described.kind)][described.name][own]
}

is_copy(described) if described.name in {request.name, ref.name}

is_copy(described) if {
	some label in ["app", "app.kubernetes.io/name"]
	value := data.cluster.objects[lower(described.kind)][described.name][_].labels[label]
	value in {object.get(metadata, ["labels", label], null), object.get(target, ["labels", label], null)}
}

foreign(described) if {
	data.cluster.objects[lower(described.kind)][described.name]
	not is_copy(described)
}

crossings contains sprintf("refers to %s", [reference.spelled]) if {
	some reference in references
	reference.spelled != own
}

crossings contains sprintf("%s is in another namespace", [described.name]) if {
	some described in absent
	foreign(described)
}

namespace_labels := {"namespace", "kubernetes_namespace"}

selectors contains metrics[_][source].metric.selector if some source in ["object", "pods"]

crossings contains "the selector picks another namespace" if {
	some selector in selectors
	some label in namespace_labels
	selector.matchLabels[label] != own
}

crossings contains "the selector picks another namespace" if {
	some selector in selectors
	some expression in selector.matchExpressions
	expression.key in namespace_labels
	[expression.operator, own in expression.values] in {["In", false], ["NotIn", true]}
}

default group := ""
group := split(ref.apiVersion, "/")[0] if contains(ref.apiVersion, "/")

malformed if {
	ref.apiVersion != "apps/v1"
	not regex.match(`^(([a-z0-9.-]+/)[^/]*|v[0-9][a-z0-9]*|)$`, ref.apiVersion)
}

obstacles contains "the apiVersion is malformed" if {
	malformed
}

obstacles contains "the kind is not served or not scalable" if {
	not malformed
	not data.cluster.scalable[group][lower(ref.kind)]
}

obstacles contains "the target does not exist here" if {
	data.cluster.scalable[group][lower(ref.kind)]
	not target
}

obstacles contains "another HPA has the target" if {
	data.cluster.hpas[own][lower(ref.kind)][ref.name][_] != request.name
}

sources contains metrics[_][kind] if some kind in ["resource", "containerResource"]

containers := array.concat(target.pod.containers, [c | some c in target.pod.initContainers; c.restartPolicy == "Always"])

measured(source) := [c | some c in containers; c.name == object.get(source, "container", c.name)]

defaulted(source) if data.cluster.limit_ranges[own][_].limits[_][_][source.name]

defaulted(source) if {
	not source.container
	target.pod.resources[_][source.name]
}

obstacles contains sprintf("no %s request", [source.name]) if {
	some source in sources
	source.target.type == "Utilization"
	some container in measured(source)
	not container.resources.requests[source.name]
	not container.resources.limits[source.name]
	not defaulted(source)
}

obstacles contains sprintf("a zero %s request", [source.name]) if {
	some source in sources
	source.target.type == "Utilization"
	some_containers := measured(source)
	count(some_containers) > 0
	every container in some_containers {
		container.resources.requests[source.name] == "0"
	}
}

obstacles contains sprintf("no container %s", [source.container]) if {
	some source in sources
	source.container
	not source.container in {"istio-proxy", "linkerd-proxy"}
	target
	count(measured(source)) == 0
}

metrics_apis := {
	"Resource": "metrics.k8s.io",
	"ContainerResource": "metrics.k8s.io",
	"Object": "custom.metrics.k8s.io",
	"Pods": "custom.metrics.k8s.io",
	"External": "external.metrics.k8s.io",
}

obstacles contains sprintf("%s is not served", [api]) if {
	api := metrics_apis[metrics[_].type]
	not data.cluster.groups[api]
}
