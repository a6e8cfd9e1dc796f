"""What a request shows of the user's own manifest.

Client-side apply stores the manifest in an annotation. Server-side apply lists its fields in
`managedFields`, which the API server updates before it calls a webhook. Other writes show neither:
they are blind, and a value that they ask for again leaves no trace.
"""

from functools import cached_property

import msgspec

from webhook.engine.mutation.ledger import KEY, PLACE, WHEN, Address, Entry, locate, read
from webhook.engine.mutation.managed_fields import (
    as_in,
    claimed,
    claims,
    claims_more,
    is_applier,
    managers_of,
)
from webhook.engine.review import Review
from webhook.objects.limits import MAX_DEPTH
from webhook.objects.nesting import measure
from webhook.objects.paths import Json, get

_LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
_CLIENT_SIDE = "kubectl-client-side-apply"


def last_applied(obj: Json) -> Json:
    text = get(obj, _LAST_APPLIED)
    try:
        data = text.encode() if type(text) is str else b""
        manifest = msgspec.json.decode(data) if data and not measure(data, MAX_DEPTH) else None
    except (msgspec.DecodeError, UnicodeError):
        return {}
    return manifest if type(manifest) is dict else {}


class Authorship:
    def __init__(self, review: Review) -> None:
        self._new, self._old = review.object, review.old or {}
        self._manager = review.manager

    @cached_property
    def manifest(self) -> Json:
        """Empty unless this request applies it. The annotation outlives other writes."""
        is_new = get(self._new, _LAST_APPLIED) != get(self._old, _LAST_APPLIED)
        return last_applied(self._new) if is_new or self._manager == _CLIENT_SIDE else {}

    @cached_property
    def earlier_manifest(self) -> Json:
        return last_applied(self._old)

    @cached_property
    def managers(self) -> list[Json]:
        return managers_of(self._new)

    @cached_property
    def stored_managers(self) -> list[Json]:
        return managers_of(self._old)

    @cached_property
    def _unsent_keys(self) -> list[Address]:
        """The originals of rewritten constraints that neither this request nor the store has."""
        keys = (e.original for e in read(self._old) if e.is_spread_key and e.holds_in(self._old))
        return [key for key in keys if locate(self._new, key) is None]

    @cached_property
    def _is_handover(self) -> bool:
        """On the way from patches to server-side apply, kubectl and Helm first give one manager's
        fields to another, by a write of its own."""
        is_merged = not all(as_in(each, self.managers) for each in self.stored_managers)
        return is_merged and self._new.get("spec") == self._old.get("spec")

    @cached_property
    def applier(self) -> Json | None:
        """The managedFields entry of this request, if it is a server-side apply."""
        if self._is_handover:
            return None
        named = [each for each in self.managers if each.get("manager") == self._manager]
        if len(named) == 1 and is_applier(named[0]):
            return named[0]
        # Any other write can only take fields from an applier.
        for each in filter(is_applier, named if self._manager else self.managers):
            before = as_in(each, self.stored_managers)
            if claims_more(each, before):
                return each
            # Nor can it take a field that is not there.
            if any(claims(before, key) and not claims(each, key) for key in self._unsent_keys):
                return each
        return None

    @cached_property
    def updater(self) -> Json | None:
        """The entry of any other request, if it has one."""
        if self.applier:
            return None
        updaters = [m for m in self.managers if not (is_applier(m) or m.get("subresource"))]
        grown = [m for m in updaters if claims_more(m, as_in(m, self.stored_managers))]
        if grown and not self._manager:
            # On a second pass, a claim that Trimtab has moved looks new too.
            return max(
                grown, key=lambda m: (str(m.get("time")), not as_in(m, self.stored_managers))
            )
        # The API server calls a client that names no manager after its program.
        name = self._manager or "kubectl"
        return next((each for each in updaters if each["manager"] == name), None)

    @property
    def is_apply(self) -> bool:
        """Whether the request shows which fields the user writes."""
        return bool(self.manifest or self.applier)

    @property
    def brings_record(self) -> bool:
        """Whether the client sent a record of its own, rather than Trimtab adding it on the way."""
        return get(self._new, PLACE) != get(self._old, PLACE) and any(
            claims(each, list(PLACE)) for each in self.managers
        )

    @property
    def may_roll_back(self) -> bool:
        """`kubectl rollout undo` names no manager of its own, unlike the commands that edit."""
        return self._manager in ("", "kubectl-rollout") and not self.is_apply

    @property
    def is_helm_patch(self) -> bool:
        """Helm 3 is blind, but sends again all of its manifest that the stored object lacks."""
        return _tool(self._manager) == "helm" and not (self.is_apply or self._is_handover)

    @property
    def is_patch_by_hand(self) -> bool:
        return self._manager == "kubectl-patch"

    def wrote(self, entry: Entry) -> bool:
        """Whether the user now writes the entry's value themselves."""
        if entry.value is not None and entry.holds_in(self.manifest):
            return True
        if entry.is_spread_key:
            return self.applier is not None and claims(self.applier, entry.path)
        # An applier owns a rewritten field for the sake of its own value, so that proves nothing.
        return entry.was is None and any(
            claims(each, entry.path) for each in self.managers if is_applier(each)
        )

    def others_own(self, entry: Entry) -> bool:
        """Whether a manager besides this request's applier has a claim on what was rewritten."""
        others = (each for each in self.managers if each is not self.applier)
        places = entry.original[:-1], entry.path[:-1]
        return any("." in claimed(each, at) for each in others for at in places)

    def others_had(self, entry: Entry, action: str) -> set[str]:
        """The claims that other tools had on a stored constraint, under its old key or its new."""
        own = self.applier and as_in(self.applier, self.stored_managers)
        sender = _tool(self._manager or get(self.updater, ("manager",)))
        return {
            name.removeprefix("f:")
            for each in self.stored_managers
            if each is not own and (self.applier or _tool(each["manager"]) != sender)
            for key in (entry.was, entry.value)
            for name in claimed(each, [*entry.path[:-2], {KEY: key, WHEN: action}])
        }

    def newly_applied(self, element: Address) -> set[str]:
        """The fields of a list element that this server-side apply has, and its last had not."""
        if not self.applier or claims(as_in(self.applier, self.stored_managers), element):
            return set()
        return {name.removeprefix("f:") for name in claimed(self.applier, element)}

    def may_have_patched_away(self, entry: Entry) -> bool:
        """A patch by Helm that only deletes leaves no entry of its own, and so looks like Helm's
        last server-side apply. That still claims the original, as it does on a second pass."""
        return _tool(self._manager) == "helm" and claims(self.applier or {}, entry.original)

    def released(self, address: Address) -> bool:
        """Whether this request is a server-side apply that no longer has the field."""
        now = self.applier
        return bool(
            now and claims(as_in(now, self.stored_managers), address) and not claims(now, address)
        )


def _tool(manager: object) -> object:
    """Helm's library is named after the program that it is in, as Flux's or Terraform's."""
    return "helm" if "helm" in str(manager) else manager
