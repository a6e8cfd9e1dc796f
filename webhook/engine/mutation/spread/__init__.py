"""Settles an update with the spread constraints whose keys were rewritten earlier.

A constraint's key is also its identity. So the user's tools do not know the rewritten one for
theirs: they send the original beside it, merge another into it, or leave it when they delete.
This turns the list into what the user meant, and the rules then rewrite it again.
"""

from webhook.engine.findings import Finding
from webhook.engine.mutation.authorship import Authorship
from webhook.engine.mutation.draft import Draft
from webhook.engine.mutation.ledger import SPREAD, Entry, locate, value_at
from webhook.engine.mutation.reapply import RULE
from webhook.engine.mutation.spread.applies import AppliedLists
from webhook.engine.mutation.spread.lists import Lists, constraints_of
from webhook.engine.mutation.spread.patches import PatchedLists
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
        or constraints_of(draft.object, place) != sent
    ):
        return
    rewritten.sort(key=lambda pair: locate(old, pair[0].path) or ())
    request = draft, place, rewritten, constraints_of(old, place), authorship
    applied = AppliedLists(*request)
    lists: Lists = applied
    if authorship.applier:
        applied.after_server_side_apply()
    elif not (authorship.manifest and applied.after_client_side_apply()):
        lists = PatchedLists(*request)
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
