"""This module runs one audit: it loads the policies, scans the cluster and builds the report."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from webhook.audit.installed import InstalledSettings, installed_policies, installed_settings
from webhook.audit.scan import Audit
from webhook.audit.unused_exceptions import partly_audited_exceptions
from webhook.cluster.cache.snapshot import Progress
from webhook.cluster.client.api import Api
from webhook.cluster.client.discovery import Discovery
from webhook.engine.engine import Engine
from webhook.engine.findings import ObjectName
from webhook.engine.mutation.immutable import needs_recreating
from webhook.engine.plans import Options
from webhook.engine.policy.policy import Policy
from webhook.names import DEFAULT_NAMESPACE, MODE_LABEL
from webhook.objects.kinds import controller_of, is_generated, key_of
from webhook.objects.paths import Json, get
from webhook.reports.report import Report, Subject, Unreadable
from webhook.reports.wording import count

# A note says "all policies" rather than list more names than this.
_MAX_POLICY_NAMES = 9


class AuditOptions(NamedTuple):
    # `choose_policies` applies the user's settings to the cluster's policies. Given None, it
    # applies them to the built-in policies.
    choose_policies: Callable[[dict[str, Policy] | None], list[Policy]]
    has_settings: bool
    # An empty namespace means the whole cluster.
    namespace: str
    use_cluster_policies: bool
    strict: bool
    is_published: bool


class ScanResult(NamedTuple):
    report: Report
    engine: Engine
    discovery: Discovery
    checked_uids: set[str]
    # `missed_kinds` were to be checked, but could not be listed.
    missed_kinds: set[str]
    # `lacks_policies` is true if the cluster's Policy objects could not be listed.
    lacks_policies: bool
    # `has_failed_list` is true if a list call failed for another cause than a missing permission.
    has_failed_list: bool


class AuditContext(NamedTuple):
    """An AuditContext is read and compiled before a scan starts. Several scans can share one."""

    discovery: Discovery
    engine: Engine
    uses_cluster_policies: bool
    # `policy_gaps` names the cluster's Policy objects that could not be listed or compiled.
    policy_gaps: list[Unreadable]
    installed: InstalledSettings | None


async def prepare_audit(api: Api, options: AuditOptions) -> AuditContext:
    """Read the cluster's kinds and Trimtab's installation, and compile the policies to run."""
    discovery = await Discovery.read(api)
    cluster_policies, gaps = await installed_policies(api, discovery)
    installed = None if cluster_policies is None else await installed_settings(api, discovery)
    if not options.use_cluster_policies:
        cluster_policies, gaps = None, []
    engine_options = Options(
        installed.pod_patches if installed else "templates",
        record=False,
        as_enforced=True,
        during="audit",
        is_published=options.is_published,
    )
    engine = Engine(options.choose_policies(cluster_policies), engine_options)
    return AuditContext(discovery, engine, cluster_policies is not None, gaps, installed)


async def run_audit(
    api: Api, options: AuditOptions, context: AuditContext, progress: Progress
) -> ScanResult:
    namespace, discovery, engine = options.namespace, context.discovery, context.engine
    excluded = context.installed.excluded if context.installed else [DEFAULT_NAMESPACE]
    where = f"namespace {namespace}" if namespace else "all namespaces"
    report = Report(scope=f"{api.context}, {where}")
    audit = Audit(api, discovery, engine, namespace, progress)
    checked_uids = set()

    def subject_for(other: ObjectName) -> Subject:
        return Subject(discovery.resources[other.kind].kind, other.namespace, other.name)

    async for obj, result in audit.results(excluded):
        metadata = obj["metadata"]
        kind = key_of(obj["apiVersion"], obj["kind"])
        subject = Subject(
            obj["kind"],
            metadata.get("namespace", ""),
            metadata["name"],
            baseline_name=_baseline_name(kind, metadata),
            api_version=obj["apiVersion"],
            uid=metadata.get("uid", ""),
        )
        checked_uids.add(subject.uid)
        report.add(subject, result, recreate=partial(needs_recreating, kind, obj), find=subject_for)

    missed_kinds, scan_gaps = audit.missed_kinds(), audit.gaps(options.strict)
    policies = engine.policies.values()
    report.partly_audited_exceptions = partly_audited_exceptions(policies, namespace, missed_kinds)
    report.disabled_namespaces = audit.disabled_namespaces()
    report.unreadable += context.policy_gaps + scan_gaps

    whose = "the cluster's policies" if context.uses_cluster_policies else "the built-in policies"
    settings = " and your settings" if options.has_settings else ""
    report.notes.append(f"Audit of {report.scope}, with {whose}{settings}.")
    lacks_policies = not context.uses_cluster_policies and bool(context.policy_gaps)
    if lacks_policies:
        report.notes.append("Trimtab is installed here, and its own policies may differ.")
    if not_enforced := [each.name for each in policies if each.spec.mode in ("warn", "audit")]:
        are_all = len(not_enforced) == len(policies) > _MAX_POLICY_NAMES
        names = "all policies" if are_all else ", ".join(not_enforced)
        report.notes.append(f"Shown as if enforced: {names}.")
    if namespace in excluded or (context.installed and not namespace):
        report.notes.append(f"Left out, as Trimtab never intercepts them: {', '.join(excluded)}.")
    if report.disabled_namespaces:
        report.notes.append(
            f"Labelled {MODE_LABEL}=disabled, so checked only by policies with lockMode: "
            f"{', '.join(report.disabled_namespaces)}."
        )
    if audit.repeats.count:
        repeats = count(audit.repeats.count, "repeat")
        report.notes.append(f"Left out {repeats} on Pods, ReplicaSets and Jobs of one workload.")
    if not namespace and not report.objects and scan_gaps:
        report.notes.append("If your rights are in one namespace, name it with -n.")
    has_failed_list = audit.has_failed_list()
    return ScanResult(
        report, engine, discovery, checked_uids, missed_kinds, lacks_policies, has_failed_list
    )


def _baseline_name(kind: str, metadata: Json) -> str:
    """Return a name such as `web-*` for a generated object, so that its entry in a baseline also
    matches the object that replaces it. Return "" for an object whose name does not change."""
    owner = controller_of(metadata)
    if not (owner and is_generated(kind, metadata)):
        return ""
    name: str = owner["name"]
    if owner["kind"] == "Node":  # A static Pod keeps its name.
        return ""
    if owner["kind"] == "ReplicaSet":
        name = name.removesuffix(f"-{get(metadata, ('labels', 'pod-template-hash'))}")
    elif owner["kind"] == "Job":  # A CronJob ends each Job's name with the minutes since 1970.
        name = re.sub(r"-\d{8}$", "", name)
    return f"{name}-*"
