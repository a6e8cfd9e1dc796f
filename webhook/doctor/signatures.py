"""This module recognises known errors in logs, conditions and events. Each error has a signature
in signatures.yaml, which is its pattern and the problem to report for it."""

import re
from collections.abc import Iterable
from functools import cache
from importlib import resources

import msgspec

from webhook.doctor.fields import at
from webhook.doctor.model import Depth, Problem
from webhook.doctor.reader import Reader
from webhook.doctor.wording import MAX_EVIDENCE_LENGTH
from webhook.objects.paths import Json
from webhook.objects.user_text import clipped


class Signature(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    rule: str
    pattern: str
    message: str
    repair: str
    commands: list[str] = []
    depth: str = "cause"


@cache
def signatures() -> dict[str, list[Signature]]:
    text = resources.files(__package__).joinpath("signatures.yaml").read_bytes()
    return msgspec.yaml.decode(text, type=dict[str, list[Signature]])


def recognise(reader: Reader, source: str, lines: Iterable[str], obj: Json) -> list[Problem]:
    """Return a problem for each signature that matches a line. `source` is a key of the YAML file.

    A line counts only for the first signature that it matches, and a problem's evidence is the last
    line that matched. The problems' commands act on `obj`.
    """
    candidates = signatures()[source]
    evidence: dict[int, str] = {}
    for line in lines:
        for index, signature in enumerate(candidates):
            if match := re.search(signature.pattern, line):
                evidence[index] = _excerpt(line, match.start())
                break
    return [_problem(reader, candidates[index], evidence[index], obj) for index in sorted(evidence)]


def _excerpt(line: str, position: int) -> str:
    """Cut a long line down to the part around `position`."""
    latest_start = len(line) - MAX_EVIDENCE_LENGTH + len("...")
    start = max(0, min(position - MAX_EVIDENCE_LENGTH // 2, latest_start))
    return clipped(f"{'...' if start else ''}{line[start:]}".strip(), MAX_EVIDENCE_LENGTH)


def _problem(reader: Reader, signature: Signature, line: str, obj: Json) -> Problem:
    commands = commands_for(reader, signature.commands, obj)
    depth = Depth[signature.depth.upper()]
    return Problem(signature.rule, signature.message, signature.repair, commands, [line], depth)


def commands_for(reader: Reader, templates: Iterable[str], obj: Json) -> list[str]:
    """Return kubectl commands, with OBJECT, NAMESPACE and TARGET filled in from `obj`."""
    target = at(obj, "spec.scaleTargetRef") or {}
    values = {
        "NAMESPACE": obj["metadata"].get("namespace", ""),
        "TARGET": f"{target.get('kind', 'Deployment').lower()}/{target.get('name')}",
    }
    commands = []
    for template in templates:
        if " OBJECT" in template:
            verb, _, rest = template.partition(" OBJECT")
            commands.append(reader.kubectl_on(verb, obj, *rest.split()))
        else:
            commands.append(reader.kubectl(*(values.get(word, word) for word in template.split())))
    return commands
