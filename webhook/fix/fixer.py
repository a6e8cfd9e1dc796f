"""This module works out one file's new text from the patches that its objects need.

An edit is "declined" if it is not made, because it is unsafe or does not fit the file's layout.
"""

from dataclasses import dataclass
from itertools import groupby

from webhook.documents.documents import Document, parse_documents
from webhook.documents.source import FileError, Source
from webhook.engine.findings import Finding, Result
from webhook.fix.editor import Edit, edited_text, same_json
from webhook.fix.source_edits import with_changes
from webhook.fix.splices import line_break_of
from webhook.manifests.inputs import objects_of
from webhook.manifests.manifest import Manifest, in_namespace
from webhook.manifests.versions import normalize_object
from webhook.objects.patch import put
from webhook.objects.paths import Path


@dataclass(eq=False)
class Repair:
    """A Repair is one finding that patches an object, with the edit that makes it in the file."""

    manifest: Manifest
    result: Result
    finding: Finding
    edit: Edit


@dataclass
class FileFix:
    """A FileFix has one file's new `text` and its repairs, declined ones included."""

    source: Source
    text: str
    manifests: list[Manifest]
    repairs: list[Repair]
    # Each pair is one object in the old and the new text. An unchanged file has no pairs.
    objects: list[tuple[Manifest, Manifest]]


def fix_file(source: Source, manifests: list[Manifest], repairs: list[Repair]) -> FileFix:
    """Make the repairs in the file's text, in memory. `manifests` must be all the file's objects.

    Raise FileError if the new text does not read back as the patched objects.
    """
    pieces = []
    position = 0
    line_break = line_break_of(source.text)
    for _, in_document in groupby(repairs, lambda each: id(each.manifest.document)):
        by_object = [list(group) for _, group in groupby(in_document, lambda each: each.manifest)]
        document = by_object[0][0].manifest.document
        pieces.append(source.text[position : document.start])
        pieces.append(_repaired_text(document, by_object, line_break))
        position = document.start + len(document.text)
    text = "".join([*pieces, source.text[position:]])
    objects = [] if text == source.text else _read_back(source, text, manifests, repairs)
    return FileFix(source, text, manifests, repairs, objects)


def _repaired_text(document: Document, by_object: list[list[Repair]], line_break: str) -> str:
    """Return the document's new text, starting over whenever the editor declines an edit."""
    while True:
        edits_by_object = [_feasible_edits(repairs) for repairs in by_object]
        text = edited_text(document, edits_by_object, line_break)
        if not any(edit.declined for edits in edits_by_object for edit in edits):
            return text


def _feasible_edits(repairs: list[Repair]) -> list[Edit]:
    """Decline one object's edits that build on a declined one, and return the remaining edits."""
    obj = repairs[0].manifest.object
    # `shifted` has the lists that keep an element because its removal was declined. The indexes in
    # later changes to those lists assume the removal, and so are wrong.
    shifted: list[Path] = []
    for repair in repairs:
        changes = repair.finding.changes
        if not repair.edit.declined:
            is_shifted = any(each.path[: len(at)] == at for each in changes for at in shifted)
            after = None if is_shifted else with_changes(obj, repair.finding)
            if after is not None:
                obj = after
                continue
            repair.edit.declined = "it builds on a change that was not made"
        shifted += [c.path[:-1] for c in changes if c.after is None and type(c.path[-1]) is int]
    return [repair.edit for repair in repairs if not repair.edit.declined]


def _read_back(
    source: Source, text: str, before: list[Manifest], repairs: list[Repair]
) -> list[tuple[Manifest, Manifest]]:
    """Parse the bytes that would be written, and pair each old object with its new form.

    Raise FileError unless every object differs by its repairs and nothing else.
    """
    expected = {each: each.object for each in before}
    for repair in repairs:
        if not repair.edit.declined:
            for change in repair.finding.changes:
                obj = expected[repair.manifest]
                expected[repair.manifest] = put(obj, change.path, change.after)[0]
    try:
        documents = parse_documents(source.encode(text), source.name)
    except (FileError, UnicodeError):
        documents = []
    after = [m for m in objects_of(documents) if isinstance(m, Manifest)]
    pairs = list(zip(before, after, strict=False))

    def is_as_expected(old: Manifest, new: Manifest) -> bool:
        wanted = normalize_object(expected[old])[0]
        return same_json(in_namespace(wanted, ""), in_namespace(new.object, ""))

    if len(before) != len(after) or not all(is_as_expected(old, new) for old, new in pairs):
        cause = "the edited text did not read back as the patched objects, so it is left as it was"
        raise FileError(source.name, None, cause)
    return pairs
