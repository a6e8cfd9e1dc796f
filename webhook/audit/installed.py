"""This module reads a cluster's Trimtab installation, so that an audit can act like its webhook."""

from typing import Any, NamedTuple, get_args

import msgspec

from webhook.cluster.client.api import Api, ApiError
from webhook.cluster.client.discovery import Discovery
from webhook.cluster.client.listing import is_connection_or_login_failure, list_objects
from webhook.engine.cel.functions import flag_values
from webhook.engine.plans import PodPatches
from webhook.engine.policy.policy import Policy, describe_policy_error
from webhook.engine.policy.schema import PolicyError
from webhook.manifests.policy_files import is_as_shipped
from webhook.names import API_GROUP, NAME
from webhook.objects.limits import MAX_DEPTH
from webhook.objects.nesting import exceeded_json_limit
from webhook.objects.paths import Json, Path, get
from webhook.reports.report import Unreadable

_POLICIES = f"policies.{API_GROUP}"
_WEBHOOK_CONFIGURATION = "validatingwebhookconfiguration.admissionregistration.k8s.io"


class InstalledSettings(NamedTuple):
    # The webhook is never called for the `excluded` namespaces. Trimtab's own is listed first.
    excluded: list[str]
    pod_patches: PodPatches = "templates"


async def installed_policies(
    api: Api, discovery: Discovery
) -> tuple[dict[str, Policy] | None, list[Unreadable]]:
    """Return the cluster's compiled policies by name, and an entry for each unusable one.

    Return None in place of the policies if the cluster has none, or they cannot be listed.
    """
    resource = discovery.resources.get(f"policy.{API_GROUP}")
    if resource is None:
        return None, []
    try:
        documents = [each async for each in list_objects(api, resource.path())]
    except ApiError as error:
        if is_connection_or_login_failure(error):
            raise
        forbidden = error.status == 403
        reason = "not allowed to list" if forbidden else str(error)
        return None, [Unreadable(_POLICIES, reason, fails=not forbidden)]
    policies, gaps = {}, []
    for document in documents:
        name = document["metadata"]["name"]
        try:
            if not document["metadata"].get("deletionTimestamp"):
                policies[name] = compile_stored_policy(document)
        except PolicyError as error:
            reason = describe_policy_error(error, document)
            gaps.append(Unreadable(f"{_POLICIES}/{name}", reason))
    return (policies if documents else None), gaps


def compile_stored_policy(document: Json) -> Policy:
    """Compile a stored Policy object. Every failure is raised as a PolicyError."""
    if exceeded_limit := exceeded_json_limit(msgspec.json.encode(document), MAX_DEPTH):
        raise PolicyError((), exceeded_limit)
    try:
        return Policy(document, is_as_shipped(document["metadata"]["name"], document.get("spec")))
    except PolicyError:
        raise
    except Exception as error:  # One bad Policy object must not end the whole audit.
        raise PolicyError((), f"compiling it failed with {type(error).__name__}") from None


async def installed_settings(api: Api, discovery: Discovery) -> InstalledSettings | None:
    """Read the settings from Trimtab's webhook configuration and Deployment.

    Return None if the configuration is missing, forbidden, or not in the form that Trimtab ships.
    """

    async def read_field(kind: str, namespace: str, path: Path) -> Any:
        try:
            return get(await api.get(discovery.resources[kind].path(namespace, NAME)), path) or {}
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return {}

    # As Trimtab ships it, the selector's first expression lists the excluded namespaces.
    exclusion = await read_field(
        _WEBHOOK_CONFIGURATION, "", ("webhooks", 0, "namespaceSelector", "matchExpressions", 0)
    )
    if exclusion.get("key") != "kubernetes.io/metadata.name" or exclusion["operator"] != "NotIn":
        return None
    excluded = exclusion["values"]
    own_namespace = excluded[0]
    pod_spec = await read_field("deployment.apps", own_namespace, ("spec", "template", "spec"))
    servers = [each for each in pod_spec.get("containers", []) if each["name"] == NAME]
    for pod_patches in get_args(PodPatches):
        if any(pod_patches in flag_values(server, "--pod-patches") for server in servers):
            return InstalledSettings(excluded, pod_patches)
    return InstalledSettings(excluded)
