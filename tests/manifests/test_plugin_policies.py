"""A network plugin's cluster-wide policy counts among files, whatever namespace it was given."""

import json

from tests.objects import make

EGRESS = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 443}]}]}


def rules_found(repo, *objects):
    repo.write("app.yaml", "\n---\n".join(map(json.dumps, objects)).encode())
    return [each["rule"] for each in repo.check("app.yaml", "--complete")["findings"]]


def test_a_namespace_from_kustomize_does_not_hide_a_cluster_wide_policy(repo):
    policy = make("networking.k8s.io/v1", "NetworkPolicy", "out", "shop", spec=EGRESS)
    plugin = make("cilium.io/v2", "CiliumClusterwideNetworkPolicy", "base", "other", spec={})
    assert rules_found(repo, policy) == ["no-dns"]
    assert rules_found(repo, policy, plugin) == []
