"""This module answers the policies' lookups from the inputs in sight, and then from the cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from webhook.engine.cel.lookup_context import LOOKUP_CONTEXT
from webhook.engine.facts.index import key_of_object
from webhook.engine.facts.queries import NAME, Facts, Query, Unknown
from webhook.engine.facts.static import StaticFacts
from webhook.engine.facts.tables import meets_query
from webhook.manifests.manifest import Manifest, in_namespace
from webhook.manifests.places import PoolPart
from webhook.manifests.sight import Sight, Sights
from webhook.manifests.versions import HPA
from webhook.objects.kinds import CONFIG_MAP, NAMESPACE, SECRET, WORKLOADS
from webhook.objects.paths import Json

# A reason that ends so is about the inputs, although the engine takes it for a cluster's failure.
NOT_BUILT = "a kustomization that was not built"
# kustomize generates or renames objects of these kinds, so only a build shows what they become.
_CHANGED_BY_KUSTOMIZE = frozenset([CONFIG_MAP, SECRET, "serviceaccount."])
# A repository of samples has the same labels in every folder, and a few matches settle a finding.
_MAX_FURTHER = 100
_NO_CLUSTER = StaticFacts()


class FoundInput(NamedTuple):
    namespace: str
    manifest: Manifest


@dataclass(eq=False)
class InputFacts:
    """This class answers the lookups of the rules that check one object, the subject."""

    sights: Sights
    sight: Sight
    subject: Manifest
    cluster: Facts | None
    # `object_of` returns an input's object as the rules are to see it, or raises Unknown.
    object_of: Callable[[Manifest], Json]
    # Subjects with the same sight may share `answers`, if their other fields are alike.
    answers: dict[Query, list[Json]] = field(default_factory=dict)
    # With `refuse_guesses`, a lookup raises Unknown if its answer depends on a guessed namespace.
    refuse_guesses: bool = False
    # With `sees_further`, lookups also find what is out of sight. `further` then has, by policy,
    # the first such object, and `named_further` has the policies that asked for one by name.
    sees_further: bool = False
    further: dict[str, Manifest] = field(default_factory=dict)
    named_further: set[str] = field(default_factory=set)
    # `asked` has the queries so far that were about a kind of which some input is.
    asked: list[Query] = field(default_factory=list)

    def answer(self, query: Query) -> Any:
        is_among_inputs = query.kind in self.sights.everything.by_kind
        if is_among_inputs and query.ask != "mayBeMade":
            self.asked.append(query)
        wanted = query.kind.partition(".")[0], query.value
        if query.ask == "mayBeMade" and wanted in self.sights.in_unrendered_charts:
            return True
        if not query.finds_objects:
            return self._answer_cluster_wide(query)
        if query.kind in _CHANGED_BY_KUSTOMIZE and self.subject.builds and not self.subject.build:
            raise Unknown(f"the {query.kind[:-1]}s here come from {NOT_BUILT}")
        if not is_among_inputs:
            return (self.cluster or _NO_CLUSTER).answer(query)
        if query.is_certain and self.subject.namespaces and self.subject.namespace_state != "known":
            return []
        parts = self._parts_for(query)
        if self.sees_further or (parts is self.sight.anywhere and query.kind != NAMESPACE):
            own = self._objects(query, parts)
        elif (kept := self.answers.get(query)) is not None:
            own = kept
        else:
            own = self.answers[query] = self._objects(query, parts)
        if own and not self.cluster:
            return own
        try:
            stored = (self.cluster or _NO_CLUSTER).answer(query)
        except Unknown as unknown:
            # The inputs suffice if the cluster lacks the kind, or they have the object asked for.
            if own and (unknown.absent or (query.namespace and query.name)):
                return own
            raise
        known = {key_of_object(obj) for obj in own}
        remaining = [
            obj
            for obj in stored
            if (key := key_of_object(obj)) not in known and not _holds(parts, query.kind, *key[:2])
        ]
        return sorted(own + remaining, key=key_of_object)[: query.limit]

    def misses_something(self) -> bool:
        """Return whether an input out of sight may have changed one of the answers so far."""
        return any(
            not query.finds_objects or any(self._further_matches(query, self._parts_for(query)))
            for query in set(self.asked)
        )

    def matches(self, query: Query, parts: list[PoolPart], limit: int | None) -> list[FoundInput]:
        """Return the inputs that a query finds. A copy in an earlier part hides the later ones,
        even if the query does not find that copy."""
        found: dict[tuple[str, str], Manifest] = {}
        for index, part in enumerate(parts):
            # A part's keys are in order, so those after the last place within the limit are left
            # unread. Otherwise each lookup would go through the namesakes in every namespace.
            last = sorted(found)[limit - 1] if limit and len(found) >= limit else None
            added = 0
            for key, copies in part.find(query).items():
                if added == limit or (last and key > last):
                    break
                if key not in found and not (index and _holds(parts[:index], query.kind, *key)):
                    found[key] = copies[0][1]
                    added += 1
        return [FoundInput(key[0], found[key]) for key in sorted(found)[:limit]]

    def _parts_for(self, query: Query) -> list[PoolPart]:
        if query.name is None:
            # A search for a field's value, as for the HPAs of a target, follows a name backwards.
            is_exact = not (query.near or query.by_word)
            is_by_value = query.ask == "objects" and query.field and is_exact
            return (
                self.sight.exact_names if is_by_value and query.namespace else self.sight.searches
            )
        # A Namespace's labels set the mode of all that is in it. And what an HPA's metric describes
        # is often another team's, so its namesake in another namespace may be in any folder.
        is_described = self.subject.kind == HPA and query.kind not in WORKLOADS
        if query.kind == NAMESPACE or (is_described and not query.namespace):
            return self.sight.anywhere
        return self.sight.exact_names if self._is_for_one_namespace(query) else self.sight.searches

    def _objects(self, query: Query, parts: list[PoolPart]) -> list[Json]:
        matches = self.matches(query, parts, query.limit)
        if self.sees_further:
            further = list(self._further_matches(query, parts))
            if further:
                self._note_further(query, further[0].manifest)
            matches += further
            matches = sorted(matches, key=lambda m: (m.namespace, m.manifest.name))[: query.limit]
        objects = []
        for namespace, fact in matches:
            if query.kind in _CHANGED_BY_KUSTOMIZE and fact.builds and not fact.build:
                raise Unknown(f"{fact.label} is in {NOT_BUILT}")
            is_guess = fact.namespace_state != "known" and self.subject.namespace_state == "known"
            if self.refuse_guesses and is_guess:
                raise Unknown(f"{fact.label} names no namespace", absent=True)
            if query.is_certain and fact.namespace_state != "known":
                continue
            obj = self.object_of(fact)
            # A policy's change can be to the field that the query matched.
            if obj is fact.object or meets_query(query, obj):
                if "name" not in obj["metadata"]:
                    obj = obj | {"metadata": {"name": ""} | obj["metadata"]}
                objects.append(in_namespace(obj, namespace))
        return objects

    def _further_matches(self, query: Query, parts: list[PoolPart]) -> Iterator[FoundInput]:
        """Yield the matches out of sight that could show a finding to be wrong. Near misses and
        namesakes only cause findings, and a selector with matches in sight is meant for those."""
        if query.near or (query.name and not self._is_for_one_namespace(query)):
            return
        if query.ask == "matching" and any(part.find(query) for part in parts):
            return
        further = self.sights.further(self.subject, query)
        for match in self.matches(query, further, _MAX_FURTHER):
            if not _holds(parts, query.kind, match.namespace, match.manifest.display_name):
                yield match

    def _note_further(self, query: Query, fact: Manifest) -> None:
        # The labels of the subject's own Namespace are read before any policy runs.
        policy = getattr(getattr(LOOKUP_CONTEXT.get(None), "policy", None), "name", "")
        if query.name and policy not in self.named_further:
            self.named_further.add(policy)
            self.further[policy] = fact
        self.further.setdefault(policy, fact)

    def _is_for_one_namespace(self, query: Query) -> bool:
        return bool(query.namespace) or query.kind in self.sights.cluster_scoped

    def _answer_cluster_wide(self, query: Query) -> Any:
        """Answer a query about the API, or about all objects of a kind."""
        sources: list[Facts] = [self.sights.api]
        if query.reads_objects:
            parts = self.sight.searches
            if self.sees_further:
                parts = [*parts, *self.sights.further(self.subject, query)]
            sources = [p.summary(query.kind) for p in parts if query.kind in p.pool.by_kind]
        answers = []
        unknown = None
        for source in [*sources, *filter(None, [self.cluster])] or [_NO_CLUSTER]:
            try:
                answers.append(source.answer(query))
            except Unknown as error:
                if not error.absent:
                    raise
                unknown = error
                continue
            # No other source can add to a yes, nor to an answer that is a single value.
            if answers[-1] is True or query.ask in ("version", "scalable", "mayBeMade"):
                return answers[-1]
        if unknown and not answers:
            raise unknown
        if len(answers) == 1 or type(answers[-1]) is bool:
            return answers[-1]
        values = [value for answer in reversed(answers) for value in answer]
        return values if query.ask == "apiVersions" else sorted(set(values))


def _holds(parts: list[PoolPart], kind: str, namespace: str, name: str) -> bool:
    query = Query("objects", kind, namespace, NAME, name)
    return any(part.find(query) for part in parts)
