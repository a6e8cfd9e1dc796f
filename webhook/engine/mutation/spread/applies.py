"""What an apply means: it shows its manifest, or which fields that has."""

from webhook.engine.mutation.ledger import KEY, WHEN
from webhook.engine.mutation.spread.lists import (
    Lists,
    as_written,
    constraints_of,
    find,
    merged,
    with_key,
)
from webhook.objects.paths import Json


class AppliedLists(Lists):
    def after_server_side_apply(self) -> None:
        """It merges by key and action, and `managedFields` shows who has which."""
        authorship = self._authorship
        for entry, copy in self._rewritten:
            original = as_written(entry, copy)
            resent, moved = find(self.meant, original), authorship.wrote(entry)
            is_wanted = authorship.others_own(entry) or not (
                authorship.released(entry.original) or self._left_manifest(original)
            )
            is_for_others = not resent and authorship.others_own(entry)
            sent, own = authorship.newly_applied(entry.path[:-1]), find(self.meant, copy)
            if sent and own and not entry.unsure:
                # It has been merged into the copy, whose other fields are not the applier's.
                self.meant[self.meant.index(own)] = {k: v for k, v in own.items() if k in sent}
            # In doubt, the chart has either deleted the original or moved to the new key.
            if moved and is_for_others and not entry.unsure:
                # It was there first, and a later change of order would restart pods.
                self.meant.insert(self._position(copy)[0], original)
            elif is_for_others and not find(self.meant, copy):
                # The API server has removed it, as the others' claims are on the old key.
                self.meant.insert(self._stored.index(copy), copy)
            elif not moved and (resent or not is_wanted):
                if resent:
                    self._complete(entry, resent, copy)
                self._drop(entry, copy, deleted=not resent)
            elif not (moved or resent) and authorship.may_have_patched_away(entry):
                self._mark_unsure(entry)

    def after_client_side_apply(self) -> bool:
        """It merges by key alone, and garbles constraints that share one, so the manifest
        decides. False if the request does not bear the manifest out."""
        now, before = (
            constraints_of(manifest, self._place)
            for manifest in (self._authorship.manifest, self._authorship.earlier_manifest)
        )
        keys = {key for entry, _ in self._rewritten for key in (entry.was, entry.value)}
        applied = [each for each in now if each[KEY] in keys]
        for key in {each[KEY] for each in applied}:
            # Deleting one of two constraints with a key takes both.
            if not with_key(self._sent, key) and len(with_key(before, key)) < 2:
                return False
        named, had = {each[KEY] for each in now + before}, self._had
        self.meant = [each for each in self._sent if each[KEY] not in keys]
        for each in applied:
            # kubectl merges it away without any rewrite too, and to add it would restart pods.
            is_lost = len(with_key(now, each[KEY])) > 1 and not find(had + self._sent, each)
            if is_lost and with_key(had, each[KEY]):
                self._say_merged(each)
                continue
            # The fields that other writers added to it stay, as in any apply.
            own = find(before, each) or {}
            others = {k: v for k, v in (find(had, each) or {}).items() if k not in own}
            self.meant.append(merged(others, each))
        for each in had:
            # Another writer's stays, unless the manifest's constraint with its key is a new one.
            is_beside = any(find(had, own) for own in with_key(applied, each[KEY]))
            is_unnamed = each[KEY] in keys - named and each in self._untouched
            if is_unnamed or (is_beside and not find(now + before, each)):
                self.meant.append(each)
        for entry, copy in self._rewritten:
            is_taken = find(self.meant, copy) is not None
            if entry.was in named or is_taken:
                self._forget(entry)
            if entry.was in named:
                self.deleted += [entry] * (not is_taken and not with_key(now, entry.was))
            # One in doubt has left a chart for the new key, which this manifest has too.
            elif not (is_taken and entry.unsure):
                self.meant.append(as_written(entry, copy) if is_taken else copy)
        self.meant.sort(key=self._position)
        return True

    def _say_merged(self, constraint: Json) -> None:
        message = (
            f'the {constraint.get(WHEN)} spread constraint on "{constraint[KEY]}" is not stored, '
            "as kubectl merges those that share a key. Use `kubectl apply --server-side`."
        )
        self._warn(self._rewritten[0][0], message)

    def _left_manifest(self, original: Json) -> bool:
        """kubectl keeps the annotation up after a move from client-side apply."""
        now, before = self._authorship.manifest, self._authorship.earlier_manifest
        return bool(now and find(constraints_of(before, self._place), original)) and not find(
            constraints_of(now, self._place), original
        )
