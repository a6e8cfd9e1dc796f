"""This module runs the engine over the input files, in the API server's two passes.

All objects are mutated first, so that a validation sees its facts as they would be stored: an HPA
finds its Deployment with the CPU request that Trimtab adds. The subject is the input being checked.
"""

import dataclasses
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

from msgspec.structs import replace

from webhook.engine.engine import Engine
from webhook.engine.facts.queries import NAME, Facts, Query, Unknown
from webhook.engine.findings import Finding, ObjectName, Result, Unchecked
from webhook.engine.review import Review
from webhook.manifests.facts import NOT_BUILT, InputFacts
from webhook.manifests.file_paths import display_path
from webhook.manifests.inputs import Inputs
from webhook.manifests.manifest import Manifest
from webhook.manifests.patches import mark_unlisted_patches, unbuilt_patches
from webhook.manifests.sight import Sights
from webhook.objects.kinds import NAMESPACE, WORKLOADS, kind_key
from webhook.objects.paths import Json
from webhook.objects.shape import is_well_formed

_PATCH = "it is a patch or incomplete, and no overlay that was built applies it"
_MALFORMED = "its containers, labels or annotations have a shape that the API server refuses"
_GUESSED = "this rests on a guess at a namespace that the files leave out. Pass -n to settle it"
_NAME_BOTH = "if they are applied together. To check them together, name both paths"
_VARIABLE = "it depends on a ${variable} whose value is not among the inputs"
# An object is checked in this made-up namespace if its real one is chosen only when it is applied.
_UNDECIDED_NAMESPACE = "some-other-namespace"


class Checker:
    def __init__(
        self, engine: Engine, inputs: Inputs, version: str | None, cluster: Facts | None
    ) -> None:
        # What was not read or not rendered may hold any object, so absence would prove nothing.
        self.ignores_complete = engine.options.has_all_files and inputs.has_gaps and not cluster
        if self.ignores_complete:
            options = dataclasses.replace(engine.options, has_all_files=False)
            engine = Engine(engine.policies.values(), options)
        self.engine = engine
        self._inputs = inputs
        self._cluster = cluster
        mark_unlisted_patches(inputs.manifests)
        # This maps an object to the file and line of a patch on it that no build has applied.
        self.unbuilt_patches = unbuilt_patches(inputs)
        # `results` adds each object that no rule could judge, such as a patch.
        self.not_judged: set[Manifest] = set()
        self.sights = Sights(inputs, version)
        self._answers: dict[tuple[int, Callable[[Manifest], Json]], dict[Query, list[Json]]] = {}
        self._mutated = {m: self._certain_changes(m) for m in inputs.manifests if not m.is_patch}

    def results(self) -> Iterator[tuple[Manifest, Result]]:
        """Yield each input with its result, whose paths point into that input's `object`."""
        for manifest in self._inputs.manifests:
            # An excluded file's objects may still come out of a build, and are then only facts.
            if manifest.build and self._inputs.excludes(manifest.real_path):
                continue
            if manifest.is_patch:
                self.not_judged.add(manifest)
                unchecked = self._all_not_checked(manifest.kind, _PATCH)
                yield manifest, Result(manifest.object, unchecked=unchecked)
            else:
                yield manifest, self._validate(manifest, self._mutated[manifest])

    def mutated(self, manifest: Manifest) -> Result:
        return self._mutated[manifest]

    def also_changes(self, manifest: Manifest, review: Review, finding: Finding) -> bool:
        """Return whether the finding's changes are also made in another review of the object, in
        which the inputs at any distance count."""
        findings = self.engine.mutate(review, self._facts(manifest, sees_further=True)).findings
        changes = [(c.path, c.after) for f in findings if f.effect == "mutate" for c in f.changes]
        return all((each.path, each.after) in changes for each in finding.changes)

    def input_named(self, name: ObjectName, subject: Manifest) -> Manifest | None:
        """Return the input that the subject's rules saw under that name, if they saw an input."""
        query = Query("objects", name.kind, name.namespace, NAME, name.name)
        facts = self._facts(subject)
        return next((each.manifest for each in facts.matches(query, facts.sight.anywhere, 1)), None)

    def _facts(self, subject: Manifest, as_stored: bool = False, **options: bool) -> InputFacts:
        sight = self.sights.of(subject)
        object_of = self._as_stored if as_stored else _as_written
        answers = {} if options else self._answers.setdefault((id(sight), object_of), {})
        facts = InputFacts(self.sights, sight, subject, self._cluster, object_of, answers)
        vars(facts).update(options)
        return facts

    def _as_stored(self, fact: Manifest) -> Json:
        # Without its Namespace, no object would have a mode, so that is taken as it is written.
        if fact in self.unbuilt_patches and fact.kind != NAMESPACE:
            raise Unknown(f"{fact.label} has a patch in {NOT_BUILT}")
        return self._mutated[fact].object

    def _certain_changes(self, manifest: Manifest) -> Result:
        """Run the mutations, and list as not checked those that may be wrong where the object is
        really applied. `fix` would otherwise write what the webhook would not."""
        result = self.engine.mutate(manifest.review(), self._facts(manifest))
        if not result.findings:
            return result
        reviews = {ns: (manifest.review(None, ns), why) for ns, why in self._other_cases(manifest)}

        def doubt(finding: Finding) -> str | None:
            for review, reason in reviews.values() if finding.effect == "mutate" else ():
                if not self.also_changes(manifest, review, finding):
                    return reason
            return None

        return _not_checked_where(result, doubt)

    def _other_cases(self, manifest: Manifest) -> Iterator[tuple[str, str]]:
        """Yield each namespace in which the object may meet other facts than those in its sight,
        with the reason to give if a change is not made there."""
        own, place = manifest.namespace, self.sights.of(manifest).place
        for limit in self.sights.limits_above(place.folder) if own else ():
            if limit.namespace == own:
                yield own, _decided_by(limit, manifest)
            elif "assumed" in (manifest.namespace_state, limit.namespace_state):
                reason = f"{limit.label} decides this if they share a namespace; pass -n"
                yield limit.namespace, reason
        # Unrelated samples share `default`, but any other namespace is likely to be the same one.
        if own != "default" and len(self.sights.places) > 1:
            for limit in self.sights.limits_in(own)[:1]:
                yield own, _decided_by(limit, manifest)
        for other in manifest.namespaces[1:]:
            yield other, f'it is also applied to namespace "{other}", where no change is made'

    def _validate(self, manifest: Manifest, mutated: Result) -> Result:
        """Run the validations on the mutated object, and return both passes as one result."""
        review = manifest.review(mutated.object)
        facts = self._facts(manifest, as_stored=True)
        result = self.engine.validate(review, facts)
        if result.findings and len(self.sights.places) > 1 and facts.misses_something():
            result = self._without_what_other_folders_settle(manifest, review, result)
        if result.findings and len(self.sights.places) > 1:
            result = _not_checked_where(result, partial(self._mixes_variants, manifest))
        findings = result.findings
        if result.denials:
            findings = self._downgrade_uncertain_denials(manifest, review, findings)
        unchecked = mutated.unchecked + [u for u in result.unchecked if u not in mutated.unchecked]
        unchecked = [
            replace(u, cause="absent") if u.reason.endswith(NOT_BUILT) else u for u in unchecked
        ]
        if place := self.unbuilt_patches.get(manifest):
            reason = f"it was checked without the patch at {place!r}, which is in {NOT_BUILT}"
            unchecked += self._all_not_checked(manifest.kind, reason)
        workload = WORKLOADS.get(manifest.kind)
        pod_spec = workload.pod_spec_in(review.object) if workload else None
        if not is_well_formed(review.object, workload, pod_spec):
            self.not_judged.add(manifest)
            unchecked = self._all_not_checked(manifest.kind, _MALFORMED)
        # Find a built-in kind with a wrong apiVersion. A custom resource's group always has a dot.
        name, _, group = manifest.kind.partition(".")
        if "." not in group and kind_key(name) != manifest.kind:
            reason = f"no cluster serves {review.object['kind']} in {review.object['apiVersion']}"
            unchecked += self._all_not_checked(kind_key(name), reason)
        result = replace(
            result,
            object=mutated.object,
            findings=mutated.findings + findings,
            unchecked=unchecked,
            skipped=list(dict.fromkeys(mutated.skipped + result.skipped)),
            excepted_findings=mutated.excepted_findings + result.excepted_findings,
        )
        return _not_checked_where(result, _quotes_variable) if manifest.has_variables else result

    def _without_what_other_folders_settle(
        self, manifest: Manifest, review: Review, result: Result
    ) -> Result:
        """List as not checked the findings that an input out of sight would remove, such as one
        about a missing object that is in another folder. Such an input never adds a finding."""
        facts = self._facts(manifest, as_stored=True, sees_further=True)
        wider = self.engine.validate(review, facts).findings
        rules = {(each.policy, each.rule, each.path) for each in wider}
        # A missing object stays missing, whichever rule says so, unless it was found by its name.
        fields = {(f.policy, f.path) for f in wider if f.policy not in facts.named_further}

        def doubt(finding: Finding) -> str | None:
            policy, path = finding.policy, finding.path
            if (policy, finding.rule, path) in rules or (policy, path) in fields:
                return None
            fact = facts.further.get(policy) or next(iter(facts.further.values()), None)
            return _decided_by(fact, manifest)

        return _not_checked_where(result, doubt)

    def _mixes_variants(self, subject: Manifest, finding: Finding) -> str | None:
        """Return a reason if a warning is about objects of two variants. A folder that both share
        sees them both, but is applied with only one."""
        names = finding.related if finding.action == "warn" and len(finding.related) > 1 else ()
        related = filter(None, (self.input_named(name, subject) for name in names))
        for one, other in combinations(related, 2):
            if self.sights.are_variants(one, other):
                return f"{one.label} and {other.label} seem to be in two variants of one app"
        return None

    def _downgrade_uncertain_denials(
        self, manifest: Manifest, review: Review, findings: list[Finding]
    ) -> list[Finding]:
        """Turn a denial into a warning if it rests on a guessed namespace, or may be patched."""
        if manifest.namespace_state == "undecided":
            review = manifest.review(review.object, _UNDECIDED_NAMESPACE)
        facts = self._facts(manifest, as_stored=True, refuse_guesses=True)
        certain_findings = self.engine.validate(review, facts).findings

        def downgrade(denial: Finding) -> Finding:
            if denial not in certain_findings:
                return _as_warning(denial, _GUESSED)
            if place := self.unbuilt_patches.get(manifest):
                return _as_warning(denial, f"the patch at {place} may change this")
            return denial

        return [downgrade(each) if each.effect == "deny" else each for each in findings]

    def _all_not_checked(self, kind: str, reason: str) -> list[Unchecked]:
        """Return a "not checked" entry for each policy on the kind, under its first rule."""
        plan = self.engine.plan(kind, "CREATE")
        entries: dict[str, Unchecked] = {}
        for each in (*plan.mutations, *plan.validations):
            # Rules for certain images or names may not be meant for this object at all.
            if not (each.matcher.match.images or each.matcher.match.names):
                entry = Unchecked(each.policy.name, each.rules[0].name, "warn", "absent", reason)
                entries.setdefault(entry.policy, entry)
        return list(entries.values())


def _as_written(fact: Manifest) -> Json:
    return fact.object


def _decided_by(fact: Manifest | None, subject: Manifest) -> str:
    """Return the reason why a rule is not checked, if an input out of sight could change it."""
    if fact is None:
        return f"an object in another folder decides this {_NAME_BOTH}"
    file = display_path(fact.real_path) if os.path.isabs(fact.real_path) else fact.folder
    # Naming both paths would not help where one kustomization already has both objects.
    is_in_same_overlay = not subject.build and not fact.builds.isdisjoint(subject.builds)
    condition = f"in {NOT_BUILT}" if is_in_same_overlay else _NAME_BOTH
    return f"{fact.label} in {file or fact.document.file!r} decides this {condition}"


def _as_warning(denial: Finding, reason: str) -> Finding:
    message = f"{denial.message} (Not denied, as {reason}.)"
    return replace(denial, action="warn", severity="warning", message=message)


def _quotes_variable(finding: Finding) -> str | None:
    return _VARIABLE if finding.action != "mutate" and "${" in finding.message else None


def _not_checked_where(result: Result, doubt: Callable[[Finding], str | None]) -> Result:
    """Turn each finding for which `doubt` gives a reason into a "not checked" entry."""
    findings = []
    unchecked = list(result.unchecked)
    for each in result.findings:
        if reason := doubt(each):
            unchecked.append(Unchecked(each.policy, each.rule, each.mode, "absent", reason))
        else:
            findings.append(each)
    return replace(result, findings=findings, unchecked=list(dict.fromkeys(unchecked)))
