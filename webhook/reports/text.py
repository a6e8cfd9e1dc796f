"""This module writes a report as text, for a terminal or a log."""

import textwrap
from collections import Counter

import click

from webhook.objects.paths import show
from webhook.objects.user_text import printable
from webhook.reports import grouping, wording
from webhook.reports.report import ACTIONS, Report, ReportedFinding, failing_actions

_COLORS = {"error": "red", "warning": "yellow", "info": "cyan"}
# Lists are cut short, because one missing permission can leave every object not checked.
_MAX_EXAMPLES = 3
_MAX_LINES = 10
_BODY_INDENT = 10


def render(report: Report, *, width: int | None = None, fail_on: str = "deny") -> str:
    """Return the report with colours, which `click.echo` removes where they are not wanted.

    Without a width no line is wrapped, so that grep finds a whole message. A list is never cut
    short if its entries make the run fail.
    """
    page = _Page(width)
    for note in report.notes:
        page.add(note)
    _add_findings(page, report, fail_on)
    _add_not_checked(page, report)
    _add_assumed(page, report)
    opted_out = wording.opted_out_by_policy(report).items()
    groups = {policy: wording.labels(subjects, _MAX_EXAMPLES) for policy, subjects in opted_out}
    page.add_section("Opted out", groups, limit=None)
    exceptions = wording.objects_by_exception(report).items()
    groups = {heading: wording.labels(subjects) for heading, subjects in exceptions}
    page.add_section("Exceptions", groups, _MAX_LINES)
    _add_passed_over(page, report)
    if report.unreadable:
        page.add_heading("Could not read")
        page.add_list([wording.unreadable_text(each) for each in report.unreadable], 2)
    if report.baseline and report.baseline.gone:
        page.add_heading(wording.GONE_HEADING)
        page.add_list(list(map(wording.baseline_entry_text, report.baseline.gone)), 2, _MAX_LINES)
        page.add("--write-baseline drops them, so that they cannot come back unnoticed.", 2)
    _add_totals(page, report)
    page.add_gap()
    for line in wording.skipped_file_lines(report.skipped_files):
        page.add(line)
    page.lines.append(_styled(wording.summary(report), bold=True))
    return "\n".join(page.lines) + "\n"


def _styled(text: str, color: str | None = None, bold: bool | None = None) -> str:
    """Escape the control characters in a text, and style it. All text from users must pass here."""
    text = printable(text)
    return click.style(text, fg=color, bold=bold) if color or bold else text


class _Page:
    """A page collects the lines of the report, and wraps them to its width."""

    def __init__(self, width: int | None) -> None:
        self.lines: list[str] = []
        self._width = width

    def add(self, text: str, indent: int = 0, color: str | None = None) -> None:
        lines = [printable(text)]
        if self._width and len(lines[0]) + indent > self._width:
            width = max(self._width - indent, 20)
            lines = textwrap.wrap(lines[0], width, break_on_hyphens=False, break_long_words=False)
        self.lines += [" " * indent + _styled(line, color) for line in lines]

    def add_list(self, lines: list[str], indent: int, limit: int | None = None) -> None:
        for line in lines[:limit]:
            self.add(line, indent)
        if limit is not None and len(lines) > limit:
            self.add(f"and {len(lines) - limit:,} more", indent)

    def add_gap(self) -> None:
        if self.lines:
            self.lines.append("")

    def add_heading(self, text: str) -> None:
        self.add_gap()
        self.lines.append(_styled(text, bold=True))

    def add_section(self, title: str, lists: dict[str, list[str]], limit: int | None) -> None:
        if lists:
            self.add_heading(title)
        for heading, lines in lists.items():
            self.add(heading, 2)
            self.add_list(lines, 4, limit)

    def add_omitted_reasons(self, number: int) -> None:
        if number:
            reasons = wording.count(number, "more reason")
            self.add(f"and {reasons}, which -o json and -o html list", 2)


def _add_findings(page: _Page, report: Report, fail_on: str) -> None:
    previous_subject = None
    for first, *repeats in grouping.group_findings(report.findings):
        if first.subject.without_builds != previous_subject:
            page.add_heading(first.subject.label)
        # Repeats name other objects, so the finding after them needs a heading of its own.
        previous_subject = None if repeats else first.subject.without_builds
        _add_finding(page, first)
        if repeats:
            # Only routine changes are cut short. A change that a related object needs is not one.
            fails_run = first.action in failing_actions(fail_on)
            is_routine = first.changes and not first.related and not fails_run
            page.add(f"Likewise in {wording.count(len(repeats), 'more place')}:", _BODY_INDENT)
            lines = [_repeat_line(repeat, first) for repeat in repeats]
            page.add_list(lines, _BODY_INDENT + 2, _MAX_EXAMPLES if is_routine else None)


def _add_finding(page: _Page, finding: ReportedFinding) -> None:
    action = _styled(f"{finding.action:6}", _COLORS[finding.severity], bold=True)
    place = wording.file_and_line(finding.subject.file, finding.line or finding.subject.line)
    rule = f"{finding.policy}/{finding.rule}  {place}".strip()
    page.lines.append(f"  {action}  {_styled(rule)}  [{finding.severity}]")
    if finding.subject.builds:
        page.add(wording.in_builds(finding.subject.builds, _MAX_EXAMPLES), _BODY_INDENT)
    page.add(finding.message, _BODY_INDENT)
    for change in finding.changes:
        page.add(wording.change_text(change), _BODY_INDENT, "green")
    if finding.path and not finding.changes:
        page.add(f"at {show(finding.path)}", _BODY_INDENT)
    # The message already names the related objects, so this adds only where their files are.
    for label in wording.labels(each for each in finding.related if each.file):
        page.add(f"see {label}", _BODY_INDENT)
    if finding.recreate:
        page.add(wording.RECREATE_HINT, _BODY_INDENT, "magenta")


def _repeat_line(repeat: ReportedFinding, first: ReportedFinding) -> str:
    subject = repeat.subject._replace(line=repeat.line or repeat.subject.line)
    label = wording.label_with_place(subject, _MAX_EXAMPLES)
    # Only the path tells places apart in a cluster, which has no line numbers, or on one line.
    is_same_line = (repeat.subject, repeat.line) == (first.subject, first.line)
    if repeat.path and repeat.path != first.path and (is_same_line or not subject.line):
        label += f" at {show(repeat.path)}"
    related = (each for each in repeat.related if each.file or repeat.changes)
    return ", see ".join([label, *wording.labels(related)])


def _add_not_checked(page: _Page, report: Report) -> None:
    groups = grouping.group_not_checked(report)
    if groups:
        page.add_heading("Not checked")
    limit = _MAX_LINES
    if report.strict:
        limit = max(limit, sum(group.rule_failed for group in groups))
    for group in groups[:limit]:
        sources = wording.short_list(sorted(group.sources), _MAX_EXAMPLES)
        subjects = list(group.subjects)
        similar = len(group.similar_reasons) - 1
        reason = f"{group.reason} (and {similar:,} like it)" if similar else group.reason
        if group.rule_failed:
            page.add(f"{sources}: the rule failed: {reason}", 2)
            page.add_list(wording.labels(subjects), 4, _MAX_EXAMPLES)
        else:
            # Missing facts are common, so each gets one line however many rules need it.
            objects = subjects[0].label if len(subjects) == 1 else f"{len(subjects):,} objects"
            page.add(f"{objects}, by {sources}: {reason}", 2)
    page.add_omitted_reasons(len(groups[limit:]))


def _add_assumed(page: _Page, report: Report) -> None:
    by_kind: dict[str, list[str]] = {}
    for missing in wording.referrers_by_assumed_object(report):
        by_kind.setdefault(missing.kind, []).append(missing.label.partition(" ")[2])
    if by_kind:
        page.add_heading(wording.ASSUMED_HEADING)
    for kind, names in by_kind.items():
        page.add(f"{kind}: {wording.short_list(names, _MAX_LINES)}", 2)


def _add_passed_over(page: _Page, report: Report) -> None:
    by_reason: dict[str, list[str]] = {}
    for entry in report.passed_over:
        by_reason.setdefault(entry.reason, []).append(wording.file_and_line(entry.file, entry.line))
    commonest = sorted(by_reason.items(), key=lambda pair: -len(pair[1]))
    shown = commonest if report.strict else commonest[:_MAX_LINES]
    page.add_section("Passed over", dict(shown), None if report.strict else _MAX_EXAMPLES)
    page.add_omitted_reasons(len(commonest) - len(shown))


def _add_totals(page: _Page, report: Report) -> None:
    """Add the table that counts each policy's findings by action."""
    counts = Counter((finding.policy, finding.action) for finding in report.findings)
    policies = sorted({policy for policy, _ in counts})
    if not policies:
        return
    width = max(map(len, ["Policy", *policies]))
    page.add_heading("Policy".ljust(width) + "".join(f"{action:>8}" for action in ACTIONS))
    for policy in policies:
        cells = "".join(f"{counts[policy, action]:>8,}" for action in ACTIONS)
        page.lines.append(_styled(policy.ljust(width) + cells))
