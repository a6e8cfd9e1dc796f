"""Runs a workload's mutations for one of its Pods, and makes the patches that belong there.

The rules see the workload with the Pod's spec in place of its template's. So a rule means the same
as at the apply, and the workload's opt-out, exceptions and mode hold for the Pod.
"""

import msgspec

from webhook.engine.evaluation import Evaluation
from webhook.engine.findings import Finding
from webhook.engine.mutation import ledger
from webhook.engine.mutation.draft import Draft
from webhook.engine.mutation.mutation import Firing, Mutation
from webhook.engine.mutation.placement import Placement
from webhook.engine.plans import Stage
from webhook.engine.policy.policy import Policy
from webhook.objects.paths import Json, Path, get

# Other webhooks, and the API server itself, add elements to these lists of a Pod.
_INJECTED_INTO = {"containers", "initContainers", "volumes"}


class PodMutation(Mutation):
    """`workload` is the workload as it is stored, with its own template."""

    def __init__(
        self,
        evaluation: Evaluation,
        policies: dict[str, Policy],
        placement: Placement,
        workload: Json,
    ) -> None:
        super().__init__(evaluation, policies, placement)
        self._workload = workload

    def apply(self, stages: list[Stage]) -> Draft:
        self._history.read_for_pod(self._draft, self._workload)
        self._run(stages, {})
        return self._draft

    def _is_made(self, firing: Firing, draft: Draft) -> bool:
        paths = [change.path for change in firing.changes]
        if not all(self._placement.reaches_pods(p) and self._is_from_template(p) for p in paths):
            return False
        return (
            firing.rule.spec.upkeep
            or self._placement.destination(firing.changes, draft.object) == "pods"
            or self._follows_from_a_patch(firing, draft)
        )

    def _findings(self, finding: Finding, is_made: bool) -> list[Finding]:
        message = f"on each new Pod, and not in the template: {finding.message}"
        return [msgspec.structs.replace(finding, message=message, on_pods=True)] if is_made else []

    def _is_from_template(self, path: Path) -> bool:
        """A patch to the template would not have reached an injected sidecar either."""
        depth = next((i for i, step in enumerate(path) if step in _INJECTED_INTO), len(path))
        element = path[: depth + 2]
        if len(element) < depth + 2 or get(self._settled, element) is None:
            return True
        return bool(ledger.locate(self._workload, ledger.address_of(self._settled, element)))

    def _follows_from_a_patch(self, firing: Firing, draft: Draft) -> bool:
        """One rule may move an image to a mirror, and the next add the mirror's pull secret. The
        second never fires on the template, so it has to go to the Pods with the first."""
        if draft.object is self._settled:
            return False
        item = get(self._settled, firing.at)
        inputs = self._evaluation.inputs(self._settled)
        items = [] if item is None else [(firing.at, item)]
        return not self._fired(draft, inputs, items, firing.policy, firing.rule, firing.mode)
