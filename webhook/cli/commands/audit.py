"""This module defines `trimtab audit`, which checks the objects that a cluster stores."""

import asyncio
import logging
import signal
from contextlib import closing, suppress

import click

from webhook.audit.auditing import AuditOptions, ScanResult, prepare_audit, run_audit
from webhook.audit.publishing.publisher import NO_REPORTS, Publisher
from webhook.cli.namespaces import namespace_options
from webhook.cli.progress import audit_progress
from webhook.cli.reporting import ReportFlags, print_report_and_exit, report_options
from webhook.cli.settings import Settings, common_options
from webhook.cluster.cache.snapshot import Progress
from webhook.cluster.client.api import Api
from webhook.cluster.client.kubeconfig import in_cluster
from webhook.errors import UserError
from webhook.objects.duration import seconds_in
from webhook.reports.report import Subject, Unreadable


@click.command("audit")
@namespace_options("Audit one namespace. Default: all.")
@click.option(
    "--cluster-policies/--no-cluster-policies",
    default=True,
    help="Use the cluster's Policy objects, if it has any, or the built-in policies. "
    "Default: the cluster's.",
)
@click.option("--publish", is_flag=True, help="Write the findings as reports and Events.")
@click.option(
    "--every",
    metavar="DURATION",
    help="With --publish, keep following changes, and scan everything this often. Such as 1h.",
)
@click.option(
    "--metrics-port",
    type=click.IntRange(1, 65535),
    help="With --every, serve gauges over HTTP: on all addresses in a cluster, else on 127.0.0.1.",
)
@common_options()
@report_options
def command(
    settings: Settings,
    namespace: str | None,
    cluster_policies: bool,
    publish: bool,
    every: str | None,
    metrics_port: int | None,
    report_flags: ReportFlags,
) -> None:
    """Show what enforcing would deny, warn about or change in a live cluster, if each object
    were applied afresh. It needs nothing installed, and without --publish it only reads."""
    if every is not None and not publish:
        raise UserError("--every goes with --publish")
    if metrics_port and every is None:
        raise UserError("--metrics-port goes with --every")
    has_settings = bool(settings.paths or settings.overrides)
    # Publishing is strict, or findings would seem repaired when their kind could not be listed.
    strict = report_flags.strict or publish
    options = AuditOptions(
        settings.policies, has_settings, namespace or "", cluster_policies, strict, publish
    )
    if every is not None:
        if report_flags != ReportFlags(strict=report_flags.strict):  # Only --strict is allowed.
            raise UserError("--every prints no report, so it takes no -o, --fail-on or baseline")
        return _keep_publishing(settings, options, every, metrics_port)
    with audit_progress() as progress:
        scan = asyncio.run(_audit_once(settings, options, progress))

    def is_in_scope(subject: Subject) -> bool:
        return not subject.file and (not namespace or subject.namespace == namespace)

    print_report_and_exit(scan.report, scan.engine.policies.values(), report_flags, is_in_scope)


async def _audit_once(settings: Settings, options: AuditOptions, progress: Progress) -> ScanResult:
    async with await Api.connect(settings.kubeconfig, settings.context) as api:
        scan = await run_audit(api, options, await prepare_audit(api, options), progress)
        report = scan.report
        if not options.is_published:
            report.notes[0] += " Nothing was changed."  # The first note says what was audited.
            return scan
        progress("Publishing", 0, None)
        try:
            published = await Publisher(api).publish(scan, options.namespace)
        except UserError as error:
            report.unreadable.append(Unreadable("--publish", f"nothing was written: {error}"))
            return scan
    report.notes.append(published.summary_text)
    if not published.has_reports:
        report.notes.append(NO_REPORTS)
    report.unreadable += [Unreadable("--publish", cause) for cause in published.failures.values()]
    return scan


def _keep_publishing(
    settings: Settings, options: AuditOptions, every: str, port: int | None
) -> None:
    """Audit and publish again and again, until SIGTERM."""
    # These modules are imported here, because a single audit needs none of them.
    from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

    from webhook.audit.publishing.gauges import Gauges
    from webhook.audit.publishing.schedule import ScanScheduler
    from webhook.server.log import Log

    try:
        seconds = seconds_in(every)
    except ValueError as error:
        raise UserError(f"--every: {error}") from None
    gauges = Gauges(seconds)
    registry = CollectorRegistry()
    registry.register(gauges)
    ProcessCollector(registry=registry)

    async def run() -> None:
        async with await Api.connect(settings.kubeconfig, settings.context) as api:
            try:
                if port:
                    start_http_server(port, "0.0.0.0" if in_cluster() else "127.0.0.1", registry)
            except OSError as error:
                raise UserError(f"cannot listen on port {port}: {error.strerror}") from None
            task = asyncio.ensure_future(ScanScheduler(api, options, seconds, gauges).run())
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
            with suppress(asyncio.CancelledError):
                await task

    with closing(Log()) as log:
        logging.basicConfig(level=logging.INFO, handlers=[log])
        asyncio.run(run())
