"""Says whether a step did harm on Trimtab's side alone, and whether the docs own up to it.

It goes by what a user can see, never by Trimtab's annotations. Each allowance is for one
container's request or one constraint, and lasts only as long as its cause.
"""

import copy
import json
import re
from collections import Counter
from typing import NamedTuple

from tests.differential.steps import APPLIES, TOOLS
from tests.objects import OLD_ZONE, ZONE
from webhook.objects.paths import get

SPREAD = "topologySpreadConstraints"
DEFAULT = "100m"
_TERMS = ("affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
# The tools that show the user's whole manifest.
_OPEN = (*APPLIES, "replace")
_SERVER_SIDE = {"server-side", "helm-server-side"}

# The rows of "What remains" in docs/patches.md that these steps can reach.
UNSEEN_WRITE = "A write of the value that is there"
UNSEEN_DELETE = "A patch that deletes a rewritten constraint"
LATER_BOUND = "A LimitRange or quota made later"
TWO_MANAGERS = "A rewritten key with two managers"
TWIN_STRAYS = "No harm: only the twin strays from the manifest"


class Harm(NamedTuple):
    what: str
    # The row that it falls under, if any.
    known: str | None = None
    # Whether the two sides still mean the same, so that the sequence can go on.
    goes_on: bool = False


class Judge:
    def __init__(self):
        self._twin = self._ours = None
        self._tools = set()
        # The pod spec that each tool sent last, before the step that is being judged.
        self._sent = {}
        # The twin's constraints at that time.
        self._had = []
        # Whether the twin has made a revision where Trimtab's side had no need to.
        self._revisions_differ = False
        # What the user has blindly written where Trimtab had put the same: see `_values`.
        self._unseen = set()
        # The same, for as long as the twin has it, though an applier may have shown it since.
        self._once_unseen = set()
        # The containers whose request Trimtab has said that it keeps in doubt.
        self._doubted = set()
        # Those for which an applier has asked for Trimtab's amount, and so may still own the field.
        self._claimed = set()
        # Whether a bound has come since the template last changed, or did so by an apply.
        self._bound_is_newer = self._bound_awaits_apply = False

    def refusal(self, step, message):
        what = f"refused: {message}"
        has_no_revision = "no rollout history" in message or "no last revision" in message
        if _is_undo(step) and self._revisions_differ and has_no_revision:
            return Harm(what, UNSEEN_WRITE)
        is_over_key = "conflict" in message and (_TERMS[1] in message or OLD_ZONE in message)
        appliers = self._tools & _SERVER_SIDE
        is_shared = is_over_key and appliers - {step.tool}
        return Harm(what, TWO_MANAGERS if is_shared or self._met_an_edit(step, message) else None)

    def _met_an_edit(self, step, message):
        """An applier has moved to the new key, and met another tool's write of the old one."""
        conflict = re.search(rf'conflicts? with.*topologyKey="{ZONE}",\w+="(\w+)"', message)
        if not conflict or step.tool not in _SERVER_SIDE:
            return False
        stored = self._twin.template["spec"].get(SPREAD, [])
        keys = {each["topologyKey"] for each in stored if each["whenUnsatisfiable"] == conflict[1]}
        return keys & {OLD_ZONE, ZONE} == {OLD_ZONE}

    def outcome(self, step, twin, ours, warnings):
        harm = self._outcome(step, twin, ours, warnings)
        if step.tool in TOOLS:
            self._sent[step.tool] = _pod_spec(step)
        self._had = twin.template["spec"].get(SPREAD, [])
        return harm

    def _outcome(self, step, twin, ours, warnings):
        twin_before, ours_before, self._twin, self._ours = self._twin, self._ours, twin, ours
        self._tools.add(step.tool)
        lost_revision = UNSEEN_WRITE if _is_undo(step) and self._revisions_differ else None
        if twin_before:
            if ours.template != ours_before.template and twin.template == twin_before.template:
                dropped = self._dropped_term(step) or self._dropped_constraint(step)
                known = lost_revision or dropped or self._dropped_request(step)
                return Harm("restarted", known or self._missed_edit(step))
            self._follow(step, twin_before.template, ours_before.template)
        plain = warnings.replace("\\", "")
        self._doubted |= {name for name in _requests(ours.template) if f'"{name}" keeps' in plain}
        if twin.replicas != ours.replicas:
            return Harm("another number of replicas")
        harm = self._templates(step, warnings)
        return harm._replace(known=harm.known or lost_revision) if harm else self._pods()

    def _dropped_term(self, step):
        """An applier has dropped a term, which the twin keeps for another manager that wrote it."""
        if step.tool not in _SERVER_SIDE or _TERMS[0] in _pod_spec(step):
            return None
        twin, ours = (seen.template["spec"] for seen in (self._twin, self._ours))
        is_dropped = OLD_ZONE in str(get(twin, _TERMS)) and not get(ours, _TERMS)
        return TWO_MANAGERS if is_dropped and self._templates(step, "").known else None

    def _dropped_constraint(self, step):
        """An applier has dropped one whose new key a blind write had asked for too."""
        if step.tool not in _SERVER_SIDE:
            return None
        lost = _values(self._twin.template) - _values(self._ours.template)
        is_unseen = lost and lost <= self._unseen and all(value == ZONE for value, _ in lost)
        return UNSEEN_WRITE if is_unseen and self._templates(step, "").known else None

    def _dropped_request(self, step):
        """An applier has dropped one that the twin keeps for a blind write of the same amount."""
        if step.tool not in _SERVER_SIDE:
            return None
        lost = _values(self._twin.template) - _values(self._ours.template)
        dropped = self._once_unseen - _values(step.what["spec"]["template"])
        is_unseen = all(value == DEFAULT and name in self._claimed for value, name in lost)
        return UNSEEN_WRITE if lost and lost <= dropped and is_unseen else None

    def _missed_edit(self, step):
        """A patch leaves out the manifest's edit to one of two constraints that share a key."""
        twin, ours = (
            _rewritten([c["topologyKey"], c["whenUnsatisfiable"]] for c in spec.get(SPREAD, []))
            for spec in (self._twin.template["spec"], self._ours.template["spec"])
        )
        keys = [each["topologyKey"] for each in self._had]
        is_patch = step.tool in ("client-side", "helm-patch") and len(set(keys)) < len(keys)
        harm = is_patch and twin == ours and self._templates(step, "")
        return TWIN_STRAYS if harm and harm.known == TWIN_STRAYS else None

    def _follow(self, step, twin_before, ours_before):
        twin, ours = self._twin.template, self._ours.template
        taken = (_values(twin) - _values(twin_before)) & _values(ours_before)
        self._revisions_differ |= twin != twin_before and ours == ours_before
        if step.tool in _SERVER_SIDE:
            # What the applier has dropped, the twin keeps for the blind write alone.
            self._unseen |= self._once_unseen & _values(twin)
        if step.tool in _OPEN:
            self._unseen -= _values(step.what["spec"]["template"])
        else:
            self._unseen |= taken
        self._once_unseen = (self._once_unseen | self._unseen) & _values(twin)
        if step.tool in APPLIES:
            self._claimed = {name for name, cpu in _requests(twin).items() if cpu == DEFAULT}
        if step.tool in ("LimitRange", "ResourceQuota"):
            self._bound_is_newer = self._bound_awaits_apply = step.what is not None
        elif ours != ours_before:
            self._bound_is_newer = False
            self._bound_awaits_apply &= step.tool not in _OPEN

    def _templates(self, step, warnings):
        twin, ours = (copy.deepcopy(seen.template) for seen in (self._twin, self._ours))
        asked, given = _requests(twin), _requests(ours)
        lost = {name for name in asked if asked[name] == DEFAULT and given.get(name) is None}
        _without_requests(ours, {name for name in given if asked.get(name) is None})
        _without_requests(twin, lost)
        twin_spread, our_spread = (
            _rewritten(each["spec"].pop(SPREAD, [])) for each in (twin, ours)
        )
        is_same = _rewritten([twin]) == _rewritten([ours])
        if lost:
            is_unseen = is_same and {(DEFAULT, name) for name in lost} <= self._unseen
            return Harm("lost a request", UNSEEN_WRITE if is_unseen else None)
        if is_same and twin_spread == our_spread:
            return None
        what = "other spread constraints" if is_same else "another template"
        if step.tool in TOOLS and self._follows(step, twin, ours, twin_spread, our_spread):
            return Harm(what, TWIN_STRAYS)
        differing = set(twin_spread) ^ set(our_spread)
        if not is_same or any(ZONE not in each for each in differing):
            return Harm(what)
        if any(value == ZONE for value, _ in self._unseen):
            return Harm(what, UNSEEN_WRITE)
        # A patch by Helm that only deletes cannot be told from its server-side apply.
        is_said = "If the chart has deleted" in warnings or "helm-server-side" in self._tools
        is_left = step.tool == "helm-patch" and set(twin_spread) < set(our_spread)
        return Harm(what, UNSEEN_DELETE if is_left and is_said else None)

    def _follows(self, step, twin, ours, twin_spread, our_spread):
        """Whether Trimtab's side is what the manifest says, wherever the two differ."""
        wanted = _pod_spec(step)
        # A tool takes away only what it has sent, in either of its modes.
        is_helm = step.tool.startswith("helm")
        earlier = [
            spec
            for tool, spec in self._sent.items()
            if tool != "replace" and tool.startswith("helm") == is_helm
        ]
        twin_terms, our_terms, wanted_terms = (
            _rewritten(get(spec, _TERMS) or []) for spec in (twin["spec"], ours["spec"], wanted)
        )
        had_terms = any(get(spec, _TERMS) for spec in (wanted, *earlier))
        rest = [_rewritten([t | {"spec": t["spec"] | {"affinity": None}}]) for t in (twin, ours)]
        wanted_zonal, twin_zonal, our_zonal = (
            Counter(each for each in some if ZONE in each)
            for some in (_rewritten(wanted.get(SPREAD, [])), twin_spread, our_spread)
        )
        # Beside the manifest's constraints, it has those of other tools that the twin has.
        named = {_identity(c) for spec in (wanted, *earlier) for c in spec.get(SPREAD, [])}
        kept = set(map(_identity, self._twin.template["spec"].get(SPREAD, []))) - named
        # As they were, since the twin's patch may have hit them by mistake.
        anothers = Counter(
            each
            for each in _rewritten(c for c in self._had if _identity(c) in kept)
            if ZONE in each
        )
        follows = wanted_zonal | anothers <= our_zonal <= wanted_zonal | twin_zonal | anothers
        others = [[c for c in some if ZONE not in c] for some in (twin_spread, our_spread)]
        return (
            rest[0] == rest[1]
            and (our_terms == twin_terms or (had_terms and our_terms == wanted_terms))
            and (our_spread == twin_spread or (follows and others[0] == others[1]))
        )

    def _pods(self):
        twin, ours = self._twin.pod, self._ours.pod
        if type(twin) is str:
            return None
        if type(ours) is str:
            is_by_quota = self._doubted and "quota: bound" in ours
            known = LATER_BOUND if self._bound_is_newer else UNSEEN_WRITE if is_by_quota else None
            return Harm(f"pods refused: {ours}", known, True)
        given = _requests(ours)
        other = {name for name, cpu in _requests(twin).items() if cpu not in (None, given[name])}
        if not other:
            return None
        if other <= self._doubted:
            return Harm("another request", UNSEEN_WRITE, True)
        return Harm("another request", LATER_BOUND if self._bound_awaits_apply else None, True)


def _is_undo(step):
    return step.tool == "kubectl" and "undo" in step.what


def _pod_spec(step):
    return step.what["spec"]["template"]["spec"]


def _identity(constraint):
    return constraint["topologyKey"], constraint["whenUnsatisfiable"]


def _requests(template):
    containers = template["spec"]["containers"]
    return {each["name"]: get(each, ("resources", "requests", "cpu")) for each in containers}


def _without_requests(template, names):
    for each in template["spec"]["containers"]:
        if each["name"] in names and get(each, ("resources", "requests", "cpu")) == DEFAULT:
            del each["resources"]["requests"]["cpu"]
            if not each["resources"]["requests"]:
                del each["resources"]["requests"]


def _values(template):
    """Those that Trimtab could have written, each with its container or its action."""
    constraints = template["spec"].get(SPREAD, [])
    return {(DEFAULT, name) for name, cpu in _requests(template).items() if cpu == DEFAULT} | {
        (ZONE, each["whenUnsatisfiable"]) for each in constraints if each["topologyKey"] == ZONE
    }


def _rewritten(values):
    return sorted(json.dumps(each, sort_keys=True).replace(OLD_ZONE, ZONE) for each in values)
