"""The random things that a team does to one workload, each the same for both namespaces."""

import json
from typing import NamedTuple

from tests.objects import HOSTNAME, OLD_ZONE, ZONE, affinity, container, make, spread, workload

# kubectl sends the requests of these, as their source builds them.
GITOPS = ("argo-cd", "argo-cd-server-side", "flux")
_BY_HAND = ("client-side", "server-side", "helm-server-side", "helm-patch", "replace")
APPLIES = (*GITOPS, "client-side", "server-side", "helm-server-side")
TOOLS = (*GITOPS, *_BY_HAND)

_RESOURCES = [
    *[{}] * 6,
    {"requests": {"cpu": "100m"}},
    {"requests": {"cpu": "250m"}},
    {"requests": {"memory": "64Mi"}},
    {"limits": {"cpu": "50m"}},
    {"limits": {"cpu": "2"}},
    {"limits": {"memory": "1Gi"}},
    {"requests": {"cpu": "100m"}, "limits": {"cpu": "2"}},
]
_SOFT = "ScheduleAnyway"
_SPREADS = [
    *[[]] * 3,
    *[[spread(OLD_ZONE)]] * 2,
    [spread(OLD_ZONE, skew=2)],
    [spread(OLD_ZONE, _SOFT)],
    [spread(ZONE)],
    [spread(HOSTNAME)],
    [spread(OLD_ZONE), spread(HOSTNAME)],
    [spread(HOSTNAME), spread(OLD_ZONE)],
    [spread(OLD_ZONE), spread(ZONE)],
    [spread(OLD_ZONE, skew=3), spread(OLD_ZONE, _SOFT)],
    [spread(OLD_ZONE), spread(ZONE, _SOFT, skew=2)],
]
_CHOICES = {
    "image": ["app:1", "app:2", "app:3"],
    "resources": _RESOURCES,
    "sidecar": [None] * 14 + _RESOURCES,
    "spread": _SPREADS,
    "affinity": [None, None, None, OLD_ZONE, ZONE],
}
_SET_RESOURCES = [
    ["--limits=cpu=50m"],
    ["--limits=cpu=2"],
    ["--limits=memory=1Gi"],
    ["--requests=cpu=20m"],
    ["--requests=cpu=100m"],
    ["--requests=cpu=100m", "--limits=cpu=2"],
    ["--requests=cpu=100m,memory=64Mi"],
]
_PATCHES = [
    *(
        ("strategic", {"containers": [{"name": "app", "resources": resources}]})
        for resources in (None, {"limits": None}, {"limits": {"cpu": "50m"}}, {"requests": None})
    ),
    ("strategic", {"containers": [container("logs")]}),
    ("strategic", {"topologySpreadConstraints": [spread(OLD_ZONE, skew=4)]}),
    ("strategic", {"topologySpreadConstraints": [{"topologyKey": OLD_ZONE, "maxSkew": 5}]}),
    ("strategic", {"topologySpreadConstraints": [spread(HOSTNAME, skew=4)]}),
    ("merge", {"topologySpreadConstraints": [spread(OLD_ZONE)]}),
    ("merge", {"topologySpreadConstraints": None, "affinity": None}),
]
_NOT_BEST_EFFORT = {"scopeName": "NotBestEffort", "operator": "Exists"}
# Each quota refuses a pod whatever is in use, so that no outcome depends on timing.
_BOUNDS = {
    "LimitRange": [
        {"limits": [{"type": "Container", **bound}]}
        for bound in (
            {"defaultRequest": {"cpu": "300m"}},
            {"default": {"cpu": "50m"}},
            {"min": {"cpu": "200m"}},
            {"default": {"memory": "2Gi"}},
        )
    ],
    "ResourceQuota": [
        {"scopes": ["NotBestEffort"], "hard": {"requests.cpu": "10m"}},
        {"scopeSelector": {"matchExpressions": [_NOT_BEST_EFFORT]}, "hard": {"limits.cpu": "99"}},
        {"hard": {"requests.cpu": "99"}},
    ],
}


class Step(NamedTuple):
    # One of TOOLS with a manifest, `kubectl` with arguments, `script` with an image, or a kind of
    # bound with its object, or None to delete it.
    tool: str
    what: object
    # Whether Trimtab is not called for it, as when it is down and fails open.
    in_outage: bool = False

    def __str__(self):
        shown = self.what["spec"]["template"]["spec"] if self.tool in TOOLS else self.what
        return f"{'(outage) ' if self.in_outage else ''}{self.tool} {json.dumps(shown)}"


class Team:
    """It keeps one manifest, mostly sends it with one tool, and now and then acts by hand.

    A team with Argo CD or Flux keeps to that tool, which also sends its manifest during outages.
    """

    def __init__(self, random):
        self._random = random
        self.kind = random.choice(
            ["Deployment", "Deployment", "StatefulSet", "StatefulSet", "DaemonSet"]
        )
        self._tool = random.choice(TOOLS)
        self._chosen = {key: random.choice(values) for key, values in _CHOICES.items()}
        self._bounds = set()
        # Whether nobody has written the workload since the tool last sent its manifest.
        self._is_in_sync = True

    def first(self):
        return Step(self._tool, self._manifest())

    def next(self):
        actions = {self._send: 10, self._by_hand: 6, self._undo: 2, self._bound: 2}
        if self._tool in GITOPS and self._is_in_sync:
            actions[self._outage] = 4
        step = self._random.choices(list(actions), actions.values())[0]()
        if step.tool not in _BOUNDS:
            self._is_in_sync = step.tool in TOOLS
        return step

    def _outage(self):
        return Step(self._tool, self._manifest(), in_outage=True)

    def _send(self):
        if self._tool not in GITOPS and self._random.random() < 0.15:
            self._tool = self._random.choice(_BY_HAND)
        for key in self._random.sample(list(_CHOICES), self._random.choice([0, 1, 1, 2])):
            self._chosen[key] = self._random.choice(_CHOICES[key])
        return Step(self._tool, self._manifest())

    def _by_hand(self):
        pick, target = self._random.choice, f"{self.kind}/web"
        kind, pod_spec = pick(_PATCHES)
        patch = json.dumps({"spec": {"template": {"spec": pod_spec}}})
        commands = [
            *[["set", "resources", target, "-c=app", *pick(_SET_RESOURCES)]] * 3,
            *[["patch", target, f"--type={kind}", "-p", patch]] * 3,
            ["set", "image", target, f"app={pick(_CHOICES['image'])}"],
            ["label", target, "--overwrite", f"team={pick('ab')}"],
            ["scale", target, f"--replicas={pick('01')}"] if self.kind != "DaemonSet" else None,
            None,
        ]
        command = pick(commands)
        return Step("kubectl", command) if command else Step("script", pick(_CHOICES["image"]))

    def _undo(self):
        return Step("kubectl", ["rollout", "undo", f"{self.kind}/web"])

    def _bound(self):
        kind = self._random.choice(sorted(self._bounds or _BOUNDS))
        self._bounds ^= {kind}
        spec = self._random.choice(_BOUNDS[kind])
        return Step(kind, make("v1", kind, "bound", spec=spec) if self._bounds else None)

    def _manifest(self):
        chosen = self._chosen
        pod_spec = {"containers": [container("app", chosen["image"], **chosen["resources"])]}
        if chosen["sidecar"] is not None:
            pod_spec["containers"].append(container("proxy", **chosen["sidecar"]))
        if chosen["spread"]:
            pod_spec["topologySpreadConstraints"] = chosen["spread"]
        if chosen["affinity"]:
            pod_spec["affinity"] = affinity(chosen["affinity"])
        return workload(self.kind, None, **pod_spec)
