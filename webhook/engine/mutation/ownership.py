"""Keeps `managedFields` true to the patches.

The API server gives out ownership before it calls a webhook. So a manager comes to own the key
that Trimtab then rewrites, and a rollback owns the request that Trimtab once added. A later
server-side apply conflicts with such a claim, before any webhook can help.

An applier keeps its claims on what it sent, since they are all that is known of its manifest.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, TypeAlias

from webhook.engine.mutation import ledger
from webhook.engine.mutation.authorship import Authorship
from webhook.engine.mutation.draft import Draft
from webhook.engine.mutation.ledger import KEY, WHEN, Address, Entry, value_at
from webhook.engine.mutation.managed_fields import (
    PLACE,
    as_in,
    claimed,
    claims,
    is_applier,
    with_claim,
    without_claim,
)
from webhook.engine.review import Review
from webhook.names import REVERTER
from webhook.objects.paths import Json, get, pointer

# Spread constraints as they are stored, each by the key and action that the user gave it.
_Written: TypeAlias = dict[tuple[str, str], Json]
# A patch by hand may name none.
_ACTIONS = ("DoNotSchedule", "ScheduleAnyway", "")


def correct(
    draft: Draft, review: Review, earlier: list[Entry], authorship: Authorship, is_rollback: bool
) -> None:
    """For the object as the draft has it. `earlier` are the patches from before this request."""
    old, sent, stored = review.old or {}, authorship.managers, authorship.stored_managers
    # The API server has dropped those that seemed to be left with nothing.
    dropped: list[Json] = [
        each | {"fieldsV1": {}} for each in stored if sent and not as_in(each, sent)
    ]
    spreads = list(_spreads(draft, review, authorship, authorship.is_apply or is_rollback))
    managers: list[Json] = []
    for index, manager in enumerate(sent + dropped):
        fixed = manager
        if manager is not authorship.applier:
            for spread in spreads:
                fixed = spread.correct(fixed, is_sender=manager is authorship.updater)
            if index < len(sent):
                fixed = _correct_values(fixed, draft, old, earlier, as_in(manager, stored))
        if fixed != manager:
            verb = "replace" if index < len(sent) else "add"
            path = pointer((*PLACE, len(managers)))
            draft.patch.append({"op": verb, "path": path, "value": fixed})
            draft.managers = managers
        if fixed != manager or index < len(sent):
            managers.append(fixed)


def _correct_values(
    manager: Json, draft: Draft, old: Json, earlier: list[Entry], stored: Json
) -> Json:
    kept = {entry.place for entry in draft.entries}
    for entry in earlier:
        # No claim may outlive its field: whoever added that again would conflict.
        parent = entry.path[:-2] if entry.is_spread_key else entry.path[:-1]
        if entry.place not in kept and not value_at(draft.object, parent):
            manager = without_claim(manager, parent)
    for entry in draft.entries:
        if entry.is_spread_key:
            continue
        # A list whose elements have no key has one owner.
        owned = list(takewhile(lambda step: type(step) is not int, entry.path))
        if not is_applier(manager):
            manager = without_claim(manager, owned)
        elif entry.was is None:
            # Left by a rollback, which without the added value would have ended the claim.
            manager = without_claim(manager, entry.path)
        elif claims(stored, owned) and value_at(draft.object, owned) == value_at(old, owned):
            # Sending a rewritten value again looks like a change, which takes it from its applier.
            manager = with_claim(manager, owned, claimed(stored, owned))
    # The record is Trimtab's too, so that a claim on it shows a client sending one.
    return manager if is_applier(manager) else without_claim(manager, list(ledger.PLACE))


def _spreads(
    draft: Draft, review: Review, authorship: Authorship, shows_move: bool
) -> Iterator["_Spread"]:
    """The lists with a rewritten constraint that this request touches."""
    old = review.old or {}
    lists: dict[bytes, tuple[list[Entry], list[Entry]]] = defaultdict(lambda: ([], []))
    for side, entries in enumerate((ledger.read(old), draft.entries)):
        for entry in entries:
            if entry.is_spread_key and review.manager != REVERTER:
                lists[_name(entry.path[:-2])][side].append(entry)
    for earlier, now in lists.values():
        at = (earlier + now)[0].path[:-2]
        keys = {key for entry in earlier + now for key in (entry.was, str(entry.value))}
        kept = {entry.place for entry in now}
        # An unseen write, or an end to the record, makes one the user's own with its claims.
        rewritten = [
            entry
            for entry in earlier
            if entry.place in kept
            or (shows_move and not entry.unsure)
            or value_at(draft.object, entry.original)
        ]
        before, after = _written(old, at, rewritten, keys), _written(draft.object, at, now, keys)
        is_sent = value_at(review.object, at) != value_at(old, at)
        if is_sent or before != after or rewritten != earlier:
            yield _Spread(at, keys, before, after, earlier, authorship)


class _Spread:
    """Gives out one list of spread constraints as the API server would have, had none been
    rewritten. To it a constraint that is sent again looks new, and a move to the new key does not.
    """

    def __init__(
        self,
        at: Address,
        keys: set[str],
        before: _Written,
        after: _Written,
        earlier: list[Entry],
        authorship: Authorship,
    ) -> None:
        self._at, self._before, self._after = at, before, after
        self._stored = authorship.stored_managers
        self._originals = {_name(entry.path[:-1]): entry.original[:-1] for entry in earlier}
        self._all = [self._element(key, action) for key in keys for action in _ACTIONS]
        # A custom kind's list may have one owner for all of it.
        managers = authorship.managers + self._stored
        self._is_keyed = any(claims(each, element) for each in managers for element in self._all)

    def correct(self, manager: Json, is_sender: bool) -> Json:
        if not self._is_keyed:
            return manager
        # The API server makes up a manager for the fields of an object that had none.
        stored = as_in(manager, self._stored) or ({} if is_sender else manager)
        for element in self._all:
            manager = without_claim(manager, element)
        for (key, action), now in self._after.items():
            before = self._before.get((key, action), {})
            had = self._claimed(stored, self._element(before[KEY], action)) if before else {}
            names = {name for name in now | before if now.get(name) != before.get(name)}
            changed = {f"f:{name}" for name in names - {KEY}} if before else {"."}
            fields = {name: below for name, below in had.items() if name not in changed}
            if is_sender:
                whole: Json = {name: {} for name in (".", *(f"f:{name}" for name in now))}
                fields |= {name: {} for name in whole if name in changed or not before}
            if fields:
                where = self._element(key if is_applier(manager) else now[KEY], action)
                manager = with_claim(manager, where, fields)
        return manager

    def _claimed(self, stored: Json, element: Address) -> Json:
        """An applier has its claim on the original."""
        original = self._originals.get(_name(element), element)
        return claimed(stored, original) or claimed(stored, element)

    def _element(self, key: str, action: str) -> Address:
        return [*self._at, {KEY: key, WHEN: action}]


def _written(obj: Json, at: Address, entries: list[Entry], keys: set[str]) -> _Written:
    """Those that have one of the keys."""
    originals = {_name(entry.path[:-1]): entry.was for entry in entries}
    found: Any = value_at(obj, at)
    written = {}
    for each in found if type(found) is list else ():
        key, action = get(each, (KEY,)), get(each, (WHEN,))
        if type(key) is type(action) is str and key in keys:
            written[originals.get(_name([*at, {KEY: key, WHEN: action}]), key), action] = each
    return written


def _name(address: Address) -> bytes:
    """For a set or a map."""
    return Entry("", address).place
