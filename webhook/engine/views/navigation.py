"""This module follows relations for the rules that run on one object, and hands views to CEL.

A relation is followed in the cluster as it will be once the request is stored: the reviewed object
takes the place of its stored copy.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias
from weakref import ref

import msgspec
from msgspec.structs import replace

from webhook.engine.cel.lookup_context import LOOKUP_CONTEXT, LookupContext
from webhook.engine.cel.names import FOLLOW, HANDLE
from webhook.engine.cel.runtime import Function
from webhook.engine.facts.queries import Query
from webhook.engine.findings import ObjectName
from webhook.engine.views.dangling import FINDERS
from webhook.engine.views.definitions import View, element_tree, expanded
from webhook.engine.views.methods import REFERRERS, Method
from webhook.engine.views.nodes import Owner, ViewNode
from webhook.engine.views.relations import ALL_NAMESPACES
from webhook.engine.views.values import is_placeholder
from webhook.objects.kinds import SECRET, is_generated
from webhook.objects.patch import put
from webhook.objects.paths import Json, Step
from webhook.objects.projection import Tree

# Any tenant can refer to an object from its own namespace. So that none can use up a rule's limits
# for the others, a namespace whose referring objects have more JSON than this is left out.
_MAX_FOREIGN_BYTES = 32 * 1024


# This is a search's result, with the `reads` and `found_objects` that it left in the context.
_Search: TypeAlias = tuple[list[ViewNode], list[Query], list[tuple[str, list[Json]]]]


class Navigator:
    """A navigator gives the views of the reviewed object and of its stored copy, `old`."""

    def __init__(self, lookups: LookupContext, obj: Json, old: Json | None) -> None:
        self.lookups = lookups
        self._object, self._old = obj, old
        self._own_nodes: dict[tuple[str, bool], ViewNode] = {}
        # Many policies follow the same relations, so each search is made only once.
        self._searches: dict[tuple[ViewNode, str, bool], _Search] = {}

    def own(self, view: View, is_old: bool) -> ViewNode | None:
        """Return the reviewed object in a view, or None if that view is for other kinds."""
        review, obj = self.lookups.review, self._old if is_old else self._object
        if obj is None or review.kind not in view.kinds:
            return None
        workload = self.lookups.policy.workloads.get(review.kind)
        node = self._own_nodes.get((view.name, is_old))
        if node is None or node.workload is not workload:
            owner = Owner(review.kind, view.kinds[review.kind], review.namespace, review.name)
            node = self._own_nodes[view.name, is_old] = ViewNode(
                view.name, obj, (), owner, workload
            )
        return node

    def follow(self, start: ViewNode, method_name: str) -> list[ViewNode]:
        """Return what a method gives for a node. Raise LookupError if a fact is unknown."""
        methods = self.lookups.policy.model.methods_by_view.get((start.view, method_name))
        if not methods:
            raise ValueError(f"the view {start.view} has no {method_name}()")
        # Every relation has `referrers`, and each gives the same.
        if len(methods) == 1 or method_name == REFERRERS:
            return self._follow(start, methods[0])
        results = [self._follow(start, each) for each in methods]
        # Two relations may lead to the same object.
        return list({(n.view, n.owner, n.path): n for nodes in results for n in nodes}.values())

    def _follow(self, start: ViewNode, method: Method) -> list[ViewNode]:
        if method.variant == "exact":
            return self.search(start, method)
        if method.variant == "lost":
            return self._lost(start, method)
        # The other variants are only about references that find nothing.
        if not method.is_reverse and self.search(start, method.forward):
            return []
        if find := FINDERS.get(method.variant):
            return find(self, start, method)
        nearly = self.search(start, method)
        return [n for n in nearly if not (method.is_reverse and self.search(n, method.forward))]

    def _lost(self, start: ViewNode, method: Method) -> list[ViewNode]:
        """Return what the stored object is related to, and the reviewed one no longer."""
        relation, view = method.relation, method.receiver
        old, new = self.own(view, is_old=True), self.own(view, is_old=False)
        if old is None or new is None or new.owner != start.owner:
            return []
        if _keys(view, old) == _keys(view, new):
            return []
        before = self.search(old, method.exact)
        if method.is_reverse:
            return [each for each in before if not relation.holds(each, new, near=False)]
        return [each for each in before if not relation.holds(new, each, near=False)]

    def search(self, start: ViewNode, method: Method) -> list[ViewNode]:
        lookups = self.lookups
        # A rule that is being run again must see other facts than it did the first time.
        if lookups.hidden_objects or not lookups.may_assume_absent:
            return self._search_anew(start, method)
        key = start, method.identity, lookups.policy.only_warns
        if earlier := self._searches.get(key):
            nodes, reads, found_objects = earlier
            lookups.reads += reads
            lookups.found_objects += found_objects
            return nodes
        first_read, first_found = len(lookups.reads), len(lookups.found_objects)
        nodes = self._search_anew(start, method)
        if not lookups.left_out:  # Each policy has to learn for itself what was left out.
            notes = lookups.reads[first_read:], lookups.found_objects[first_found:]
            self._searches[key] = nodes, *notes
        return nodes

    def _search_anew(self, start: ViewNode, method: Method) -> list[ViewNode]:
        """Test the stored objects that the indexes offer, and then the reviewed object."""
        review, relation, near = self.lookups.review, method.relation, method.variant == "near"
        found = self.stored_objects(start, method)
        objects = [self.stored_node(method, *each) for each in found.items()] if found else []
        own = review.kind in method.searched.kinds and self.own(method.searched, is_old=False)
        if own and not is_generated(review.kind, own.value.get("metadata")):
            objects.append(own)
        if not objects:
            return []
        if not method.is_reverse:
            return [each for each in objects if relation.holds(start, each, near)]
        sources = (source for obj in objects for source in relation.sources_in(obj))
        return [each for each in sources if relation.holds(each, start, near)]

    def stored_objects(self, start: ViewNode, method: Method) -> dict[ObjectName, Json]:
        """Return what a method's queries find, but for the reviewed object and generated ones."""
        lookups, review = self.lookups, self.lookups.review
        queries = method.queries(start, in_webhook=lookups.during == "apply")
        if method.variant == "misplaced":
            # If the files are all that there is, the reference fails whatever their namespace.
            queries = [replace(q, is_certain=not lookups.is_complete(q.kind)) for q in queries]
        found = {
            ObjectName.of(query.kind, obj): obj
            for query in queries
            for obj in lookups.ask(query, [], names_only=True)
        }
        if not found:
            return found
        skipped = {ObjectName(review.kind, review.namespace, review.name), *lookups.hidden_objects}
        if method.is_reverse and queries[0].namespace == ALL_NAMESPACES:
            skipped.update(self._in_crowded_namespaces(found))
        return {
            name: obj
            for name, obj in found.items()
            if name not in skipped and not is_generated(name.kind, obj["metadata"])
        }

    def _in_crowded_namespaces(self, found: dict[ObjectName, Json]) -> list[ObjectName]:
        """Return the objects of other namespaces that have too many, and note them as left out."""
        lookups, sizes = self.lookups, Counter[str]()
        for name, obj in found.items():
            if name.namespace not in ("", lookups.review.namespace):
                trimmed = lookups.policy.needs.trim(name.kind, obj)
                sizes[name.namespace] += len(msgspec.json.encode(trimmed))
        crowded = [name for name in found if sizes[name.namespace] > _MAX_FOREIGN_BYTES]
        # True says that the search needed every object, so a denial may have been missed.
        lookups.left_out |= {(name.kind, name.namespace): True for name in crowded}
        return crowded

    def stored_node(self, method: Method, name: ObjectName, obj: Json) -> ViewNode:
        lookups, view = self.lookups, method.searched
        workload = lookups.policy.workloads.get(name.kind)
        if method.relation.with_pod_patches and workload:
            pod_spec = lookups.pod_spec(name.kind, workload, obj, lookups.facts)
            obj = obj if pod_spec is None else put(obj, workload.pod_spec, pod_spec)[0]
        if name.kind == SECRET:  # No rule may read what a Secret holds, even in an annotation.
            obj = {}
        owner = Owner(name.kind, view.kinds[name.kind], str(name.namespace), str(name.name))
        return ViewNode(view.name, obj, (), owner, workload)

    def own_views(self, tree: Tree) -> Json:
        """Return the parts in `tree` of the reviewed object's views, by their names in rules."""
        names = self.lookups.policy.model.own_names
        return {
            str(name): self.as_json(self.own(*names[str(name)]), subtree)
            for name, subtree in (tree or {}).items()
        }

    def frame_as_json(self, frame: Mapping[str, Any], tree: Tree) -> Json:
        trees = tree or {}
        return {name: self.as_json(frame[name], trees[name]) for name in frame if name in trees}

    def as_json(self, value: Any, tree: Tree) -> Any:
        """Return the parts in `tree` of a node or a list of nodes. A plain value is kept whole."""
        if type(value) is list:
            subtree = element_tree(tree)
            return [self.as_json(each, subtree) for each in value]
        if type(value) is not ViewNode:
            return value
        view = self.lookups.policy.model.views[value.view]
        fields: dict[Step, Any] = {}
        for name, subtree in expanded(tree, view).items():
            if field := view.fields.get(name):
                found = value.get(field)
                fields[name] = found if field.plain or not found else self.as_json(found, subtree)
            elif name in view.field_names:
                fields[name] = value.given_field(name)
        if view.has_methods and (tree is None or HANDLE in tree or ... in tree):
            # CEL passes this text back when it calls a method. Nodes with the same text have the
            # same relations, so two views that are otherwise equal stay equal.
            if view not in value.memo:
                value.memo[view] = repr([*value.owner, *_keys(view, value)])
            handle = fields[HANDLE] = value.memo[view]
            self.lookups.handles[handle] = ref(self), value
        return fields


def _keys(view: View, node: ViewNode) -> list[Any]:
    return [view.name, *(node.get(view.fields[name]) for name in view.key_fields)]


def _follow_from_cel(handle: str, method_name: str) -> Any:
    lookups = LOOKUP_CONTEXT.get()
    get_navigator, start = lookups.handles[handle]
    navigator: Any = get_navigator()
    tree = lookups.policy.result_trees.get(method_name)
    return navigator.as_json(navigator.follow(start, method_name), tree)


VIEW_FUNCTIONS = [
    Function(f".{FOLLOW}", ["string", "string"], "dyn", _follow_from_cel),
    Function("isPlaceholder", ["dyn"], "bool", is_placeholder),
]
