"""A policy's vocabulary is the names that its expressions can use beside CEL's own: its
parameters, variables and functions, its views, and the names that its rules bind."""

import re
from collections.abc import Iterator, Mapping, Set
from itertools import product

from webhook.engine.cel.expressions import Scope
from webhook.engine.cel.macros import Macros, OwnFunction, read_signature
from webhook.engine.cel.names import FRAME, RESERVED_NAMES, VIEWS
from webhook.engine.cel.reads import RELATED, Reads
from webhook.engine.cel.rewriting import VARIABLE_PREFIX
from webhook.engine.policy.lookup_fields import (
    looked_up_fields,
)
from webhook.engine.policy.rules import cel_source
from webhook.engine.policy.schema import (
    PolicyError,
    PolicySpec,
    RuleSpec,
    did_you_mean,
    errors_at,
)
from webhook.engine.views.model import Model
from webhook.objects.paths import Json, Path

_REQUEST_FIELDS = {
    *("operation", "kind", "namespace", "name", "userInfo", "dryRun", "requestKind"),
    *("user", "manager", "isApply", "during", "time"),
}


class Vocabulary:
    def __init__(self, spec: PolicySpec, params: Json, model: Model) -> None:
        self._spec, self._params, self._model = spec, params, model
        self._macros = Macros(self._read_functions(), model.methods)
        self._variables = {name: cel_source(source) for name, source in spec.variables.items()}
        # These are the names that any rule binds under `each` or `any`.
        self._loop_names = {name for rule in spec.rules for name in rule.bound_names}
        self._scopes: dict[frozenset[str], Scope] = {}

    def _read_functions(self) -> dict[str, OwnFunction]:
        functions = {}
        for signature, body in self._spec.functions.items():
            with errors_at("spec", "functions", signature):
                name, parameters = read_signature(signature)
                if name in functions:
                    raise ValueError("another function has this name")
            functions[name] = OwnFunction(parameters, cel_source(body))
        return functions

    def scope_of(self, rule: RuleSpec, at: Path) -> Scope:
        """Return the scope of the rule at `at`. Rules that hide the same views share one."""
        for name in rule.bound_names:
            if name in RESERVED_NAMES or name in self._variables:
                raise PolicyError(at, f"it binds the name {name}, which is taken")
        hidden = frozenset(self._model.own_names.keys() & rule.bound_names)
        if hidden not in self._scopes:
            self._scopes[hidden] = self._new_scope(self._variables, hidden)
        return self._scopes[hidden]

    def _new_scope(
        self,
        variables: Mapping[str, str],
        hidden_views: Set[str] = frozenset(),
        macros: Macros | None = None,
    ) -> Scope:
        view_names = {name: f"{FRAME}.{name}" for name in sorted(self._loop_names)}
        view_names |= {n: f"{VIEWS}.{n}" for n in self._model.own_names if n not in hidden_views}
        return Scope(self._params, variables, view_names, macros or self._macros)

    def checks(self) -> Iterator[None]:
        """Compile each function and variable, and raise PolicyError at the first error."""
        yield from self._check_functions()
        yield from self._check_variables()

    def _check_functions(self) -> Iterator[None]:
        # Each function is first checked with null for all variables and other functions, so that an
        # error is reported at its own function, and not at one that calls it.
        functions, variables = self._macros.functions, dict.fromkeys(self._variables, "null")
        stubs = {name: each._replace(body="dyn(null)") for name, each in functions.items()}
        for is_alone, signature in product((True, False), self._spec.functions):
            name, parameters = read_signature(signature)
            macros = Macros(stubs | {name: functions[name]}, self._model.methods)
            scope = self._new_scope(variables, macros=macros if is_alone else None)
            place = ("spec", "functions", signature)
            with errors_at(*place):
                scope.variables.refuse_hidden_names(functions[name].body)
                _, reads = scope.check(f"{name}({','.join(['null'] * len(parameters))})")
                self.check_reads(place, reads)
            yield

    def _check_variables(self) -> Iterator[None]:
        # Each variable is first checked with null for all the others, so that an error is reported
        # at its own variable, and not at one that uses it.
        for name, source in self._variables.items():
            place = ("spec", "variables", name)
            with errors_at(*place):
                # A variable with a reserved name can be read only as `variables.NAME`.
                is_unread = name in RESERVED_NAMES and f"variables.{name}" not in str(self._spec)
                if is_unread or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
                    raise ValueError("this cannot be a variable's name")
                _, reads = self._new_scope(dict.fromkeys(self._variables, "null")).check(source)
                self.check_reads(place, reads)
            yield
        scope = self._new_scope(self._variables)
        for name in self._variables:
            with errors_at("spec", "variables", name):
                scope.check(VARIABLE_PREFIX + name)
            yield

    def check_reads(self, place: Path, reads: Reads) -> None:
        """Refuse an unknown parameter or field of the request, and a lookup of a wrong kind."""
        for variable, valid_keys in (
            ("params", set(self._params)),
            ("request", _REQUEST_FIELDS),
            (VIEWS, set(self._model.own_names)),
            (RELATED, set(self._model.methods)),
        ):
            for key in reads.tree(variable) or ():
                if isinstance(key, str) and key not in valid_keys:
                    hint = did_you_mean(key, valid_keys)
                    raise PolicyError(place, f"there is no {variable}.{key}{hint}")
        with errors_at(*place):
            looked_up_fields(reads)
