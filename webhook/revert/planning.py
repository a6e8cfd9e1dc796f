"""This module works out what one object would be without Trimtab's patches. It does no I/O.

An entry is one patch in the object's record: `value` is what Trimtab wrote, and `was` what the user
had. Where a patch rewrote a spread constraint's topologyKey, the "original" has the user's key.
"""

from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from webhook.engine.mutation.immutable import is_immutable_field
from webhook.engine.record import patch_record
from webhook.engine.record.authorship import last_applied
from webhook.engine.record.patch_record import Entry, locate
from webhook.engine.record.provenance import Provenance
from webhook.engine.record.revisions import REVISIONS_PATH
from webhook.objects.kinds import has_no_custom_kinds
from webhook.objects.patch import put
from webhook.objects.paths import Json, ShapeError, get
from webhook.revert.field_owners import is_applied, may_be_owned, rewritten_element


class Decision(Enum):
    # A revert edits the object, and drops the patch's entry from the record.
    UNDO = auto()
    REMOVE_DUPLICATE = auto()  # A rewritten spread constraint has its original beside it again.

    # A revert leaves the value, and drops the entry.
    CHANGED_SINCE = auto()
    IN_MANIFEST = auto()
    MAYBE_IN_MANIFEST = auto()

    # A revert leaves both the value and the entry.
    IMMUTABLE = auto()  # While Trimtab runs, it needs the entry to accept the same manifest again.
    STILL_ENFORCED = auto()
    NOT_CREDIBLE = auto()  # The entry's policy is not known, or could not have made this patch.

    @property
    def edits_object(self) -> bool:
        return self in (Decision.UNDO, Decision.REMOVE_DUPLICATE)

    @property
    def keeps_entry(self) -> bool:
        return self in (Decision.IMMUTABLE, Decision.STILL_ENFORCED, Decision.NOT_CREDIBLE)


class RevertPlan(NamedTuple):
    stored: Json
    wanted: Json
    decisions: list[tuple[Entry, Decision]]

    @property
    def undone(self) -> list[Entry]:
        return [entry for entry, decision in self.decisions if decision.edits_object]


def plan_revert(
    kind: str,
    stored: Json,
    provenance: Provenance,
    only_policy: str | None,
    enforced_policies: Collection[str],
) -> RevertPlan:
    """Decide on each recorded patch, or on those of `only_policy`, and build the reverted object.

    A patch stays if its policy is one of `enforced_policies`, or could not have made it.
    """
    obj = stored
    entries = patch_record.read(stored)
    decisions = []
    kept_entries = []
    # Deeper fields are undone first. A list element's key is undone last, as other entries need
    # that key to find the element.
    for entry in sorted(entries, key=lambda e: (bool(rewritten_element(e)), -len(e.path))):
        if only_policy not in (None, entry.policy):
            kept_entries.append(entry)
            continue
        decision = _decide(kind, obj, entry)
        if decision.edits_object:
            if not provenance.is_credible(entry):
                decision = Decision.NOT_CREDIBLE
            elif entry.policy in enforced_policies:
                decision = Decision.STILL_ENFORCED
            else:
                try:
                    obj = _undo(kind, obj, entry, decision)
                except ShapeError:
                    decision = Decision.CHANGED_SINCE
        decisions.append((entry, decision))
        if decision.keeps_entry:
            kept_entries.append(entry)
    if not kept_entries or len(kept_entries) < len(entries):
        obj = put(obj, patch_record.RECORD_PATH, patch_record.write(kept_entries))[0]
    if not kept_entries:
        obj = put(obj, REVISIONS_PATH, None)[0]
    return RevertPlan(stored, obj, decisions)


def _decide(kind: str, obj: Json, entry: Entry) -> Decision:
    parent = locate(obj, entry.path[:-1])
    if parent is None or entry.value == entry.was or not entry.has_value_in(obj):
        return Decision.CHANGED_SINCE
    path = locate(obj, entry.path) or parent
    if entry.value is not None:
        # `has_value_in` ignores extra keys, as defaults add some. But a person may have added them.
        differs = type(entry.value) in (dict, list) and get(obj, path) != entry.value
        if differs and may_be_owned(obj, path):
            return Decision.CHANGED_SINCE
        # A server-side apply also owns a field whose value Trimtab replaced. So owning the field
        # shows that the user wants the patched value only if that value is an addition.
        is_addition = entry.was is None or _has_original_constraint(obj, entry)
        if entry.has_value_in(last_applied(obj)) or (is_addition and is_applied(obj, path)):
            return Decision.IN_MANIFEST
    if is_immutable_field(kind, obj, path):
        return Decision.IMMUTABLE
    if entry.unsure:
        return Decision.MAYBE_IN_MANIFEST
    return Decision.REMOVE_DUPLICATE if _has_original_constraint(obj, entry) else Decision.UNDO


def _has_original_constraint(obj: Json, entry: Entry) -> bool:
    """Return whether a rewritten spread constraint has the user's original beside it.

    An apply while Trimtab is not running adds the original to the list again.
    """
    if not entry.is_spread_key:
        return False
    # If the manifest now gives the constraint another `whenUnsatisfiable`, only its key counts.
    manifest = last_applied(obj)
    *list_path, _constraint, _field = entry.path
    by_key_alone = [*list_path, {"topologyKey": entry.was}]
    was_edited = locate(manifest, by_key_alone) and not locate(manifest, entry.original_address)
    return locate(obj, by_key_alone if was_edited else entry.original_address) is not None


def _undo(kind: str, obj: Json, entry: Entry, decision: Decision) -> Json:
    """Return the object without the entry's patch, and without parents that only held its value."""
    if decision is Decision.REMOVE_DUPLICATE:
        return put(obj, locate(obj, entry.path[:-1]) or (), None)[0]
    obj, path = patch_record.with_original_value(entry, obj)
    may_be_custom_kind = not has_no_custom_kinds(group=kind.partition(".")[2])
    parent = path[:-1]
    while parent and type(parent[-1]) is str and get(obj, parent) in ({}, []):
        # A list in a custom kind is usually owned as a whole, so managedFields cannot show who
        # wrote a map in it. The last applied manifest decides in that case.
        in_custom_list = may_be_custom_kind and any(type(step) is int for step in parent)
        manifest_lacks_it = in_custom_list and get(last_applied(obj), parent) is None
        if may_be_owned(obj, parent) and not manifest_lacks_it:
            break
        obj = put(obj, parent, None)[0]
        parent = parent[:-1]
    return obj
