"""An index holds the objects of one kind, and answers queries without looking at all of them.

An object's key starts with its namespace and its name. The namespace "" means cluster-scoped.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from webhook.engine.facts.memory_limit import MemoryLimit, is_too_large
from webhook.engine.facts.packing import StoredObject, json_size, memory_size, pack, unpack
from webhook.engine.facts.queries import PartialAnswer, Query, too_large
from webhook.engine.facts.tables import Key, LabelCounts, SearchTable, add_to, meets_query
from webhook.objects.paths import Json

# A table is identified by a query's `ask`, `field`, `near`, `by_word` and `ignored_keys`, and by
# whether it searches one namespace.
TableId: TypeAlias = tuple[str, str, bool, bool, tuple[str, ...], bool]

_LABEL_TABLE: TableId = ("hasLabel", "", False, False, (), False)
# When a policy that only warns searches all namespaces, it skips any that gives more JSON.
MAX_SEARCHED_BYTES = 2 * 1024 * 1024


def key_of_object(obj: Json) -> Key:
    metadata = obj.get("metadata", {})
    return str(metadata.get("namespace", "")), str(metadata.get("name", "")), ""


class Index:
    """An index builds a search table when a query first needs it, and then keeps it up to date.

    With `packs`, objects are stored as encoded JSON. A `memory_limit` implies `packs`. Objects that
    do not fit in the limit are left out. A query about their namespace then raises Unknown, and a
    query about all namespaces gets a PartialAnswer.
    """

    def __init__(
        self,
        objects: Iterable[Json] = (),
        packs: bool = False,
        memory_limit: MemoryLimit | None = None,
    ) -> None:
        self._packs = packs or memory_limit is not None
        self._memory_limit = memory_limit
        # These are estimates of the memory that packed objects and their entries in tables take.
        self.bytes = 0
        self.bytes_by_key: dict[Key, int] = {}
        self.bytes_by_namespace: dict[str, int] = {}
        # This maps a namespace to the names of its objects that are left out.
        self.left_out: dict[str, set[str]] = {}
        self._objects: dict[Key, StoredObject] = {}
        self._count_by_namespace: dict[str, int] = {}
        self._tables: dict[TableId, Any] = {}
        # Each table that is being built comes with the keys of the objects that it still lacks.
        self._building: dict[TableId, tuple[Any, set[Key]]] = {}
        if memory_limit:
            memory_limit.indexes.add(self)
        for obj in objects:
            self.put(obj)

    def __len__(self) -> int:
        return len(self._objects)

    def put(self, obj: Json, key: Key | None = None) -> bool:
        """Add an object, or replace the one with its key. Return False if nothing changed."""
        key = key or key_of_object(obj)
        stored = pack(obj) if self._packs else obj
        if self._packs and stored == self._objects.get(key):
            return False
        was_left_out = self._forget(key)
        tables = self._tables_with(key)
        own_bytes = memory_size(stored) if self._packs else 0
        table_bytes = sum(table.bytes_for(obj) for table in tables) if self._packs else 0
        if self._memory_limit and is_too_large(key, own_bytes, table_bytes):
            self.leave_out(key)
            return not was_left_out
        self._objects[key] = stored
        add_to(self._count_by_namespace, key[0], 1)
        for table in tables:
            table.add(key, obj)
        self._count_bytes(key, own_bytes + table_bytes)
        return True

    def remove(self, obj: Json) -> None:
        self._forget(key_of_object(obj))

    def leave_out(self, key: Key) -> None:
        """Free an object's memory, and keep only its name. The next `put` of it tries again."""
        self._forget(key)
        self.left_out.setdefault(key[0], set()).add(key[1])

    def is_building(self, query: Query) -> bool:
        return _table_id(query) in self._building

    def lacks_table_for(self, query: Query) -> bool:
        """Return whether answering the query would first have to build a table."""
        return not self._is_by_key(query) and _table_id(query) not in self._tables

    def build(self, query: Query) -> Iterator[None]:
        """Build the query's table. Yield after each object, so that the webhook can answer
        reviews in between. Objects may be put and removed between those steps."""
        table_id = _table_id(query)
        *_, by_namespace = table_id
        table = LabelCounts() if table_id == _LABEL_TABLE else SearchTable(query, by_namespace)
        pending = set(self._objects)
        self._building[table_id] = table, pending
        for key in list(self._objects):
            stored = self._objects.get(key)
            obj = unpack(stored) if isinstance(stored, bytes) else stored
            size = table.bytes_for(obj) if self._memory_limit and obj is not None else 0
            if size and is_too_large(key, self.bytes_by_key[key], size):
                self.leave_out(key)
            pending.remove(key)
            if obj is not None and key in self._objects:
                table.add(key, obj)
                self._count_bytes(key, size)
            yield
        self._tables[table_id], _ = self._building.pop(table_id)

    def answer(self, query: Query) -> Any:
        # Most searches are for a kind of which the namespace has no object at all.
        counts = self._count_by_namespace
        is_empty = not counts or (
            query.namespace and query.namespace not in counts and "" not in counts
        )
        if is_empty and not self.left_out and query.finds_objects:
            return []
        # Building a table can push objects over the memory limit, so `left_out` is read after it.
        table: Any = None if self._is_by_key(query) else self._table_for(query)
        left_out = self._incomplete_namespaces(query) if self.left_out else set()
        if "" in left_out or query.namespace in left_out:
            raise too_large(query.kind)
        if table is None:
            namespace = query.namespace if query.namespace in self._count_by_namespace else ""
            stored = self._objects.get((namespace, query.value, ""))
            return [] if stored is None else [unpack(stored)]
        if query.finds_objects:
            return self._search(query, left_out)
        if query.ask == "hasLabel":
            has_label = table.has(query.field, without=query.value)
            if left_out and not has_label:
                raise too_large(query.kind)
            return has_label
        values = table.values() if query.ask == "values" else table.values_of(query.field)
        return PartialAnswer(values, left_out) if left_out else values

    def find(self, query: Query) -> Iterator[Key]:
        """Yield the keys of the objects that a query finds. The keys are sorted, so that a cache
        and a live list give the same messages."""
        return self._answers_among(self._candidates(query), query)

    def _search(self, query: Query, left_out: set[str]) -> list[Json]:
        if query.is_sample and query.limit:
            # Names often start with a zone or a pool, so the first few would be a poor sample.
            step = max(1, len(self._objects) // query.limit)
            keys = set(islice(self._objects, 0, step * query.limit, step))
        else:
            keys = self._candidates(query)
        if self._memory_limit and query.only_warns and not (query.namespace or query.limit):
            sizes = Counter[str]()
            for key in keys:
                sizes[key[0]] += json_size(self._objects[key])
            oversized = {each for each, size in sizes.items() if each and size > MAX_SEARCHED_BYTES}
            keys = {key for key in keys if key[0] not in oversized}
            left_out = left_out | oversized
        matching_keys = islice(self._answers_among(keys, query), query.limit)
        objects = [unpack(self._objects[key]) for key in matching_keys]
        return PartialAnswer(objects, left_out) if left_out else objects

    def _candidates(self, query: Query) -> set[Key]:
        """Return the keys that the query's table offers, which include all that the query finds."""
        # Objects of a cluster-scoped kind are found from any namespace.
        namespace = query.namespace if query.namespace in self._count_by_namespace else ""
        if query.namespace and namespace not in self._count_by_namespace:
            return set()
        keys: set[Key] = self._table_for(query).candidates(namespace, query)
        if query.ask == "matching" and query.name:
            return {key for key in keys if key[1] == query.name}
        return keys

    def _answers_among(self, keys: set[Key], query: Query) -> Iterator[Key]:
        is_exact = bool(keys) and self._table_for(query).is_exact
        return (key for key in sorted(keys) if is_exact or meets_query(query, self._objects[key]))

    def _incomplete_namespaces(self, query: Query) -> set[str]:
        """Return the namespaces that have a left-out object which the query might have found."""
        left_out = self.left_out
        namespaces = left_out.keys() & {query.namespace, ""} if query.namespace else left_out
        return {each for each in namespaces if query.name is None or query.name in left_out[each]}

    def _is_by_key(self, query: Query) -> bool:
        """Return whether a query names one object's key, and so needs no table. Every review makes
        such a query, for its Namespace."""
        is_cluster_scoped = self._count_by_namespace.keys() <= {""} and self.left_out.keys() <= {""}
        knows_namespace = bool(query.namespace) or is_cluster_scoped
        return query.ask == "objects" and query.name is not None and knows_namespace

    def _table_for(self, query: Query) -> Any:
        table_id = _table_id(query)
        if table_id not in self._tables:
            for _ in self.build(query):
                pass
        return self._tables[table_id]

    def _tables_with(self, key: Key) -> list[Any]:
        """Return the tables to update for an object: all but those that `build` will add it to."""
        building = (table for table, pending in self._building.values() if key not in pending)
        return [*self._tables.values(), *building]

    def _count_bytes(self, key: Key, size: int) -> None:
        """Count an object's change in size, and enforce the memory limit if the object grew."""
        if size:
            self.bytes += size
            add_to(self.bytes_by_key, key, size)
            add_to(self.bytes_by_namespace, key[0], size)
        if self._memory_limit and size > 0:
            self._memory_limit.keep_limit()

    def _forget(self, key: Key) -> bool:
        """Remove all trace of an object, and return whether the object had been left out."""
        namespace, name, _ = key
        stored = self._objects.pop(key, None)
        if stored is not None:
            obj = unpack(stored) if isinstance(stored, bytes) else stored
            for table in self._tables_with(key):
                table.remove(key, obj)
            add_to(self._count_by_namespace, namespace, -1)
            self._count_bytes(key, -self.bytes_by_key.get(key, 0))
        names = self.left_out.get(namespace, set())
        was_left_out = name in names
        names.discard(name)
        if was_left_out and not names:
            del self.left_out[namespace]
        return was_left_out


def _table_id(query: Query) -> TableId:
    if query.ask in ("hasLabel", "labelValues"):
        return _LABEL_TABLE
    by_namespace = query.finds_objects and bool(query.namespace)
    return query.ask, query.field, query.near, query.by_word, query.ignored_keys, by_namespace
