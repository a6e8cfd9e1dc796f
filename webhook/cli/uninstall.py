"""`trimtab uninstall`"""

import asyncio

import click

from webhook.cli.install import say
from webhook.cli.settings import Settings, common_options
from webhook.cluster.api import Api
from webhook.install.uninstaller import uninstall
from webhook.manifests.policy_files import built_in_policies

_WAIT_SECONDS = 120


@click.command("uninstall")
@click.option("--namespace", metavar="NAME", help="Trimtab's own. Default: where it is installed.")
@click.option("--dry-run", is_flag=True, help="List what would go, and change nothing.")
@click.option("--no-wait", is_flag=True, help="Do not wait until the Policy objects have gone.")
@common_options(policies=False)
def command(settings: Settings, namespace: str | None, dry_run: bool, no_wait: bool) -> None:
    """Remove Trimtab from a cluster.

    Policies that you wrote or edited are first saved to a file in the current folder.
    """

    async def run() -> None:
        async with await Api.connect(settings.kubeconfig, settings.context) as api:
            verb = "Would remove" if dry_run else "Removing"
            say(f"{verb} Trimtab from context {api.context} ({api.server})")
            seconds = None if no_wait else _WAIT_SECONDS
            await uninstall(api, namespace, built_in_policies(), say, seconds, dry_run)

    asyncio.run(run())
