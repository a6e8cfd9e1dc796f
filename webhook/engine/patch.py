"""Edits an object without touching the original, and keeps the JSON Patch that does the same."""

from typing import Any

import msgspec

from webhook.engine.paths import Json, Path, ShapeError, get, pointer, show


class Change(msgspec.Struct, frozen=True):
    """One field's edit. None means absent. `operation` is the JSON Patch operation that makes it,
    whose own path is higher up where parents have to be created."""

    path: Path
    before: Any
    after: Any
    operation: Json


def put(obj: Json, path: Path, value: Any) -> tuple[Json, Change | None]:
    """Sets a field, or with None removes it. Copies only the containers on the way there."""
    parents: list[Any] = []
    before: Any = obj
    for step in path:
        parents.append(before)
        if type(before) is dict and type(step) is str:
            before = before.get(step)
        elif type(before) is list and type(step) is int and step < len(before):
            before = before[step]
        elif value is None:
            return obj, None
        else:
            raise ShapeError(f"{show(path[: len(parents) - 1])} cannot hold {show((step,))}")
        if before is None:
            break
    # In Python True == 1, which JSON does not share.
    if before == value and isinstance(before, bool) == isinstance(value, bool):
        return obj, None

    depth = len(parents)
    new = value
    for step in reversed(path[depth:]):
        if type(step) is not str:
            raise ShapeError(f"{show(path)} is in a list that does not exist")
        new = {step: new}
    operation: Json
    if value is None:
        operation = {"op": "remove", "path": pointer(path)}
    else:
        verb = "add" if before is None and type(parents[-1]) is dict else "replace"
        operation = {"op": verb, "path": pointer(path[:depth]), "value": new}

    for index in range(depth - 1, -1, -1):
        copy = parents[index].copy()
        if new is None:
            del copy[path[index]]
        else:
            copy[path[index]] = new
        new = copy
    return new, Change(path, before, value, operation)


def without_managed_fields(obj: Json) -> Json:
    """They are half of a typical object, and no rule has a use for them."""
    if get(obj, ("metadata", "managedFields")) is None:
        return obj
    metadata = obj["metadata"].copy()
    del metadata["managedFields"]
    return {**obj, "metadata": metadata}
