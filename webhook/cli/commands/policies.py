"""This module defines `trimtab policies`, which lists the policies or explains one."""

import json
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import click

from webhook.cli.settings import Settings, common_options
from webhook.documents.documents import read_documents
from webhook.engine.policy.libraries import library_sources
from webhook.engine.policy.policy import Policy
from webhook.engine.policy.schema import ParamInfo, did_you_mean
from webhook.engine.views.definitions import built_in_source
from webhook.errors import UserError
from webhook.install.yaml_text import as_yaml
from webhook.manifests.policy_files import files_in
from webhook.names import HELP, SUBJECT
from webhook.objects.paths import get
from webhook.objects.user_text import clipped, printable
from webhook.shipped import shipped_folder

# The list groups policies by their subject annotation: "core", the rest by name, and then "other".
_FIRST_SUBJECT = "core"
_NO_SUBJECT = "other"


@click.command("policies")
@click.argument("name", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "yaml"]),
    default="text",
    show_default=True,
    help="yaml prints the source, to copy.",
)
@click.option("--views", is_flag=True, help="Print the views of objects that every policy has.")
@click.option(
    "--library",
    type=click.Choice(list(library_sources())),
    help="Print a library that policies can import.",
)
@common_options(cluster=False)
def command(
    settings: Settings, name: str | None, output: str, views: bool, library: str | None
) -> None:
    """List the policies, or explain one and its parameters."""
    if views or library:
        click.echo(library_sources()[library] if library else built_in_source(), nl=False)
        return
    policies = {policy.name: policy for policy in settings.policies()}
    if name is not None and name not in policies:
        hint = did_you_mean(name, set(policies)) or f"; there are {', '.join(policies)}"
        raise UserError(f"there is no policy {name!r}{hint}")
    if output == "yaml":
        paths = (*settings.paths, shipped_folder("policies"))
        files = [file for path in paths for file in files_in(path)]
        selected = policies.values() if name is None else [policies[name]]
        sources = [_source_yaml(policy, files) for policy in selected]
        click.echo("---\n".join(sources).encode(), nl=False)
    elif name is None:
        _print_list(policies.values())
    else:
        _print_explanation(policies[name])


def _source_yaml(policy: Policy, files: list[Path]) -> str:
    """Return the policy as YAML. The text of its file is used, to keep the comments, if the file
    holds exactly this policy and has no control characters."""
    for file in (each for each in files if each.stem == policy.name):
        if [document.value for document in read_documents(file)] == [policy.document]:
            lines = file.read_bytes().decode(errors="surrogateescape").splitlines()
            if all(map(str.isprintable, lines)):
                return "\n".join(lines) + "\n"
    return as_yaml([policy.document])


def _annotation(policy: Policy, key: str) -> str:
    return str(get(policy.document, ("metadata", "annotations", key)) or "")


def _print_list(policies: Collection[Policy]) -> None:
    subjects: dict[str, list[Policy]] = defaultdict(list)
    for policy in policies:
        subjects[_annotation(policy, SUBJECT) or _NO_SUBJECT].append(policy)
    name_width = max(len(policy.name) for policy in policies)
    width = max(shutil.get_terminal_size(fallback=(120, 24)).columns, name_width + 40)
    for subject in sorted(subjects, key=lambda s: (s != _FIRST_SUBJECT, s == _NO_SUBJECT, s)):
        click.echo(printable(subject))
        for policy in subjects[subject]:
            sentence = " ".join(policy.spec.description.split()).partition(". ")[0].rstrip(".")
            line = f"  {policy.name:{name_width}}  {policy.spec.mode:8}  {sentence}"
            click.echo(clipped(printable(line), width).rstrip())
        click.echo()
    click.echo("`trimtab policies NAME` explains a policy, and with `-o yaml` prints its source.")


def _print_explanation(policy: Policy) -> None:
    click.echo(f"{policy.name}  ({policy.spec.mode})")
    _print_paragraph(policy.spec.description, 2)
    _print_paragraph(f"Kinds: {', '.join(policy.kinds)}", 2)
    if help_text := _annotation(policy, HELP):
        click.echo("\nWhat to do")
        for line in help_text.splitlines():
            click.echo(f"  {printable(line)}".rstrip())
    if policy.params:
        click.echo(f"\nParameters (--set {policy.name}.PARAM=VALUE)")
    for name, value in policy.params.items():
        _print_paragraph(f"{name} = {json.dumps(value, ensure_ascii=False)}", 2)
        _print_paragraph(policy.spec.param_info.get(name, ParamInfo()).description, 6)
    click.echo("\nRules")
    for rule in policy.listed_rules:
        click.echo(f"  {rule.name}  ({rule.action})")
        _print_paragraph(rule.spec.description, 6)
    if policy.exceptions:
        click.echo("\nExceptions")
    for exception in policy.exceptions:
        end = exception.spec.expires or "further notice"
        _print_paragraph(f"{exception.reason} (until {end})", 2)
    if policy.spec.allow_skip:
        click.echo(f"\nAn object opts out with the annotation `trimtab.dev/skip: {policy.name}`.")


def _print_paragraph(text: str, indent: int) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    words = printable(" ".join(text.split()))
    for line in textwrap.wrap(words, max(width - indent, 20), break_on_hyphens=False):
        click.echo(" " * indent + line)
