"""This module defines the queries that policies make about a cluster, and what answers them."""

from functools import lru_cache
from typing import Any, Literal, Protocol

import msgspec

from webhook.objects.kinds import NAMESPACE
from webhook.objects.selectors import Selector

NAME = "metadata.name"
LABELS = "metadata.labels"


class Query(msgspec.Struct, frozen=True, gc=False):
    """A query is one question about the cluster. `ask` decides what its other fields mean.

    | ask         | answer                                                                   |
    | objects     | the kind's objects in `namespace` (all if empty) whose `field` is `value` |
    | matching    | those whose labels at `field` match `selector`; named `value`, if given |
    | selecting   | those whose selector at `field` matches `labels`                         |
    | values      | the distinct values of `field` over the kind                             |
    | hasLabel    | whether any object of the kind has the label `field`, and not `value`    |
    | labelValues | the distinct values of that label                                        |
    | scalable    | whether the kind has a scale subresource                                 |
    | serves      | whether the API group `value` is served                                  |
    | apiVersions | one for each API group that has a kind named `value`, in lower case      |
    | mayBeMade   | whether something among the files may make the kind's object `value`     |
    | mayRead     | whether the user `value`, in JSON, may list the kind in `namespace`      |
    | version     | the API server's version, such as v1.34.3                                |

    A `field` with `[*]` in it has several values, of which one must fit.
    """

    ask: Literal[
        "objects",
        "matching",
        "selecting",
        "values",
        "hasLabel",
        "labelValues",
        "scalable",
        "serves",
        "apiVersions",
        "mayBeMade",
        "mayRead",
        "version",
    ]
    kind: str = ""  # The kind is written like "deployment.apps".
    namespace: str = ""
    field: str = ""
    value: str = ""
    selector: Selector = ()
    labels: tuple[tuple[str, str], ...] = ()
    # The answer has at most this many objects, which are the first by namespace and name.
    limit: int | None = None
    # With `is_sample`, any `limit` objects of the whole kind will do.
    is_sample: bool = False
    # `whole` asks for one named object with all its fields, of which a cache keeps only some.
    whole: bool = False
    # `selecting` leaves these label keys out of the stored selectors.
    ignored_keys: tuple[str, ...] = ()
    # `near` asks for near misses in place of matches. With a selector or labels, the near misses
    # include the objects that are named like `value`.
    near: bool = False
    # With `by_word`, `value` is one of the words or host names in the field, and not all of it.
    by_word: bool = False
    # Among files, `is_certain` finds nothing that rests on a namespace which the files leave out.
    is_certain: bool = False
    # With `optional`, a kind that Trimtab may not watch counts as absent, and costs no API call.
    optional: bool = False
    # With `only_warns`, no patch or denial depends on the answer, so it may be a little old.
    only_warns: bool = False

    @property
    def finds_objects(self) -> bool:
        return self.ask in ("objects", "matching", "selecting")

    @property
    def is_about_api(self) -> bool:
        return self.ask in ("version", "serves", "scalable", "apiVersions", "mayBeMade")

    @property
    def reads_objects(self) -> bool:
        return not (self.is_about_api or self.ask == "mayRead")

    @property
    def name(self) -> str | None:
        """Return the name that every object in the answer has, if the query asks for one."""
        if self.near or self.by_word:
            return None
        if self.ask == "objects" and self.field == NAME:
            return self.value
        return self.value if self.ask == "matching" and self.value else None


class PartialAnswer(list[Any]):
    """This is the answer to a search of all namespaces that had to leave out some objects."""

    def __init__(self, results: list[Any], left_out: set[str]) -> None:
        super().__init__(results)
        self.left_out = left_out  # These are the namespaces whose objects were left out.


class Unknown(Exception):
    """A query has no answer.

    `absent` says that nothing went wrong: there is no cluster to ask and the files do not hold
    the fact, or the cluster does not have the kind. `is_forbidden` says that Trimtab has no right
    to the answer, and `is_limit` that a limit was reached, such as that on memory.
    """

    def __init__(
        self, reason: str, absent: bool = False, is_limit: bool = False, is_forbidden: bool = False
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.absent = absent
        self.is_limit = is_limit
        self.is_forbidden = is_forbidden

    @property
    def is_failure(self) -> bool:
        """Return whether Trimtab should have had the answer, so that the failure policy applies."""
        return not (self.absent or self.is_forbidden)


def too_large(kind: str) -> Unknown:
    name = kind.partition(".")[0]
    return Unknown(f"the {name} objects here are too many or too large to hold", is_limit=True)


class Facts(Protocol):
    """Facts are a source of answers to queries, such as a cache or a set of files."""

    def answer(self, query: Query) -> Any:
        """Return the answer without waiting, or raise Unknown."""


@lru_cache(maxsize=1024)
def namespace_query(namespace: str) -> Query:
    return Query("objects", NAMESPACE, "", NAME, namespace)
