# What a user would write for the same patches and the same denial: no modes, no record, no messages
# about patches, and none of the cases in which Trimtab holds back.
package lean

pod := input.request.object.spec.template.spec

answer(fields) := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": object.union({"uid": input.request.uid, "allowed": true}, fields),
}

mutate := answer({"patchType": "JSONPatch", "patch": base64.encode(json.marshal(operations))})

operations contains {
	"op": "add",
	"path": sprintf("/spec/template/spec/containers/%d/resources/requests", [i]),
	"value": object.union(object.get(resources, "requests", {}), {"cpu": "100m"}),
} if {
	resources := pod.containers[i].resources
	not resources.requests.cpu
	not resources.limits.cpu
}

validate := answer({"allowed": false, "status": {"code": 403, "message": "in another namespace"}}) if {
	name := input.request.object.spec.metrics[_].object.describedObject.name
	homes := data.cluster.objects.service[name]
	not homes[input.request.namespace]
} else := answer({})
