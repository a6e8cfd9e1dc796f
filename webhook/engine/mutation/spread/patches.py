"""What a blind write means, such as `kubectl patch` or an upgrade by Helm 3."""

from functools import reduce
from operator import or_

from webhook.engine.mutation.ledger import KEY, WHEN, Entry
from webhook.engine.mutation.spread.lists import (
    Lists,
    as_written,
    find,
    merged,
    with_key,
)
from webhook.objects.paths import Json


class PatchedLists(Lists):
    def after_patch(self) -> None:
        """It merges by key alone too, and shows no manifest."""
        self._unmerge()
        for pair in self._rewritten:
            self._bring_back(*pair)
        for key in dict.fromkeys(entry.was for entry, _ in self._rewritten):
            pairs = [pair for pair in self._rewritten if pair[0].was == key]
            arrived = [c for c in with_key(self.meant, key) if not find(self._untouched, c)]
            originals = [as_written(*pair) for pair in pairs]
            is_beside = len(pairs) > 1 and all(copy in self.meant for _, copy in pairs)
            if is_beside and arrived == [reduce(or_, originals)]:
                # Sent again as they were, and merged into one on the way.
                self.meant.remove(arrived[0])
                continue
            for entry, copy in pairs:
                resent = find(arrived, as_written(entry, copy))
                # One with another action, or none, is merged into the first that has its key.
                if entry is pairs[0][0] and len(arrived) == 1 and not find(originals, arrived[0]):
                    resent = arrived[0]
                if resent is not None:
                    # Any other request that lacks the copy has replaced the whole list.
                    if find(self.meant, copy) or self._authorship.is_helm_patch:
                        self._complete(entry, resent, copy)
                    self._drop(entry, copy)
                elif not arrived and find(self.meant, copy):
                    self._doubt(entry)

    def _unmerge(self) -> None:
        """A patch for the user's own constraint lands on a rewritten one that comes before it."""
        for _, copy in self._rewritten:
            same = with_key(self.meant, copy[KEY])
            if len(same) != 2 or with_key(self._stored, copy[KEY])[0] != copy:
                continue
            hit, own = same
            if hit.get(WHEN) == own.get(WHEN) != copy.get(WHEN):
                edits = {k: v for k, v in hit.items() if k in own or v != copy.get(k)}
            elif self._authorship.is_helm_patch and own in self._untouched:
                edits = {k: hit.get(k) for k in hit | copy if hit.get(k) != copy.get(k)}
            else:
                continue
            self.meant[self.meant.index(hit)] = copy
            self.meant[self.meant.index(own)] = merged(own, edits)

    def _bring_back(self, entry: Entry, copy: Json) -> None:
        """A patch overwrites the first constraint with its key, or deletes all that have it. But
        for the rewrite, it would have found its own under that key, and left another tool's."""
        is_helm = self._authorship.is_helm_patch
        if find(self.meant, as_written(entry, copy)):
            hit = with_key(self._untouched, entry.was) if find(self.meant, copy) else []
        else:
            # One in doubt may be the chart's own by now, unless that has another with the key.
            is_sure = not entry.unsure or with_key(self._untouched + self.meant, copy[KEY])
            hit = [copy] if is_helm and is_sure else []
        for each in hit:
            # A chart may have deleted one of its own.
            is_wanted = not is_helm or "." in self._authorship.others_had(entry, each.get(WHEN, ""))
            if is_wanted and not find(self.meant, each):
                # Behind the chart's own, which its next patch must find first.
                at = len(self.meant) if each is copy else self._position(each)[0]
                self.meant.insert(at, each)

    def _doubt(self, entry: Entry) -> None:
        if entry.unsure or not self._authorship.is_helm_patch:
            return
        self._mark_unsure(entry)
        message = (
            f'this upgrade does not show the spread constraint on "{entry.was}", and the copy that '
            f'was rewritten to "{entry.value}" stays. If the chart has deleted the constraint, '
            "remove the copy with `kubectl edit`."
        )
        self._warn(entry, message)
