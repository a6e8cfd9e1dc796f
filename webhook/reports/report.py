"""A Report holds what `check` or `audit` found. Every output format is made from a Report."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from webhook.engine.findings import Action, Finding, ObjectName, Result, Unchecked
from webhook.engine.policy.policy import Policy
from webhook.objects.paths import Path
from webhook.reports.secrecy import SecretMask

# Both lists start with the most serious. Reports give a change the severity "info".
ACTIONS: tuple[Action, ...] = ("deny", "warn", "mutate")
SEVERITIES = ("error", "warning", "info")

# A Locate function maps a path in the object that the engine saw to the path and line in its file.
Locate: TypeAlias = Callable[[Path], tuple[Path, int | None]]
ExceptionState: TypeAlias = Literal["inUse", "expired", "unused"]


class Subject(NamedTuple):
    """A subject identifies an object that was checked. `line` is where it starts in `file`."""

    kind: str
    namespace: str
    name: str
    file: str | None = None
    line: int | None = None
    # `builds` names the rendered overlays and releases in which the object has this result.
    builds: tuple[str, ...] = ()
    # If a controller gives each replacement a new name, a baseline uses a pattern such as `web-*`.
    baseline_name: str = ""
    # `api_version` and `uid` are set only for an object in a cluster.
    api_version: str = ""
    uid: str = ""

    @property
    def without_builds(self) -> "Subject":
        return self._replace(builds=()) if self.builds else self

    @property
    def label(self) -> str:
        name = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.kind} {name}"


class FieldChange(NamedTuple):
    """A rule makes this change to one field. A value of None means that the field is absent."""

    path: Path
    before: Any
    after: Any


class ReportedFinding(NamedTuple):
    """This is a finding as reports show it: with its object and line, and without Secret data."""

    subject: Subject
    policy: str
    rule: str
    action: Action
    path: Path
    message: str
    line: int | None = None
    changes: tuple[FieldChange, ...] = ()
    # `recreate` is true if no update of the stored object can repair the finding.
    recreate: bool = False
    # `on_pods` is true if the changes are made on the workload's Pods, and not in the object.
    on_pods: bool = False
    severity: str = "warning"
    related: tuple[Subject, ...] = ()  # These are the other objects that the message names.
    # `is_chart_default` is true if someone else's chart has the finding with its default values.
    is_chart_default: bool = False

    @property
    def content_key(self) -> str:
        """Return all fields but the subject and `related` as text. Those differ between builds."""
        return repr(self._replace(related=())[1:])

    @property
    def rank(self) -> tuple[bool, int, int, bool]:
        """Return a sort key: most serious first, and warnings of a patch after other warnings.
        The findings that a chart has by default come last, as the user did not cause them."""
        seriousness = SEVERITIES.index(self.severity), ACTIONS.index(self.action)
        return self.is_chart_default, *seriousness, bool(self.changes)


class Unreadable(NamedTuple):
    """`source` names a file, a kind in a cluster or a Policy object that could not be read."""

    source: str
    reason: str
    line: int | None = None
    # `fails` is false if the source only gives facts. Rules that need those are "not checked".
    fails: bool = True


class PassedOver(NamedTuple):
    """This file, or part of a file, may hold a manifest but was not checked."""

    file: str
    reason: str
    line: int | None = None


class Assumption(NamedTuple):
    """The subject's field at `path` names the `missing` object, which `check` takes to exist."""

    subject: Subject
    missing: Subject
    policy: str
    path: Path
    line: int | None


@dataclass
class Coverage:
    """This says how much `check` saw. Overlays count as releases."""

    workloads_checked: int = 0
    workloads_not_checked: int = 0
    releases_checked: int = 0
    releases_partly_checked: int = 0
    releases_not_checked: int = 0
    # These two count those of the releases not checked that a flag would cover.
    releases_needing_fetch: int = 0
    releases_needing_render: int = 0


class KnownFinding(
    msgspec.Struct,
    frozen=True,
    order=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
):
    """This is an entry of a baseline. It has no line and no message, because those change."""

    file: str = ""
    namespace: str = ""
    kind: str
    name: str
    rule: str  # POLICY/RULE
    action: Action
    at: str = ""  # the field's path
    build: str = ""


class BaselineComparison(NamedTuple):
    """`known` counts the findings that the baseline lists. The entries in `gone` were not found."""

    file: str
    known: int
    gone: list[KnownFinding]


class ListedException(NamedTuple):
    """This is one of a policy's exceptions, with the objects that it let pass in this run."""

    policy: str
    position: int
    reason: str
    expires: str | None
    state: ExceptionState
    subjects: list[Subject]


@dataclass
class Report:
    scope: str = ""  # Headings name what was checked: a cluster's context, or the paths given.
    # Notes say how the report was made, such as whose policies were used.
    notes: list[str] = field(default_factory=list)
    objects: int = 0
    # `builds` names every build that was rendered, whether or not it has findings.
    builds: set[str] = field(default_factory=set)
    findings: list[ReportedFinding] = field(default_factory=list)
    not_checked: list[tuple[Subject, Unchecked]] = field(default_factory=list)
    assumed: list[Assumption] = field(default_factory=list)
    coverage: Coverage | None = None  # An audit has none.
    opted_out: list[tuple[Subject, str]] = field(default_factory=list)
    # An exception's policy and position map to the objects that it let pass, as an ordered set.
    exception_subjects: dict[tuple[str, int], dict[Subject, None]] = field(default_factory=dict)
    exceptions: list[ListedException] = field(default_factory=list)
    # These exceptions may be in use where the run did not look, so none is listed as unused.
    partly_audited_exceptions: set[tuple[str, int]] = field(default_factory=set)
    # In namespaces that are labelled `disabled`, an audit runs only policies with a locked mode.
    disabled_namespaces: list[str] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    # `skipped_files` counts the files that gave no object, by a reason such as "not a manifest".
    skipped_files: Counter[str] = field(default_factory=Counter)
    # Rules' descriptions are keyed by the names of the policy and the rule.
    descriptions: dict[tuple[str, str], str] = field(default_factory=dict)
    baseline: BaselineComparison | None = None
    # A strict run also fails if a file was passed over or a rule failed.
    strict: bool = False
    # `_indexes` locates a rendered object's entries in the lists above.
    _indexes: dict[tuple[Subject, str], int] = field(default_factory=dict, repr=False)

    def add(
        self,
        subject: Subject,
        result: Result,
        locate: Locate = lambda path: (path, None),
        recreate: Callable[[Finding], bool] = lambda finding: False,
        find: Callable[[ObjectName], Subject | None] = lambda name: None,
    ) -> None:
        """Count one object, and add the engine's result for it.

        `recreate` says whether only re-creating the object can repair a finding. `find` looks up
        another object that a finding names.
        """
        self.objects += 1
        self.builds.update(subject.builds)
        mask = SecretMask(subject.kind, result)
        for finding in result.findings:
            path, line = locate(finding.path)
            changes = tuple(
                FieldChange(locate(change.path)[0], *mask.before_and_after(change))
                for change in finding.changes
            )
            entry = ReportedFinding(
                subject=subject,
                policy=finding.policy,
                rule=finding.rule,
                action=finding.effect,
                path=path,
                message=mask.hide_in(finding.text),
                line=line,
                changes=changes,
                recreate=recreate(finding),
                on_pods=finding.on_pods,
                severity="info" if finding.effect == "mutate" else finding.severity,
                related=tuple(filter(None, map(find, finding.related))),
                is_chart_default=finding.is_chart_default,
            )
            self._append_or_merge(self.findings, entry, ReportedFinding._make)
        for assumed in result.assumed:
            missing = Subject(*assumed.missing)
            assumption = Assumption(subject, missing, assumed.policy, *locate(assumed.path))
            self._append_or_merge(self.assumed, assumption, Assumption._make)
        for unchecked in result.unchecked:
            masked = msgspec.structs.replace(unchecked, reason=mask.hide_in(unchecked.reason))
            self._append_or_merge(self.not_checked, (subject, masked), tuple)
        for policy in result.skipped:
            self._append_or_merge(self.opted_out, (subject, policy), tuple)
        for excepted in result.excepted_findings:
            key = (excepted.finding.policy, excepted.index)
            self.exception_subjects.setdefault(key, {})[subject.without_builds] = None

    def _append_or_merge(
        self, entries: list[Any], entry: tuple[Any, ...], make_entry: Callable[..., Any]
    ) -> None:
        """Append an entry, which is a tuple that starts with a Subject. If another build gave the
        same entry, add this build to that entry's subject instead."""
        subject, *rest = entry
        index = len(entries)
        if subject.builds:
            content = entry.content_key if isinstance(entry, ReportedFinding) else repr(rest)
            index = self._indexes.setdefault((subject.without_builds, content), index)
        if index == len(entries):
            entries.append(entry)
        else:
            earlier_subject = entries[index][0]
            builds = tuple(dict.fromkeys(earlier_subject.builds + subject.builds))
            entries[index] = make_entry((subject._replace(builds=builds), *rest))

    def list_exceptions(self, policies: Iterable[Policy], now: float) -> None:
        """Fill in `exceptions`. Call this after all objects have been added."""
        self.exceptions = []
        for policy in policies:
            for exception in policy.exceptions:
                key = (policy.name, exception.index)
                subjects = list(self.exception_subjects.get(key, ()))
                state: ExceptionState = "inUse" if subjects else "unused"
                if exception.has_ended(now):
                    state = "expired"
                if state == "unused" and key in self.partly_audited_exceptions:
                    continue
                self.exceptions.append(
                    ListedException(*key, exception.reason, exception.spec.expires, state, subjects)
                )

    def counts_by_action(self) -> dict[Action, int]:
        counts = Counter(finding.action for finding in self.findings)
        return {action: counts[action] for action in ACTIONS}

    def exit_status(self, fail_on: str) -> int:
        if self.is_incomplete():
            return 2
        actions = failing_actions(fail_on)
        return 1 if any(finding.action in actions for finding in self.findings) else 0

    def failed_rules(self) -> list[str]:
        """Return POLICY/RULE for each rule that raised an error on some object."""
        errors = (each for _, each in self.not_checked if each.cause == "error")
        return sorted({f"{error.policy}/{error.rule}" for error in errors})

    def is_incomplete(self) -> bool:
        """Return whether the run must fail because of what it could not check."""
        if self.strict and (self.passed_over or self.failed_rules()):
            return True
        return any(each.fails for each in self.unreadable)


def failing_actions(fail_on: str) -> tuple[Action, ...]:
    """Return the actions that fail a run. `fail_on` is the least serious of them, or "never"."""
    return ACTIONS[: ACTIONS.index(fail_on) + 1] if fail_on in ACTIONS else ()
