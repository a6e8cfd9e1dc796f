"""This module says how to repair a finding, from its policy's annotation or from a patch."""

from dataclasses import replace
from functools import cache

from webhook.doctor.model import Problem
from webhook.doctor.policy_runner import OPTIONS, PolicyRunner
from webhook.doctor.ranking import Rank
from webhook.doctor.reader import Reader
from webhook.doctor.wording import compact_json
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.policy.policy import Policy
from webhook.engine.policy.schema import PolicyError
from webhook.names import REPAIR
from webhook.objects.paths import Json, get, pointer, show

_REPAIR_ANNOTATION = ("metadata", "annotations", REPAIR)


async def repair_from_annotation(runner: PolicyRunner, obj: Json, finding: Finding) -> str:
    """Return the repair that the policy's annotation gives for a finding, or "" if it has none.
    The annotation is a template, so the rule runs again with that template as its message."""
    policy = runner.engine.policies[finding.policy]
    if not get(policy.document, _REPAIR_ANNOTATION):
        return ""
    error_prefix = f"The annotation {REPAIR} of policy {policy.name} has a fault:"
    try:
        with runner.reader.deadline_paused():
            engine = _engine_with_repair_as_message(policy, finding.rule)
    except PolicyError as error:
        return f"{error_prefix} {error}"
    result = await runner.run(obj, engine.validate)
    texts = [each.message for each in result.findings if each.path == finding.path]
    texts += [f"{error_prefix} {each.reason}" for each in result.unchecked if each.cause == "error"]
    return texts[0] if texts else ""


@cache
def _engine_with_repair_as_message(policy: Policy, rule_name: str) -> Engine:
    spec = policy.document["spec"]
    # A rule with `reference` gives findings of several names, which other such rules may share.
    indexes = {rule.at[-1] for rule in policy.rules if rule.name == rule_name}
    # `when` is dropped: it is known to be true, and it would count towards CEL's nesting limit.
    repair = {"when": True, "deny": None, "reference": None}
    repair["warn"] = get(policy.document, _REPAIR_ANNOTATION)
    # The other rules stay, switched off, because variables may read the names that they bind.
    rules = [
        rule | (repair if index in indexes else {"when": False})
        for index, rule in enumerate(spec["rules"])
    ]
    reworded = Policy(policy.document | {"spec": spec | {"rules": rules}})
    return Engine([reworded], replace(OPTIONS, in_place=True))


def with_patch_as_repair(
    reader: Reader, obj: Json, problem: Problem, patch: Finding, rank: Rank
) -> Problem:
    """Return the problem with a repair that describes the patch, and a command that makes it."""
    operations = []
    sentences = []
    for change in patch.changes:
        # A `test` operation makes the command fail if the field has changed since the diagnosis.
        if change.before is not None:
            operations.append({"op": "test", "path": pointer(change.path), "value": change.before})
        operations.append(change.operation)
        field_name = show(change.path[-1:])
        if change.after is None:
            sentences.append(f"Remove {field_name}.")
        else:
            sentences.append(f"Set {field_name} to {compact_json(change.after)}.")
    first = patch.changes[0]
    repair = rank.repair.format(before=first.before, after=first.after) or " ".join(sentences)
    if patch.on_pods:
        repair += " Or, if Trimtab is running, delete the pods: it makes that change on new ones."
    elif patch.action == "warn":
        repair += " Do so in the program that manages this object too, or that will undo it."
    command = reader.kubectl_on("patch", obj, "--type=json", "-p", compact_json(operations))
    return replace(problem, repair=repair, commands=[command], patch_value=first.after)


def patch_message(patch: Finding, rank: Rank) -> str:
    """Return the message for a patch that comes with no other finding of its policy."""
    if rank.message:
        return rank.message.format(before=patch.changes[0].before, after=patch.changes[0].after)
    return patch.message if patch.action == "warn" else f"a policy would patch it: {patch.message}"
