"""This module has the tables by which an Index finds objects from a value, a label or a selector.

A table maps terms to the keys of the objects that have them. A term is a field's value, a label's
name, or a label's name with its value. A table of near misses has the terms of `likeness.py`.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias

from webhook.engine.facts.packing import StoredObject, field_of
from webhook.engine.facts.queries import Query
from webhook.objects.likeness import (
    nearly_names,
    nearly_selects,
    stem,
    terms_to_search,
    terms_to_store,
    words_and_labels,
)
from webhook.objects.paths import field_path, parse, walk
from webhook.objects.selectors import NOTHING, Selector, read_labels, read_selector, selects

# An object's key is its namespace, its name, and a path if several files may define it, or else "".
Key: TypeAlias = tuple[str, str, str]
# This is `terms_to_store` or `terms_to_search`.
_NearTerms: TypeAlias = Callable[[str], list[Hashable]]

# For these kinds, an empty selector selects nothing, where for other kinds it selects everything.
_PLAIN_SELECTOR_KINDS = ("service.", "replicationcontroller.")
_BY_LABELS = ("matching", "selecting")
# Every set of labels has this term.
_ANY_LABELS = ()
# These are the measured sizes of one entry in each kind of table, in the worst case, rounded up.
_SLOT_BYTES = 160
_LABEL_BYTES = 512


def meets_query(query: Query, obj: StoredObject) -> bool:
    """Return whether an object meets a query's condition, apart from its namespace."""
    if query.ask not in _BY_LABELS:
        texts = _searched_texts(query, obj)
        if query.near:
            return any(nearly_names(query.value, text) for text in texts)
        return query.value in texts
    value = field_of(obj, field_path(query.field))
    if query.ask == "matching":
        selector, labels = query.selector, read_labels(value)
    else:
        selector, labels = (
            stored_selector(query.kind, value, query.ignored_keys),
            dict(query.labels),
        )
    if query.near:
        return _stem_of(obj) == stem(query.value) or nearly_selects(selector, labels)
    return selects(selector, labels)


def stored_selector(kind: str, raw_selector: Any, ignored_keys: tuple[str, ...]) -> Selector:
    """Return what a stored selector selects. One that has only ignored keys selects nothing."""
    if not raw_selector and kind in _PLAIN_SELECTOR_KINDS:
        return NOTHING
    try:
        selector = read_selector(raw_selector)
    except ValueError:  # The object's controller cannot use such a selector either.
        return NOTHING
    kept = tuple(each for each in selector if each.key not in ignored_keys)
    return kept if kept or not selector else NOTHING


def _searched_texts(query: Query, obj: StoredObject) -> set[str]:
    """Return the texts in the query's field. Without a field, every object has the empty text."""
    if not query.field:
        return {""}
    pattern = parse(query.field)
    start: Any = pattern[: pattern.index(...)] if ... in pattern else pattern
    found = walk(field_of(obj, start), pattern[len(start) :], lenient=True)
    texts = {value for _, value in found if type(value) is str}
    return words_and_labels(" ".join(texts)) if query.by_word else texts


def _stem_of(obj: StoredObject) -> str:
    return stem(str(field_of(obj, ("metadata", "name"))))


class SearchTable:
    """This table finds objects by the terms in one field, to answer queries like the given one.
    Keys are stored in slots, one for each scope and term. The scope is the object's namespace if
    the table is `by_namespace`, and is empty otherwise."""

    def __init__(self, query: Query, by_namespace: bool) -> None:
        self._query = query
        self._by_namespace = by_namespace
        # An exact table offers no candidate that the query would not find.
        self.is_exact = not (query.near or query.ask in _BY_LABELS)
        # Most terms belong to one object, whose key is stored bare: a set would take 216 bytes.
        self._keys: dict[Any, Key | set[Key]] = {}
        # `remove` cannot recompute a selector's slots, as the rarest terms change over time.
        self._selector_slots: dict[Key, list[Hashable]] = {}

    def bytes_for(self, obj: StoredObject) -> int:
        """Return the most memory that the object's entries would take."""
        query = self._query
        # A text has up to two terms of its own in a table of near misses, beside its stem.
        terms_per_text = 3 if query.near else 1
        if query.ask not in _BY_LABELS:
            texts = _searched_texts(query, obj)
            return sum(terms_per_text * _SLOT_BYTES + len(text) for text in texts)
        value = field_of(obj, field_path(query.field))
        if query.ask == "matching":
            count = 2 * len(value) if type(value) is dict else 0
        else:
            selector = stored_selector(query.kind, value, query.ignored_keys)
            count = terms_per_text * max((len(each.values or ()) for each in selector), default=0)
        return (1 + count) * _SLOT_BYTES

    def add(self, key: Key, obj: StoredObject) -> None:
        slots = self._slots_of(key, obj)
        if self._query.ask == "selecting":
            self._selector_slots[key] = slots
        for slot in slots:
            entry = self._keys.setdefault(slot, key)
            if isinstance(entry, set):
                entry.add(key)
            elif entry != key:
                self._keys[slot] = {entry, key}

    def remove(self, key: Key, obj: StoredObject) -> None:
        slots = self._selector_slots.pop(key, None)
        if slots is None:
            slots = self._slots_of(key, obj)
        for slot in slots:
            entry = self._keys.get(slot)
            if entry == key:
                del self._keys[slot]
            elif isinstance(entry, set):
                entry.discard(key)
                if len(entry) == 1:
                    self._keys[slot] = entry.pop()

    def values(self) -> list[str]:
        return sorted(term for _, term in self._keys)

    def candidates(self, scope: str, query: Query) -> set[Key]:
        """Return the keys of all the objects that the query finds, and of few others."""
        if not self._keys:
            return set()
        terms: list[Hashable] = [stem(query.value)] if query.near else []
        if query.ask == "matching":
            terms += self._rarest_terms(scope, query.selector, terms_to_search)
        elif query.ask == "selecting":
            terms += self._terms_of_labels(query.labels, terms_to_search)
        else:
            terms += terms_to_search(query.value) if query.near else [query.value]
        return {key for term in terms for key in self._keys_under(scope, term)}

    def _slot(self, scope: str, term: Hashable) -> Hashable:
        # A label's hash takes a tenth of the memory of its text. `meets_query` catches a collision.
        return (scope, term) if self.is_exact else hash((scope, term))

    def _keys_under(self, scope: str, term: Hashable) -> set[Key]:
        entry = self._keys.get(self._slot(scope, term), set())
        return entry if isinstance(entry, set) else {entry}

    def _slots_of(self, key: Key, obj: StoredObject) -> list[Hashable]:
        scope = key[0] if self._by_namespace else ""
        query = self._query
        terms: list[Hashable] = []
        if query.ask in _BY_LABELS:
            value = field_of(obj, field_path(query.field))
            terms += [_stem_of(obj)] if query.near else []
            if query.ask == "matching":
                terms += self._terms_of_labels(read_labels(value).items(), terms_to_store)
            else:
                selector = stored_selector(query.kind, value, query.ignored_keys)
                terms += self._rarest_terms(scope, selector, terms_to_store)
        else:
            for text in _searched_texts(query, obj):
                terms += [stem(text), *terms_to_store(text)] if query.near else [text]
        return list({self._slot(scope, term) for term in terms})

    def _terms_of_labels(
        self, labels: Iterable[tuple[str, str]], near_terms: _NearTerms
    ) -> list[Hashable]:
        if self._query.near:
            return [term for _, value in labels for term in near_terms(value)]
        return [_ANY_LABELS, *(term for name, value in labels for term in ((name, value), name))]

    def _rarest_terms(
        self, scope: str, selector: Selector, near_terms: _NearTerms
    ) -> list[Hashable]:
        """Return terms of which every set of labels that fits the selector has at least one.
        They come from the requirement whose terms have the fewest objects in the table, since
        every selector in a namespace may share a label, such as that of its Helm release."""
        wanted = [each for each in selector if each.wanted]
        choices: list[list[Hashable]]
        if self._query.near:
            choices = [
                [term for value in values for term in near_terms(value)]
                for _, values, _ in wanted
                if values
            ]
        else:
            choices = [
                [name] if values is None else [(name, value) for value in set(values)]
                for name, values, _ in wanted
            ]
        if len(choices) == 1:
            return choices[0]
        return min(
            choices or [[] if self._query.near else [_ANY_LABELS]],
            key=lambda terms: sum(len(self._keys_under(scope, term)) for term in terms),
        )


class LabelCounts:
    """This table counts the objects with each value of a label, and each set of label names."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, int]] = {}
        self._name_sets: dict[frozenset[str], int] = {}

    def bytes_for(self, obj: StoredObject) -> int:
        return len(_labels(obj) or ()) * _LABEL_BYTES

    def add(self, key: Key, obj: StoredObject, amount: int = 1) -> None:
        labels = _labels(obj)
        if labels is None:
            return
        add_to(self._name_sets, frozenset(labels), amount)
        for label, value in labels.items():
            add_to(self._counts.setdefault(label, {}), "" if value is None else str(value), amount)
            if not self._counts[label]:
                del self._counts[label]

    def remove(self, key: Key, obj: StoredObject) -> None:
        self.add(key, obj, -1)

    def values_of(self, label: str) -> list[str]:
        return sorted(self._counts.get(label, ()))

    def has(self, label: str, without: str) -> bool:
        """Return whether some object has the label, and lacks the label `without` if given."""
        if label not in self._counts or not without:
            return label in self._counts
        return any(label in names and without not in names for names in self._name_sets)


def _labels(obj: StoredObject) -> dict[str, Any] | None:
    labels = field_of(obj, ("metadata", "labels"))
    return labels if type(labels) is dict else None


def add_to(totals: dict[Any, int], key: object, amount: int) -> None:
    totals[key] = totals.get(key, 0) + amount
    if not totals[key]:
        del totals[key]
