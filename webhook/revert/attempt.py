"""This module reverts one object: first in a dry run on the API server, and then for real."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

import jsonpatch

from webhook.cluster.client.api import JSON_PATCH, Api, ApiError
from webhook.cluster.client.listing import is_connection_or_login_failure
from webhook.engine.policy.policy import Policy
from webhook.engine.record import patch_record
from webhook.engine.record.provenance import Provenance
from webhook.names import REVERT_FIELD_MANAGER
from webhook.objects.paths import Json
from webhook.revert import field_owners
from webhook.revert.patched_objects import PatchedObject
from webhook.revert.planning import RevertPlan, plan_revert

# Conflicts are common, as a controller writes a workload's status often when a rollout starts.
_MAX_ATTEMPTS = 20


@dataclass
class Outcome:
    # The plan is None if the object could not be read.
    plan: RevertPlan | None = None
    # `enforced_policies` are the running policies that would patch the object again.
    enforced_policies: frozenset[str] = frozenset()
    # `was_resumed` is true if an earlier run was interrupted at this object.
    was_resumed: bool = False
    was_written: bool = False
    error: str = ""
    dry_run_forbidden: bool = False


class Reverter:
    """A Reverter takes back one object's patches, or only those of `only_policy`.

    Without `write`, it makes only dry runs. It keeps its progress between attempts.
    """

    def __init__(
        self,
        api: Api,
        target: PatchedObject,
        policies: Mapping[str, Policy],
        only_policy: str | None,
        write: bool,
    ) -> None:
        self._outcome = Outcome()
        self._api, self._policies, self._only_policy = api, policies, only_policy
        self._write = write
        self._kind = target.kind
        self._path = target.resource.path(target.namespace, target.name)

    async def run(self) -> Outcome | None:
        """Revert the object, and retry after conflicts. Return None if it no longer exists."""
        outcome = self._outcome
        for _ in range(_MAX_ATTEMPTS):
            try:
                await self._attempt()
                return outcome
            except ApiError as error:
                if is_connection_or_login_failure(error):
                    raise
                if error.status == HTTPStatus.NOT_FOUND:
                    return None
                if error.status != HTTPStatus.CONFLICT:
                    # Only the text shows a missing permission, as a webhook's denial is a 403 too.
                    is_forbidden = "cannot patch resource" in str(error)
                    outcome.dry_run_forbidden = is_forbidden and not self._write
                    outcome.error = "" if outcome.dry_run_forbidden else str(error)
                    return outcome
        outcome.error = "something else keeps writing it"
        return outcome

    async def _attempt(self) -> None:
        stored: Json = await self._api.get(self._path)
        if not self._outcome.was_written:
            if field_owners.has_unfinished_revert(stored):
                self._outcome.was_resumed = True
                stored = await self._restore_field_owners(stored)
            stored = await self._undo_patches(stored)
        await self._restore_field_owners(stored)

    async def _undo_patches(self, stored: Json) -> Json:
        """Undo the patches that no running policy would put back, and return the stored object."""
        outcome = self._outcome
        outcome.enforced_policies = frozenset()
        policies_to_keep: frozenset[str] = frozenset()
        provenance = Provenance(stored, self._policies, await self._namespace_labels(stored))
        while True:
            plan = plan_revert(self._kind, stored, provenance, self._only_policy, policies_to_keep)
            outcome.plan = plan
            if plan.wanted == stored:
                return stored
            dry_run = await self._send_json_patch(stored, plan.wanted, dryRun="All")
            patching_again = _policies_that_patched(plan, dry_run)
            outcome.enforced_policies |= patching_again
            undone_policies = {entry.policy for entry in plan.undone}
            if not (patching_again and undone_policies):
                break
            # Once the template changes, a policy may add patches that the object never had. If
            # only such policies patched the dry run, every old patch stays, to avoid that change.
            conflicting = patching_again & undone_policies
            policies_to_keep |= conflicting or undone_policies
        if not self._write:
            return stored
        wanted = field_owners.with_return_markers(plan.wanted, dry_run, plan.undone)
        stored = await self._send_json_patch(stored, wanted)
        outcome.was_written = True
        # Just after a change of mode, the webhook's replicas may not agree.
        if plan.undone and _policies_that_patched(plan, stored):
            outcome.error = "a running policy patched it again, unlike in the dry run"
        return stored

    async def _namespace_labels(self, stored: Json) -> Json | None:
        """Return the labels of the object's namespace, or None if unneeded or unreadable."""
        name = stored["metadata"].get("namespace")
        rules = (rule for policy in self._policies.values() for rule in policy.rules)
        if name and any(rule.matcher.namespace_selector for rule in rules):
            with suppress(ApiError):
                namespace = await self._api.get(f"/api/v1/namespaces/{name}")
                return dict(namespace["metadata"].get("labels") or {})
        return None

    async def _restore_field_owners(self, stored: Json) -> Json:
        if self._write and field_owners.has_unfinished_revert(stored):
            return await self._send_json_patch(stored, field_owners.with_fields_returned(stored))
        return stored

    async def _send_json_patch(self, stored: Json, wanted: Json, **params: str) -> Json:
        """Turn `stored` into `wanted`. Raise a 409 if anyone has written the object meanwhile."""
        version = stored["metadata"]["resourceVersion"]
        guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": version}
        patch = [*jsonpatch.make_patch(stored, wanted), guard]
        params["fieldManager"] = REVERT_FIELD_MANAGER
        try:
            response, _ = await self._api.write(
                "PATCH", self._path, patch, params, content_type=JSON_PATCH
            )
        except ApiError as error:
            # Someone else's write can make the JSON patch invalid. The API server then answers 422,
            # before it compares the resourceVersion.
            if error.status == HTTPStatus.UNPROCESSABLE_ENTITY:
                latest = await self._api.get(self._path)
                if latest["metadata"]["resourceVersion"] != version:
                    raise ApiError(HTTPStatus.CONFLICT, "the object has changed") from None
            raise
        return dict(response)


def _policies_that_patched(plan: RevertPlan, response: Json) -> frozenset[str]:
    """Return the policies that patched the object while the API server handled the revert."""
    kept = [(entry.policy, entry.path) for entry in patch_record.read(plan.wanted)]
    added = [e for e in patch_record.read(response) if (e.policy, e.path) not in kept]
    redone = [
        e for e in plan.undone if e.has_value_in(response) and not e.has_value_in(plan.wanted)
    ]
    return frozenset(entry.policy for entry in added + redone)
