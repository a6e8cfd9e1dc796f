"""A value that a pipeline has yet to fill in neither breaks a rule nor is blamed by one."""

import json
from dataclasses import replace

from msgspec.structs import replace as with_fields

from tests.policies.test_built_in_cases import SUITE
from webhook.objects.paths import get, show

PLACEHOLDER = "${VALUE}"
IDENTITY = {("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")}


def scalar_paths(value, path=()):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from scalar_paths(each, (*path, key))
    elif value is not None and path not in IDENTITY:
        yield path


def is_key(step):
    return isinstance(step, str)


def with_placeholder(case, index, path):
    # The trip through JSON separates the parts that an anchor shares.
    objects = json.loads(json.dumps([case.object, *case.facts.objects]))
    get(objects[index], path[:-1])[path[-1]] = PLACEHOLDER
    return replace(case, object=objects[0], facts=with_fields(case.facts, objects=objects[1:]))


def test_no_rule_fails_on_a_placeholder_or_blames_it():
    tried, faults = set(), []
    for written in SUITE.cases:
        case = replace(written, during="check", old=None)
        sound = SUITE.run(case).result
        rules = frozenset(each.rule for each in [*sound.findings, *sound.unchecked])
        for index, obj in enumerate([case.object, *case.facts.objects]):
            # No pipeline writes Nodes. Each field is tried once for each outcome of a case.
            for path in scalar_paths(obj) if obj["kind"] != "Node" else ():
                field = case.policy, rules, index == 0, obj["kind"], *filter(is_key, path)
                if field in tried:
                    continue
                tried.add(field)
                result = SUITE.run(with_placeholder(case, index, path)).result
                blamed = [each for each in result.findings if PLACEHOLDER in each.message]
                failed = [each for each in result.unchecked if each.cause == "error"]
                faults += [
                    f"{each.rule}: {obj['kind']} {show(path)} at {case.place}"
                    for each in [*blamed, *failed]
                    if each.rule not in rules
                ]
    assert len(tried) > 1000
    assert faults == []
