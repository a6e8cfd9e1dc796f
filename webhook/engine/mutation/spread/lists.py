"""One list of spread constraints through a request, whichever tool sent it."""

from typing import Any

import msgspec

from webhook.engine.findings import Finding
from webhook.engine.mutation.authorship import Authorship
from webhook.engine.mutation.draft import Draft
from webhook.engine.mutation.ledger import KEY, WHEN, Entry
from webhook.engine.mutation.reapply import RULE
from webhook.objects.paths import Json, Path, get


class Lists:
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
            next((as_written(*pair) for pair in rewritten if pair[1] == each), each)
            for each in stored
        ]
        self._sent = constraints_of(draft.object, place)
        self.meant = self._sent.copy()
        self.deleted: list[Entry] = []

    def _complete(self, entry: Entry, resent: Json, copy: Json) -> None:
        """To the API server it is new, so it lacks the fields that the request left alone."""
        is_whole = all(resent.get(field) for field in ("maxSkew", WHEN, "labelSelector"))
        authorship = self._authorship
        if authorship.applier or (is_whole and not authorship.is_patch_by_hand):
            others = authorship.others_had(entry, copy.get(WHEN, ""))
            copy = {name: value for name, value in copy.items() if name in others}
        given = {name: value for name, value in resent.items() if value not in (0, "")}
        self.meant[self.meant.index(resent)] = copy | given

    def _warn(self, entry: Entry, message: str) -> None:
        finding = Finding(entry.policy, RULE, "warn", "enforce", self._place, message)
        self._draft.findings.append(finding)

    def _drop(self, entry: Entry, copy: Json, deleted: bool = False) -> None:
        self._forget(entry)
        if (found := find(self.meant, copy)) is not None:
            self.meant.remove(found)
            self.deleted += [entry] * deleted

    def _forget(self, entry: Entry) -> None:
        self._draft.entries = [each for each in self._draft.entries if each != entry]

    def _mark_unsure(self, entry: Entry) -> None:
        self._forget(entry)
        self._draft.entries.append(msgspec.structs.replace(entry, unsure=True))

    def _position(self, constraint: Json) -> tuple[int, int]:
        """The request orders the keys. Those that share one stay in their order."""
        keys, had = [each[KEY] for each in self._sent], find(self._had, constraint)
        return (
            keys.index(constraint[KEY]) if constraint[KEY] in keys else len(keys),
            self._had.index(had) if had else len(self._had),
        )


def constraints_of(obj: Json, place: Path) -> list[Json]:
    found: Any = get(obj, place)
    return [c for c in found if type(get(c, (KEY,))) is str] if type(found) is list else []


def as_written(entry: Entry, copy: Json) -> Json:
    return copy | {KEY: entry.was}


def merged(constraint: Json, edits: Json) -> Json:
    return {key: value for key, value in (constraint | edits).items() if value is not None}


def with_key(constraints: list[Json], key: str) -> list[Json]:
    return [each for each in constraints if each[KEY] == key]


def find(constraints: list[Json], like: Json) -> Json | None:
    same = with_key(constraints, like[KEY])
    return next((each for each in same if each.get(WHEN) == like.get(WHEN)), None)
