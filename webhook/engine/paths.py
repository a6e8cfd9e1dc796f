"""Field paths such as `spec.containers[*].image`: parsing, walking and projecting."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from types import EllipsisType
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
# One place in an object.
Path: TypeAlias = tuple[str | int, ...]
# Any number of places: `...` stands for `[*]`.
Step: TypeAlias = str | int | EllipsisType
Pattern: TypeAlias = tuple[Step, ...]
# The parts of a value to keep. None keeps all that is below.
Tree: TypeAlias = dict[Step, "Tree"] | None

_STEP = re.compile(r'(?:^|(?<!^)\.)([\w-]+)|\[(?:(\*)|(\d+)|("(?:[^"\\]|\\.)*"))\]', re.ASCII)


class ShapeError(ValueError):
    """A path runs through a value of the wrong type."""


@lru_cache(maxsize=1024)
def parse(text: str) -> Pattern:
    steps: list[Step] = []
    position = 0
    while position < len(text) or not steps:
        found = _STEP.match(text, position)
        if not found:
            raise ValueError(
                f"{text!r} is not a path (at character {position + 1}); "
                'write it like spec.containers[*].image or metadata.labels["a/b"]'
            )
        name, star, index, quoted = found.groups()
        steps.append(name or (... if star else int(index) if index else json.loads(quoted)))
        position = found.end()
    return tuple(steps)


def show(path: Pattern) -> str:
    """The inverse of `parse`."""
    text = ""
    for step in path:
        if step is ...:
            text += "[*]"
        elif isinstance(step, str) and re.fullmatch(r"[\w-]+", step, re.ASCII):
            text += f".{step}" if text else step
        else:
            text += f"[{json.dumps(step)}]"
    return text


@lru_cache(maxsize=1024)
def pointer(path: Path) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)


def get(value: Any, path: Iterable[Step]) -> Any:
    """The value at a path, or None. As in Kubernetes, null and absent are the same."""
    for step in path:
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and type(step) is int and 0 <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def walk(value: Any, pattern: Pattern, at: Path = ()) -> list[tuple[Path, Any]]:
    """Every value that the pattern reaches, with its path. `at` is the path of `value`."""
    found: list[tuple[Path, Any]] = [(at, value)]
    for step in pattern:
        parents, found = found, []
        for path, parent in parents:
            shape = type(parent)
            if step is ... and (shape is list or shape is dict):
                children = enumerate(parent) if shape is list else parent.items()
                found += [((*path, key), child) for key, child in children if child is not None]
                continue
            if shape is dict and type(step) is str:
                child = parent.get(step)
            elif shape is list and type(step) is int:
                child = get(parent, (step,))
            else:
                raise ShapeError(f"{show(path) or 'the object'} has no {show((step,))} to read")
            if child is not None:
                found.append(((*path, step), child))
        if not found:
            break
    return found


def tree_of(patterns: Iterable[Pattern], present: Iterable[Pattern] = ()) -> Tree:
    """Keeps all below `patterns`, and of `present` just enough to show that it is there."""
    root: dict[Step, Any] = {}
    for whole, group in ((False, present), (True, patterns)):
        for pattern in group:
            # A list keeps all its elements, so that indexes stay what they were.
            *parents, last = ("", *(... if type(step) is int else step for step in pattern))
            node: Any = root
            for step in parents:
                if (node := node.setdefault(step, {})) is None:
                    break
            else:
                node[last] = None if whole else node.get(last, {})
    tree: Tree = root.get("", {})
    return tree


def project(value: Any, tree: Tree) -> Any:
    """The parts of the value that the tree keeps, without nulls on the way to them."""
    if tree is None:
        return value
    if type(value) is dict:
        if ... in tree:
            return value
        kept = {}
        for key, below in tree.items():
            child = value.get(key)
            if child is not None:
                kept[key] = child if below is None else project(child, below)
        return kept
    if type(value) is list:
        below = tree.get(..., {})
        return [project(child, below) for child in value]
    return value
