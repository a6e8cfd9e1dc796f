"""This module loads the built-in policies, and a user's own, from their files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from webhook.documents.documents import Document, read_documents
from webhook.engine.policy.flaws import Flaw, flaws
from webhook.engine.policy.libraries import library_sources
from webhook.engine.policy.policy import Policy, describe_policy_error
from webhook.engine.policy.schema import SETTINGS, PolicyError, written_path
from webhook.errors import UserError
from webhook.manifests.file_search import SUFFIXES
from webhook.objects.paths import get
from webhook.shipped import shipped_folder

# Test cases may lie beside the policies that they test.
_CASE_KIND = "PolicyTest"


def built_in_policies() -> dict[str, Policy]:
    # The test suite checks these policies' expressions, so they are not checked again here.
    return load_policies([shipped_folder("policies")], trusted=True)


@cache
def built_in_logic() -> dict[str, bytes]:
    """Map each built-in policy's name to the part of its spec that no setting changes."""
    return {name: _logic(each.document["spec"]) for name, each in built_in_policies().items()}


def is_as_shipped(name: str, spec: Any) -> bool:
    """Return whether the spec is the built-in policy's, apart from settings and parameter values.

    The expressions of such a policy need no checking when it is loaded, which saves seconds.
    """
    return built_in_logic().get(name) == _logic(spec)


def _logic(spec: Any) -> bytes:
    """Encode a policy's spec without its settings and its parameters' values."""
    settings = dict.fromkeys(("mode", *SETTINGS)) | {"params": sorted(get(spec, ("params",)) or ())}
    return msgspec.json.encode(spec | settings if spec else spec, order="sorted")


def load_policies(
    paths: Iterable[Path], trusted: bool = False, note: Callable[[Flaw], object] | None = None
) -> dict[str, Policy]:
    """Return the policies in the files and folders by name, or raise UserError at the first error.

    `trusted` skips the checks of their expressions. `note` is called with each flaw.
    """
    policies: dict[str, Policy] = {}
    places: dict[str, str] = {}
    for path in paths:
        documents = [each for file in files_in(path) for each in _policy_documents(file)]
        if not documents:
            raise UserError(f"{path}: there is no Policy in it")
        for document, at in documents:
            try:
                policy = Policy(document.value, trusted)
            except PolicyError as error:
                line = document.line((*at, *written_path(error.path, document.value)))
                cause = describe_policy_error(error, document.value)
                raise UserError(f"{document.file}:{line}: {cause}") from None
            place = f"{document.file}:{document.line(at)}"
            if places.setdefault(policy.name, place) != place:
                raise UserError(f"{place}: policy {policy.name!r} is also in {places[policy.name]}")
            policies[policy.name] = policy
            if note:
                for flaw in flaws(policy):
                    line = document.line((*at, *written_path(flaw.path, document.value)))
                    note(flaw._replace(text=f"{document.file}:{line}: {flaw.text}"))
    return policies


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Skip hidden folders: in a ConfigMap's volume, the kubelet keeps a copy of each file in one.
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix in SUFFIXES and file.stem != "kustomization" and not file.is_dir()
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


def _policy_documents(file: Path) -> Iterator[tuple[Document, tuple[str | int, ...]]]:
    """Yield each policy with its path in its document, which may be a List from `kubectl get`."""
    for document in read_documents(file):
        kind = document.value.get("kind") if isinstance(document.value, dict) else None
        if kind in ("List", "PolicyList") and isinstance(document.value.get("items"), list):
            for index, item in enumerate(document.value["items"]):
                yield replace(document, value=item), ("items", index)
        elif kind == "Library":
            # The shipped libraries lie beside the built-in policies, and so in a copy of those too.
            if file.read_text("utf-8", "replace") not in library_sources().values():
                raise UserError(
                    f"{file}:{document.line(('kind',))}: you cannot add or change a library. Put "
                    "its definitions in each policy that needs them"
                )
        elif kind != _CASE_KIND:
            yield document, ()
