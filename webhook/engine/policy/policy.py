"""This module compiles a Policy document, and finds at load every error that can be found then."""

from collections.abc import Iterator
from functools import cached_property, reduce
from operator import or_
from typing import Any

from msgspec.structs import replace

from webhook.engine.cel.reads import RELATED
from webhook.engine.cel.searches import predicted_searches
from webhook.engine.cel.sequences import compile_regex
from webhook.engine.facts.needs import Needs
from webhook.engine.policy.exceptions import PolicyException
from webhook.engine.policy.libraries import with_imports
from webhook.engine.policy.lookup_fields import (
    looked_up_fields,
    with_template_paths,
)
from webhook.engine.policy.matching import Matcher, effective_match
from webhook.engine.policy.params import checked_params
from webhook.engine.policy.reference_rules import plain_rules
from webhook.engine.policy.rules import Rule
from webhook.engine.policy.schema import (
    Occasion,
    PolicyError,
    PolicySpec,
    RuleSpec,
    errors_at,
    read_document,
    written_path,
)
from webhook.engine.policy.vocabulary import Vocabulary
from webhook.engine.views.loops import Loops
from webhook.engine.views.model import Model
from webhook.engine.views.view_reads import ViewReads
from webhook.objects.kinds import WORKLOADS, Workload, custom_workload, lookup_kind_key
from webhook.objects.paths import Path, Step, field_path, get, parse, show
from webhook.objects.projection import Tree, tree_of


class Policy:
    """Loading a Policy raises PolicyError if its document has an error. With `trusted`, the
    expressions are not checked, and each is compiled only when it is needed."""

    def __init__(self, document: Any, trusted: bool = False) -> None:
        parsed = read_document(document)
        self.document = document
        # A placeholder, which stands in for a policy that did not load, has that error here.
        self.load_error = ""
        self.name = parsed.metadata.name
        self.spec = spec = with_imports(_with_rule_defaults(parsed.spec))
        self.params = checked_params(spec)
        self.workloads = self._read_workloads()
        self.model = Model(spec, self.workloads, self.params)
        placed_rules = list(plain_rules(spec, self.model))
        plain_spec = replace(spec, rules=[rule for _, rule in placed_rules])
        self._vocabulary = Vocabulary(plain_spec, self.params, self.model)
        self.rules = self._read_rules(placed_rules)
        # These are the kinds and fields under `lookups`, and the kinds that relations lead to.
        self.declared_needs = self._read_lookups()
        self._needs_by_rule: dict[Rule, Needs] = {}
        self.exceptions = [
            PolicyException(each, index, self.workloads)
            for index, each in enumerate(spec.exceptions)
        ]
        self.kinds = list(dict.fromkeys(kind for rule in self.rules for kind in rule.matcher.kinds))
        self.reference_rule_names = {rule.name for rule in self.rules if rule.spec.reference}
        self.has_upkeep = any(rule.spec.upkeep for rule in self.rules)
        self.only_warns = all(r.action == "warn" and r.severity != "error" for r in self.rules)
        if not trusted:
            for _ in self.checks():
                pass

    def checks(self) -> Iterator[None]:
        """Compile every expression, and raise PolicyError at the first error. Yield after each
        expression, so that the webhook can answer reviews in between."""
        for name, view in self.spec.views.items():
            for key, field in view.fields.items():
                with errors_at("spec", "views", name, "fields", key, "find"):
                    if field.find:
                        compile_regex(field.find)
        yield from self._vocabulary.checks()
        for rule in self.rules:
            for place, reads in rule.check():
                self._vocabulary.check_reads(place, reads)
                if unbound := ViewReads(reads, rule.loops, self.model).unbound:
                    cause = f"it reads {unbound[0]}, which this rule's `each` and `any` do not bind"
                    raise PolicyError(place, cause)
                yield

    @property
    def listed_rules(self) -> list[Rule]:
        """Return the first rule of each name that findings can have."""
        named = {rule.name: rule for rule in reversed(self.rules) if not rule.is_assumption}
        return [rule for rule in self.rules if named.get(rule.name) is rule]

    def rules_during(self, occasion: Occasion) -> list[Rule]:
        return [rule for rule in self.rules if occasion in rule.matcher.during]

    @cached_property
    def needs(self) -> Needs:
        """Return what the cache must hold for the policy's `lookups` and for all its rules."""
        return reduce(or_, map(self.needs_of, self.rules), self.declared_needs)

    def needs_of(self, rule: Rule) -> Needs:
        """Return the fields and search tables that one rule's lookups need."""
        if rule not in self._needs_by_rule:
            reads = rule.scope.reads(rule.source)
            whole, present = looked_up_fields(reads)
            in_webhook = "apply" in rule.matcher.during
            needs = Needs(
                watched=[],
                whole=with_template_paths(whole, self.workloads),
                present=with_template_paths(present, self.workloads),
                searches=predicted_searches(reads, self) if in_webhook else (),
            )
            for method, tree in ViewReads(reads, rule.loops, self.model).trees(RELATED).items():
                needs |= self.model.needs_of(str(method), tree, in_webhook)
            self._needs_by_rule[rule] = needs
        return self._needs_by_rule[rule]

    @cached_property
    def result_trees(self) -> dict[Step, Tree]:
        """Return, for each method that an expression calls, what is read of its result."""
        all_reads = [rule.scope.reads(rule.source) for rule in self.rules]
        whole = [path[1:] for each in all_reads for path in each.whole if path[0] == RELATED]
        present = [path[1:] for each in all_reads for path in each.present if path[0] == RELATED]
        return tree_of(whole, present) or {}

    def _read_workloads(self) -> dict[str, Workload]:
        """Return the kinds that have a `podSpec` in this policy, with those that it declares."""
        workloads = WORKLOADS.copy()
        for kind, text in self.spec.pod_templates.items():
            with errors_at("spec", "podTemplates", kind):
                template = field_path(text)
                declared = custom_workload(kind.partition(".")[0], template)
                workload = workloads.setdefault(lookup_kind_key(kind), declared)
                if workload.template != template:
                    raise ValueError(f"this kind's pod template is at {show(workload.template)}")
        return workloads

    def _read_lookups(self) -> Needs:
        # A rule that runs only in commands is no reason for the server to watch a kind.
        rules = [rule.spec for rule in self.rules_during("apply")]
        needs = Needs([])
        if self.spec.relations and rules:
            needs = self.model.kinds_to_watch(str(replace(self.spec, rules=rules)))
        for index, lookup in enumerate(self.spec.lookups):
            with errors_at("spec", "lookups", index):
                kind = lookup_kind_key(lookup.kind)
                fields = [(kind, *parse(field)) for field in lookup.fields]
                needs |= Needs([kind], fields, optional=[kind] if lookup.optional else [])
        return needs

    def _read_rules(self, placed_rules: list[tuple[Path, RuleSpec]]) -> list[Rule]:
        rules: list[Rule] = []
        matcher = Matcher(self.spec.match, self.workloads)
        for at, rule_spec in placed_rules:
            # The references of one policy may share their rules' names.
            namesakes = (rule.spec for rule in rules if rule.name == rule_spec.name)
            if any(not (each.reference or rule_spec.reference) for each in namesakes):
                raise PolicyError((*at, "name"), "another rule has this name")
            scope = self._vocabulary.scope_of(rule_spec, at)
            each = rule_spec.each if isinstance(rule_spec.each, dict) else {}
            loops = Loops(each, rule_spec.any, self.model, at) if each or rule_spec.any else None
            match = effective_match(self.spec.match, rule_spec.match)
            # Relations lead to no generated object, and so by default start from none either.
            if loops and loops.follows_relation and match.skip_generated is None:
                match = replace(match, skip_generated=True)
            # Neighbouring rules that share a matcher run as one program.
            within = loops.subject.kinds if loops and loops.subject else None
            if (match, within) != (matcher.match, matcher.within):
                matcher = Matcher(match, self.workloads, within)
            if within and not matcher.kinds:
                kinds = ", ".join(within.values())
                raise PolicyError(at, f"its view is for {kinds}, which `match` leaves out")
            if not matcher.kinds:
                raise PolicyError(("spec", "match"), "it needs `kinds`, such as [Deployment]")
            rules.append(Rule(rule_spec, matcher, scope, loops, at, self.workloads))
        return rules


def _with_rule_defaults(spec: PolicySpec) -> PolicySpec:
    defaults = spec.rule_defaults
    rules = [
        replace(
            rule,
            evidence=rule.evidence or defaults.evidence,
            severity=rule.severity or (defaults.severity if rule.warn or rule.reference else None),
            each=defaults.each if rule.each is None else rule.each,
        )
        for rule in spec.rules
    ]
    return replace(spec, rules=rules)


def describe_policy_error(error: PolicyError, document: Any) -> str:
    """Return an error as a line for the user, with the policy, rule and key that it is in."""
    path, place = written_path(error.path, document), []
    policy_name = get(document, ("metadata", "name"))
    if isinstance(policy_name, str):
        place.append(f"policy {policy_name!r}")
    rule_path, path_in_rule = path[:3], path[3:]
    rule_name = get(document, (*rule_path, "name")) if path[:2] == ("spec", "rules") else None
    if isinstance(rule_name, str):
        place.append(f"rule {rule_name!r}")
        path = path_in_rule
    if path:
        place.append(show(path))
    return f"{', '.join(place)}: {error}" if place else str(error)
