"""This module lets `check --cluster-policies` answer as the webhook in the cluster would."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from webhook.audit.installed import InstalledSettings, installed_policies, installed_settings
from webhook.cli.settings import Settings
from webhook.cluster.client.api import Api
from webhook.cluster.client.discovery import Discovery
from webhook.engine.engine import Engine
from webhook.engine.plans import Options
from webhook.engine.policy.policy import Policy
from webhook.errors import UserError
from webhook.reports.report import Report, Subject, Unreadable


class InstalledPolicies(NamedTuple):
    """These are the Policy objects in a cluster, and the configuration of its webhook."""

    policies: dict[str, Policy]
    # Each gap names a Policy object that does not compile.
    gaps: list[Unreadable]
    # `webhook` is None if the webhook's configuration could not be read.
    webhook: InstalledSettings | None

    @classmethod
    def read(cls, settings: Settings) -> "InstalledPolicies":
        return asyncio.run(_read(settings))

    def engine(self, settings: Settings, options: Options) -> Engine:
        if self.webhook:
            options = replace(options, pod_patches=self.webhook.pod_patches)
        return Engine(settings.policies(self.policies), options)

    def adjust_report(self, report: Report) -> None:
        """Note whose policies were used, and drop the namespaces that the webhook never sees."""
        report.notes.append("The policies are the cluster's, in the modes that they have there.")
        report.unreadable += self.gaps
        if self.webhook is None:
            report.notes.append(
                "The webhook's configuration could not be read, so no namespace is left out."
            )
            return
        subjects = [each.subject for each in report.findings]
        subjects += [subject for subject, _ in report.not_checked]
        subjects += [each.subject for each in report.assumed]
        excluded = set(map(_namespace_of, subjects)).intersection(self.webhook.excluded)
        report.findings = [f for f in report.findings if _namespace_of(f.subject) not in excluded]
        report.not_checked = [n for n in report.not_checked if _namespace_of(n[0]) not in excluded]
        report.assumed = [a for a in report.assumed if _namespace_of(a.subject) not in excluded]
        if excluded:
            names = ", ".join(sorted(excluded))
            report.notes.append(f"Left out, as Trimtab never intercepts them: {names}.")


def _namespace_of(subject: Subject) -> str:
    return subject.name if subject.kind == "Namespace" else subject.namespace


async def _read(settings: Settings) -> InstalledPolicies:
    async with await Api.connect(settings.kubeconfig, settings.context) as api:
        discovery = await Discovery.read(api)
        policies, gaps = await installed_policies(api, discovery)
        if policies is None:
            # Falling back to the built-in policies would pass their answer off as the webhook's.
            cause = f"{gaps[0].source}: {gaps[0].reason}" if gaps else "it has no Policy objects"
            raise UserError(
                f'--cluster-policies: cannot use those of "{api.context}" ({cause}). '
                "Without the flag, the built-in policies are used."
            )
        return InstalledPolicies(policies, gaps, await installed_settings(api, discovery))
