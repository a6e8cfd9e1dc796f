"""This module makes a placeholder for a stored policy that cannot load, as after a rollback.

The placeholder matches what the policy's `deny` rules match, as far as that can be read, and
reports each rule as failed. So those requests still reach Trimtab, and follow the failure policy.
"""

import re
from contextlib import suppress
from typing import Any, get_args

from webhook.engine.findings import Mode
from webhook.engine.policy.policy import Policy
from webhook.engine.policy.schema import Match, PolicyError, ViewSpec
from webhook.engine.views.definitions import built_in_specs
from webhook.objects.paths import Json, get

# This condition never runs. It reads the user because Trimtab then registers its webhook for every
# update, even one that changes nothing that other rules read.
_WHEN = "has(request.userInfo.username)"


def placeholder_policy(document: Json, cause: str) -> Policy | None:
    """Return the placeholder for a document that failed to load for the given cause. Return None if
    the policy denies nothing, or if not even its kinds can be read."""
    spec = document.get("spec")
    if type(spec) is not dict or type(spec.get("rules")) is not list:
        return None
    settings = {
        "mode": spec.get("mode") if spec.get("mode") in get_args(Mode) else "enforce",
        "lockMode": spec.get("lockMode") is True,
        "allowSkip": spec.get("allowSkip") is not False,
    }
    defaults = spec["ruleDefaults"] if type(spec.get("ruleDefaults")) is dict else {}
    written = [defaults | rule for rule in spec["rules"] if type(rule) is dict]
    denials = [_with_kinds(rule, spec) for rule in written if _may_deny(rule)]
    names = [rule.get("name") for rule in denials]
    numbered_names = [f"rule-{index}" for index in range(len(denials))]
    # The policy's error may be in a part that is copied here, so each attempt copies less.
    for match_keys, exceptions, rule_names in (
        (Match.__struct_encode_fields__, spec.get("exceptions", []), names),
        (Match.__struct_encode_fields__, [], numbered_names),
        (("kinds",), [], numbered_names),
    ):
        rules = [
            {"name": name, "match": _match_with_keys(match_keys, rule.get("match")), "when": _WHEN}
            | ({"deny": "-"} if "deny" in rule else {"warn": "-", "severity": "error"})
            for name, rule in zip(rule_names, denials, strict=True)
        ]
        copied = {
            "match": _match_with_keys(match_keys, spec.get("match")),
            "rules": rules,
            "exceptions": exceptions,
        }
        with suppress(PolicyError):
            policy = Policy(document | {"spec": settings | copied})
            policy.load_error = cause
            return policy
    return None


def _may_deny(rule: Any) -> bool:
    return get(rule, ("deny",)) is not None or get(rule, ("severity",)) == "error"


def _with_kinds(rule: Json, spec: Json) -> Json:
    """Return the rule with the kinds of the view that its loops start at, if nothing lists any."""
    if any(get(each, ("match", "kinds")) for each in (rule, spec)):
        return rule
    loops = [each for key in ("each", "any") if type(each := rule.get(key)) is dict]
    starts = {str(text).partition(".")[0] for each in loops for text in each.values()}
    kinds: list[Any] = []
    for start in sorted(starts - {name for each in loops for name in each}):
        name = re.sub(r"^old([A-Z])", lambda match: match[1].lower(), start)
        own = get(spec, ("views", name, "kinds"))
        kinds += own if type(own) is list else built_in_specs().get(name, ViewSpec()).kinds
    match = _match_with_keys(Match.__struct_encode_fields__, rule.get("match"))
    return rule | {"match": match | {"kinds": [str(kind).partition(".")[0] for kind in kinds]}}


def _match_with_keys(keys: tuple[str, ...], match: Any) -> Json:
    return {key: match[key] for key in keys if key in match} if type(match) is dict else {}
