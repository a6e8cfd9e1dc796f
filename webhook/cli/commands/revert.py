"""This module defines `trimtab revert`, which lists Trimtab's patches or takes them back."""

import asyncio
import sys

import click

from webhook.audit.installed import installed_policies
from webhook.cli.namespaces import namespace_options
from webhook.cli.printing import print_line
from webhook.cli.settings import Settings, common_options
from webhook.cluster.client.api import Api, ApiError
from webhook.cluster.client.discovery import Discovery
from webhook.errors import UserError
from webhook.manifests.policy_files import built_in_policies
from webhook.revert.attempt import Reverter
from webhook.revert.messages import RevertReporter
from webhook.revert.patched_objects import find_patched


@click.command("revert")
@namespace_options("Only in this namespace. Default: all.")
@click.option("--policy", metavar="NAME", help="Only this policy's patches.")
@click.option("--yes", is_flag=True, help="Do it. This can restart pods.")
@common_options()
def command(settings: Settings, namespace: str | None, policy: str | None, yes: bool) -> None:
    """List Trimtab's patches in a cluster. With --yes, take them back.

    Trimtab need not be installed. A patch is taken back only if its policy could have made it, so
    after an uninstall give your own policies with --policies.

    Exit status: 0 if listed or all done, 1 if with --yes a patch stays or may stay, and 2 if a
    workload or Service could not be read, or a write is refused.
    """
    sys.exit(asyncio.run(_revert(settings, namespace or "", policy, yes)))


async def _revert(settings: Settings, namespace: str, policy: str | None, write: bool) -> int:
    async with await Api.connect(settings.kubeconfig, settings.context) as api:
        if namespace:
            await _require_namespace(api, namespace)
        patches = "Trimtab's patches" if policy is None else f"the patches of policy {policy!r}"
        where = f"namespace {namespace}" if namespace else "all namespaces"
        verb = "Reverting" if write else "Listing"
        print_line(f"{verb} {patches} in context {api.context} ({api.server}), {where}")
        targets, unread = await find_patched(api, namespace, policy)
        # An uninstall deletes the Policy objects, so built-in policies fill in for missing ones.
        installed, _ = await installed_policies(api, await Discovery.read(api))
        policies = settings.policies(built_in_policies() | (installed or {}))
        policies_by_name = {each.name: each for each in policies}
        reporter = RevertReporter(write, unread)
        for target in targets:
            outcome = await Reverter(api, target, policies_by_name, policy, write).run()
            if outcome:
                for line in reporter.add(target, outcome):
                    print_line(line)
        for line in reporter.summary():
            print_line(line)
        return reporter.exit_status


async def _require_namespace(api: Api, namespace: str) -> None:
    """Raise UserError for a mistyped namespace, which would otherwise seem to have no patches."""
    try:
        await api.get(f"/api/v1/namespaces/{namespace}")
    except ApiError as error:
        if error.status == 404:
            raise UserError(f"there is no namespace {namespace!r}") from None
