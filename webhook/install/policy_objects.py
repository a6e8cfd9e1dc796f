"""This module builds the Policy objects to install, keeping users' edits. It does no I/O."""

import copy
import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec

from webhook import __version__
from webhook.engine.policy.policy import Policy
from webhook.engine.policy.schema import SETTINGS
from webhook.names import API_VERSION, BUILT_IN, DEFAULTS, NAME, NAME_LABEL, VERSION_LABEL
from webhook.objects.paths import Json, get

# Flux would otherwise take `${...}` in a message for one of its variables.
_NO_SUBSTITUTION = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Defaults(msgspec.Struct, omit_defaults=True):
    """Defaults are stored in an annotation, and describe a policy's file at the last install.

    Whatever differs from them in the Policy object is a user's choice, which an upgrade keeps.
    """

    mode: str
    params: dict[str, Any]
    # `digest` is the `rules_digest` of the spec.
    digest: str
    # `settings` has those of lockMode, allowSkip and exceptions that the file had.
    settings: dict[str, Any] = {}


class WantedPolicy(NamedTuple):
    # `base` is the policy as its file has it, and `policy` has --set and --mode applied.
    base: Policy
    policy: Policy
    built_in: bool
    # `overridden` lists what the flags set: a parameter's name, `spec.KEY`, or None for the mode.
    overridden: Collection[str | None]
    # `mode_for_all` is true if --mode applies to all policies. A disabled policy stays disabled.
    mode_for_all: bool


def policy_object(policy: Policy, built_in: bool) -> Json:
    obj = copy.deepcopy(as_manifest(policy.document))
    metadata = obj["metadata"]
    metadata["annotations"] = metadata.get("annotations", {}) | _NO_SUBSTITUTION
    labels = {k: v for k, v in metadata.pop("labels", {}).items() if k != BUILT_IN}
    if built_in:
        labels |= {NAME_LABEL: NAME, VERSION_LABEL: __version__, BUILT_IN: policy.name}
    if labels:
        metadata["labels"] = labels
    return obj


def is_of_another_release(stored: Json) -> bool:
    return is_built_in(stored) and get(stored, ("metadata", "labels", VERSION_LABEL)) != __version__


def policy_to_apply(
    wanted: WantedPolicy, stored: Json | None, default_mode: str = ""
) -> tuple[Json, list[str]]:
    """Return the Policy object to apply, and the names of the user's settings that it keeps.

    A built-in policy that is new to the cluster takes `default_mode`, unless a flag gives its mode.
    """
    obj = policy_object(wanted.policy, wanted.built_in)
    base = wanted.base.document["spec"]
    settings = {key: base[key] for key in SETTINGS if key in base}
    defaults = Defaults(wanted.base.spec.mode, base.get("params", {}), rules_digest(base), settings)
    obj["metadata"]["annotations"][DEFAULTS] = _encoded(defaults).decode()
    if stored is not None:
        return obj, _keep_user_settings(obj["spec"], stored, wanted, defaults)
    flags_give_mode = None in wanted.overridden or wanted.mode_for_all
    if default_mode and wanted.built_in and not flags_give_mode and defaults.mode != "disabled":
        obj["spec"]["mode"] = default_mode
    return obj, []


def _keep_user_settings(
    spec: Json, stored: Json, wanted: WantedPolicy, defaults: Defaults
) -> list[str]:
    """Copy into `spec` what the user chose in `stored` and no flag overrides. Return the names."""
    kept = []
    # An install by kustomize stores no Defaults. The comparison is then with this release's.
    old_defaults = _defaults_of(stored) or defaults
    mode = stored["spec"]["mode"]
    flags_give_mode = None in wanted.overridden or (wanted.mode_for_all and mode != "disabled")
    if mode != old_defaults.mode and not flags_give_mode:
        spec["mode"] = mode
        kept.append("mode")
    # The mode is always sent, or a server-side apply would keep a mode that someone else set.
    spec.setdefault("mode", defaults.mode)
    for name, value in stored["spec"].get("params", {}).items():
        is_chosen = value != old_defaults.params.get(name)
        if is_chosen and name in defaults.params and name not in wanted.overridden:
            spec["params"][name] = value
            kept.append(name)
    for key in SETTINGS:
        is_chosen = key in stored["spec"] and stored["spec"][key] != old_defaults.settings.get(key)
        # In a user's own policy, the file always decides allowSkip.
        file_decides = key == "allowSkip" and not wanted.built_in
        if is_chosen and not file_decides and f"spec.{key}" not in wanted.overridden:
            spec[key] = stored["spec"][key]
            kept.append(key)
    return kept


def commonest_mode(stored: Iterable[Json]) -> str:
    """Return the mode that most built-in policies have. In a tie, the milder mode wins."""
    counts = Counter(each["spec"]["mode"] for each in stored if is_built_in(each))
    modes = [mode for mode in ("audit", "warn", "enforce", "deny") if counts[mode]]
    return max(modes, key=counts.__getitem__, default="disabled" if counts else "")


def is_built_in(stored: Json) -> bool:
    return bool(get(stored, ("metadata", "labels", BUILT_IN)) == stored["metadata"]["name"])


def has_edited_rules(stored: Json) -> bool:
    """Return whether more than the mode, settings and parameters may have been edited."""
    defaults = _defaults_of(stored)
    return defaults is None or defaults.digest != rules_digest(stored["spec"])


def rules_digest(spec: Json) -> str:
    rest = {key: value for key, value in spec.items() if key not in ("mode", "params", *SETTINGS)}
    return hashlib.sha256(_encoded(rest)).hexdigest()[:16]


def as_manifest(obj: Json) -> Json:
    """Return a Policy object, which may be a stored one, in a form that can be applied."""
    metadata = {"name": obj["metadata"]["name"]}
    for key in ("labels", "annotations"):
        given = obj["metadata"].get(key)
        if isinstance(given, dict) and given.keys() - {_LAST_APPLIED}:
            metadata[key] = {name: given[name] for name in given if name != _LAST_APPLIED}
    return {"apiVersion": API_VERSION, "kind": "Policy", "metadata": metadata, "spec": obj["spec"]}


def _defaults_of(stored: Json) -> Defaults | None:
    try:
        text = get(stored, ("metadata", "annotations", DEFAULTS)) or ""
        return msgspec.json.decode(text, type=Defaults)
    except msgspec.DecodeError:
        return None


def _encoded(value: object) -> bytes:
    return msgspec.json.encode(value, order="deterministic")
