"""This module finds the references that name nothing, and the objects that they may be meant for.

Each function serves one variant of a `names` relation's method. See `methods.Variant`. All but
`_referrers` are called only for a reference that finds nothing.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from webhook.engine.cel.lookup_context import LookupContext
from webhook.engine.findings import ObjectName
from webhook.engine.views.methods import SAMPLE_SIZE, Method
from webhook.engine.views.nodes import Owner, ViewNode
from webhook.engine.views.values import is_placeholder
from webhook.objects.kinds import CLUSTER_SCOPED, SECRET
from webhook.objects.likeness import numbers_differ, telling_words
from webhook.objects.paths import Json

# Only so many of the most similar names are offered, as each may cost a search for its referrers.
_MAX_SIMILAR = 8


class _Searcher(Protocol):
    """This is the part of a Navigator that searches."""

    lookups: LookupContext

    def search(self, start: ViewNode, method: Method) -> list[ViewNode]: ...

    def stored_objects(self, start: ViewNode, method: Method) -> dict[ObjectName, Json]: ...

    def stored_node(self, method: Method, name: ObjectName, obj: Json) -> ViewNode: ...


def _missing(searcher: _Searcher, start: ViewNode, method: Method) -> list[ViewNode]:
    """Return an empty stand-in for each object that is named and not found."""
    lookups, view = searcher.lookups, method.searched
    nodes = []
    for query in method.forward.queries(start, in_webhook=False):
        is_unseen = query.kind == SECRET and lookups.during != "check"
        namespace = "" if query.kind in CLUSTER_SCOPED else query.namespace
        if is_unseen or is_placeholder(query.value.replace(":", "")):  # A role's name has colons.
            continue
        if not namespace or lookups.may_read(query.kind, namespace):
            owner = Owner(query.kind, view.kinds[query.kind], namespace, query.value)
            nodes.append(ViewNode(view.name, {}, (), owner))
    return nodes


def _misplaced(searcher: _Searcher, start: ViewNode, method: Method) -> list[ViewNode]:
    """Return the object of the missing name in another namespace, if there is only one."""
    found = searcher.stored_objects(start, method)
    readable = [name for name in found if searcher.lookups.may_read(name.kind, name.namespace)]
    if len(readable) != 1:
        return []
    return [searcher.stored_node(method, readable[0], found[readable[0]])]


def _similar(searcher: _Searcher, start: ViewNode, method: Method) -> list[ViewNode]:
    """Return the objects whose names share a word with the missing name or with the referrer's.
    Those that share most come first."""
    found = searcher.stored_objects(start, method)
    missing = "-".join(each.value for each in method.relation.wanted_by(start))
    counts = Counter(word for name in found for word in telling_words(name.name))
    # A word that very many names have does not relate any two of them.
    rare = {word for word, count in counts.items() if count < SAMPLE_SIZE}
    wanted, own = telling_words(missing) & rare, telling_words(start.owner.name) & rare

    def shared_words(name: ObjectName) -> tuple[int, int]:
        words = telling_words(name.name)
        return len(words & wanted), len(words & own)

    similar = (
        name for name in found if any(shared_words(name)) and not numbers_differ(name.name, missing)
    )
    ranked = sorted(similar, key=lambda name: (shared_words(name), -len(name.name)), reverse=True)
    return [searcher.stored_node(method, name, found[name]) for name in ranked[:_MAX_SIMILAR]]


def _referrers(searcher: _Searcher, start: ViewNode, method: Method) -> list[str]:
    """Return the titles of some objects that name this one, by a relation of any policy."""
    for reverse in searcher.lookups.naming_methods(start.owner.kind_key):
        owners = (source.owner for source in searcher.search(start, reverse))
        may_read = searcher.lookups.may_read
        if titles := [each.title for each in owners if may_read(each.kind_key, each.namespace)]:
            return titles
    return []


FINDERS: dict[str, Callable[[_Searcher, ViewNode, Method], list[Any]]] = {
    "missing": _missing,
    "misplaced": _misplaced,
    "similar": _similar,
    "referrers": _referrers,
}
