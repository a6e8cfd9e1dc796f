"""Settles an update with the spread constraints whose keys were rewritten earlier.

A constraint's key is also its identity. So the user's tools do not know the rewritten one for
theirs: they send the original beside it, merge another into it, or leave it when they delete.
This turns the list into what the user meant, and the rules then rewrite it again.
"""

from functools import reduce
from operator import or_
from typing import Any

import msgspec

from webhook.engine.findings import Finding
from webhook.engine.mutation.authorship import Authorship
from webhook.engine.mutation.draft import Draft
from webhook.engine.mutation.ledger import KEY, SPREAD, WHEN, Entry, locate, value_at
from webhook.engine.mutation.reapply import RULE
from webhook.objects.paths import Json, Path, get


def settle(
    draft: Draft, stored: list[Entry], old: Json, pod_spec: Path, authorship: Authorship
) -> None:
    place = (*pod_spec, SPREAD)
    # One that the annotation no longer lists came with a `replace`, and is the user's own.
    rewritten = [
        (entry, copy)
        for entry in stored
        if entry.is_spread_key
        and entry in draft.entries
        and locate(old, entry.path[:-2]) == place
        and (copy := value_at(old, entry.path[:-1]))
    ]
    sent = get(draft.object, place) or []
    if (
        not (rewritten and (sent or authorship.applier))
        or _constraints(draft.object, place) != sent
    ):
        return
    rewritten.sort(key=lambda pair: locate(old, pair[0].path) or ())
    lists = _Lists(draft, place, rewritten, _constraints(old, place), authorship)
    if authorship.applier:
        lists.after_server_side_apply()
    elif not (authorship.manifest and lists.after_client_side_apply()):
        lists.after_patch()
    change = draft.put(place, lists.meant or None) if lists.meant != sent else None
    for entry in lists.deleted if change else ():
        message = (
            f'removed the spread constraint on "{entry.value}", which was rewritten from '
            f'"{entry.was}" and has left the manifest'
        )
        changes = (change,) if change else ()
        draft.findings.append(
            Finding(entry.policy, RULE, "mutate", "enforce", place, message, changes)
        )


class _Lists:
    """The constraints as stored, as the user had them, and as the user now means them."""

    def __init__(
        self,
        draft: Draft,
        place: Path,
        rewritten: list[tuple[Entry, Json]],
        stored: list[Json],
        authorship: Authorship,
    ) -> None:
        self._draft = draft
        self._place = place
        self._rewritten = rewritten
        self._authorship = authorship
        self._stored = stored
        self._untouched = [each for each in stored if all(each != copy for _, copy in rewritten)]
        self._had = [
            next((_original(*pair) for pair in rewritten if pair[1] == each), each)
            for each in stored
        ]
        self._sent = _constraints(draft.object, place)
        self.meant = self._sent.copy()
        self.deleted: list[Entry] = []

    def after_server_side_apply(self) -> None:
        """It merges by key and action, and `managedFields` shows who has which."""
        authorship = self._authorship
        for entry, copy in self._rewritten:
            original = _original(entry, copy)
            resent, moved = _find(self.meant, original), authorship.wrote(entry)
            is_wanted = authorship.others_own(entry) or not (
                authorship.released(entry.original) or self._left_manifest(original)
            )
            is_for_others = not resent and authorship.others_own(entry)
            # In doubt, the chart has either deleted the original or moved to the new key.
            if moved and is_for_others and not entry.unsure:
                # It was there first, and a later change of order would restart pods.
                self.meant.insert(self._position(copy)[0], original)
            elif is_for_others and not _find(self.meant, copy):
                # The API server has removed it, as the others' claims are on the old key.
                self.meant.insert(self._stored.index(copy), copy)
            elif not moved and (resent or not is_wanted):
                if resent:
                    self._complete(entry, resent, copy)
                self._drop(entry, copy, deleted=not resent)

    def after_client_side_apply(self) -> bool:
        """It merges by key alone, and garbles constraints that share one, so the manifest
        decides. False if the request does not bear the manifest out."""
        now, before = (
            _constraints(manifest, self._place)
            for manifest in (self._authorship.manifest, self._authorship.earlier_manifest)
        )
        keys = {key for entry, _ in self._rewritten for key in (entry.was, entry.value)}
        applied = [each for each in now if each[KEY] in keys]
        for key in {each[KEY] for each in applied}:
            # Deleting one of two constraints with a key takes both.
            if not _with_key(self._sent, key) and len(_with_key(before, key)) < 2:
                return False
        named, had = {each[KEY] for each in now + before}, self._had
        self.meant = [each for each in self._sent if each[KEY] not in keys]
        for each in applied:
            # kubectl merges it away without any rewrite too, and to add it would restart pods.
            is_lost = len(_with_key(now, each[KEY])) > 1 and not _find(had + self._sent, each)
            if is_lost and _with_key(had, each[KEY]):
                self._say_merged(each)
                continue
            # The fields that other writers added to it stay, as in any apply.
            own = _find(before, each) or {}
            others = {k: v for k, v in (_find(had, each) or {}).items() if k not in own}
            self.meant.append({k: v for k, v in (others | each).items() if v is not None})
        for each in had:
            # Another writer's stays, unless the manifest's constraint with its key is a new one.
            is_beside = any(_find(had, own) for own in _with_key(applied, each[KEY]))
            is_unnamed = each[KEY] in keys - named and each in self._untouched
            if is_unnamed or (is_beside and not _find(now + before, each)):
                self.meant.append(each)
        for entry, copy in self._rewritten:
            is_taken = _find(self.meant, copy) is not None
            if entry.was in named or is_taken:
                self._forget(entry)
            if entry.was in named:
                self.deleted += [entry] * (not is_taken and not _with_key(now, entry.was))
            # One in doubt has left a chart for the new key, which this manifest has too.
            elif not (is_taken and entry.unsure):
                self.meant.append(_original(entry, copy) if is_taken else copy)
        self.meant.sort(key=self._position)
        return True

    def _say_merged(self, constraint: Json) -> None:
        message = (
            f'the {constraint.get(WHEN)} spread constraint on "{constraint[KEY]}" is not stored, '
            "as kubectl merges those that share a key. Use `kubectl apply --server-side`."
        )
        self._warn(self._rewritten[0][0], message)

    def after_patch(self) -> None:
        """It merges by key alone too, and shows no manifest."""
        self._unmerge()
        for pair in self._rewritten:
            self._bring_back(*pair)
        for key in dict.fromkeys(entry.was for entry, _ in self._rewritten):
            pairs = [pair for pair in self._rewritten if pair[0].was == key]
            arrived = [c for c in _with_key(self.meant, key) if not _find(self._untouched, c)]
            originals = [_original(*pair) for pair in pairs]
            is_beside = len(pairs) > 1 and all(copy in self.meant for _, copy in pairs)
            if is_beside and arrived == [reduce(or_, originals)]:
                # Sent again as they were, and merged into one on the way.
                self.meant.remove(arrived[0])
                continue
            for entry, copy in pairs:
                resent = _find(arrived, _original(entry, copy))
                # One with another action, or none, is merged into the first that has its key.
                if entry is pairs[0][0] and len(arrived) == 1 and not _find(originals, arrived[0]):
                    resent = arrived[0]
                if resent is not None:
                    # Any other request that lacks the copy has replaced the whole list.
                    if _find(self.meant, copy) or self._authorship.is_helm_patch:
                        self._complete(entry, resent, copy)
                    self._drop(entry, copy)
                elif not arrived and _find(self.meant, copy):
                    self._doubt(entry)

    def _unmerge(self) -> None:
        """A patch for the user's own constraint lands on a rewritten one that comes before it."""
        for _, copy in self._rewritten:
            same = _with_key(self.meant, copy[KEY])
            if len(same) == 2 and same[0].get(WHEN) == same[1].get(WHEN) != copy.get(WHEN):
                merged, own = same
                patched = {k: v for k, v in merged.items() if k in own or v != copy.get(k)}
                self.meant[self.meant.index(merged)] = copy
                self.meant[self.meant.index(own)] = own | patched

    def _bring_back(self, entry: Entry, copy: Json) -> None:
        """A patch overwrites the first constraint with its key, or deletes all that have it. But
        for the rewrite, it would have found its own under that key, and left another tool's."""
        is_helm = self._authorship.is_helm_patch
        if _find(self.meant, _original(entry, copy)):
            hit = _with_key(self._untouched, entry.was) if _find(self.meant, copy) else []
        else:
            # One in doubt may be the chart's own by now, unless that has another with the key.
            is_sure = not entry.unsure or _with_key(self._untouched + self.meant, copy[KEY])
            hit = [copy] if is_helm and is_sure else []
        for each in hit:
            # A chart may have deleted one of its own.
            is_wanted = not is_helm or "." in self._authorship.others_had(entry, each.get(WHEN, ""))
            if is_wanted and not _find(self.meant, each):
                self.meant.insert(self._position(each)[0], each)

    def _complete(self, entry: Entry, resent: Json, copy: Json) -> None:
        """To the API server it is new, so it lacks the fields that the request left alone."""
        is_whole = all(resent.get(field) for field in ("maxSkew", WHEN, "labelSelector"))
        authorship = self._authorship
        if authorship.applier or (is_whole and not authorship.is_patch_by_hand):
            others = authorship.others_had(entry, copy.get(WHEN, ""))
            copy = {name: value for name, value in copy.items() if name in others}
        given = {name: value for name, value in resent.items() if value not in (0, "")}
        self.meant[self.meant.index(resent)] = copy | given

    def _doubt(self, entry: Entry) -> None:
        if entry.unsure or not self._authorship.is_helm_patch:
            return
        self._forget(entry)
        self._draft.entries.append(msgspec.structs.replace(entry, unsure=True))
        message = (
            f'this upgrade does not show the spread constraint on "{entry.was}", and the copy that '
            f'was rewritten to "{entry.value}" stays. If the chart has deleted the constraint, '
            "remove the copy with `kubectl edit`."
        )
        self._warn(entry, message)

    def _warn(self, entry: Entry, message: str) -> None:
        finding = Finding(entry.policy, RULE, "warn", "enforce", self._place, message)
        self._draft.findings.append(finding)

    def _left_manifest(self, original: Json) -> bool:
        """kubectl keeps the annotation up after a move from client-side apply."""
        now, before = self._authorship.manifest, self._authorship.earlier_manifest
        return bool(now and _find(_constraints(before, self._place), original)) and not _find(
            _constraints(now, self._place), original
        )

    def _drop(self, entry: Entry, copy: Json, deleted: bool = False) -> None:
        self._forget(entry)
        if (found := _find(self.meant, copy)) is not None:
            self.meant.remove(found)
            self.deleted += [entry] * deleted

    def _forget(self, entry: Entry) -> None:
        self._draft.entries = [each for each in self._draft.entries if each != entry]

    def _position(self, constraint: Json) -> tuple[int, int]:
        """The request orders the keys. Those that share one stay in their order."""
        keys, had = [each[KEY] for each in self._sent], _find(self._had, constraint)
        return (
            keys.index(constraint[KEY]) if constraint[KEY] in keys else len(keys),
            self._had.index(had) if had else len(self._had),
        )


def _constraints(obj: Json, place: Path) -> list[Json]:
    found: Any = get(obj, place)
    return [c for c in found if type(get(c, (KEY,))) is str] if type(found) is list else []


def _original(entry: Entry, copy: Json) -> Json:
    return copy | {KEY: entry.was}


def _with_key(constraints: list[Json], key: str) -> list[Json]:
    return [each for each in constraints if each[KEY] == key]


def _find(constraints: list[Json], like: Json) -> Json | None:
    same = _with_key(constraints, like[KEY])
    return next((each for each in same if each.get(WHEN) == like.get(WHEN)), None)
