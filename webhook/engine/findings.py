"""This module defines the engine's results: findings, rules not checked, and the patch."""

from typing import Literal, NamedTuple, TypeAlias

import msgspec

from webhook.engine.facts.queries import Query, Unknown
from webhook.objects.patch import Change
from webhook.objects.paths import Json, Path

Action: TypeAlias = Literal["deny", "warn", "mutate"]
Mode: TypeAlias = Literal["deny", "enforce", "warn", "audit", "disabled"]
Severity: TypeAlias = Literal["error", "warning"]
# absent: The fact is in no input and there is no cluster, or the cluster has no such kind.
# unknown: The cluster did not answer. error: The rule failed.
Cause: TypeAlias = Literal["absent", "unknown", "error"]


class ObjectName(NamedTuple):
    kind: str  # The form is that of `kinds.kind_key`, such as "deployment.apps".
    namespace: str
    name: str

    @classmethod
    def of(cls, kind: str, obj: Json) -> "ObjectName":
        metadata = obj.get("metadata", {})
        return cls(kind, metadata.get("namespace", ""), metadata.get("name", ""))


class Finding(msgspec.Struct, frozen=True):
    """A finding says that a rule fired on the item at `path`."""

    policy: str
    rule: str
    # The action is carried out only if `mode` is `enforce`. The mode `deny` shows here as
    # `enforce`, with the action `deny` for each error.
    action: Action
    mode: Mode
    path: Path
    message: str
    # A warning's changes are those that Trimtab could not make safely, and the user has to make.
    changes: tuple[Change, ...] = ()
    # With `on_pods`, the changes are made on the workload's Pods, and not in the object itself.
    on_pods: bool = False
    severity: Severity = "warning"
    # `related` lists the other objects that the message names. It is empty in the webhook.
    related: tuple[ObjectName, ...] = ()
    # `check` sets this if someone else's chart has the finding with its default values too.
    is_chart_default: bool = False
    # An assumption has no message, but the kind, namespace and name of what `check` takes to exist.
    missing: tuple[str, str, str] = ("", "", "")

    @property
    def effect(self) -> Action:
        """Return what happens to the object. An action that is not enforced only warns."""
        return self.action if self.mode == "enforce" else "warn"

    @property
    def text(self) -> str:
        """Return the message, marked if the rule's action was not carried out."""
        if self.action == self.effect:
            return self.message
        return f"would {'deny' if self.action == 'deny' else 'patch'}: {self.message}"


class Unchecked(msgspec.Struct, frozen=True):
    """An Unchecked says that a rule was not checked, because it failed or lacked a fact."""

    policy: str
    rule: str
    mode: Mode
    cause: Cause
    reason: str
    # An enforced rule might have denied the request, so the webhook's failure policy applies.
    might_have_denied: bool = False
    # The rule or one of its lookups exceeded a limit on time or size.
    is_limit: bool = False
    # The detail may reveal another namespace's objects, so it goes only to the log.
    detail: str = ""


def cause_of(error: Exception) -> Cause:
    if isinstance(error, Unknown):
        return "absent" if error.absent else "unknown"
    return "error"


class ExceptedFinding(msgspec.Struct, frozen=True):
    """A finding was let pass by the exception at `index` in its policy, for the given `reason`."""

    finding: Finding
    index: int
    reason: str


class Result(msgspec.Struct):
    # The object has the patch applied. It shares unchanged parts with the input.
    object: Json
    patch: list[Json] = []
    findings: list[Finding] = []
    unchecked: list[Unchecked] = []
    # `skipped` names the policies that the object's annotation opted out of.
    skipped: list[str] = []
    # `reads` holds the queries behind the denials. A caller with a cache should confirm them.
    reads: list[Query] = []
    excepted_findings: list[ExceptedFinding] = []
    # The preview is the object with the patches that the modes `warn` and `audit` only reported.
    preview: Json | None = None
    assumed: list[Finding] = []

    @property
    def denials(self) -> list[Finding]:
        return [each for each in self.findings if each.action == "deny" and each.mode == "enforce"]
