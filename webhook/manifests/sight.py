"""This module decides which inputs are facts for the object being checked, the subject.

A repository is not one cluster. A subject sees its own place and environment, the folders next to
its own, and the other paths that the user named, but never a variant of its own place. Two
neighbours that each have a workload are separate apps, and meet only where one names an
object of the other.
"""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from webhook.engine.facts.queries import Query
from webhook.engine.facts.static import StaticFacts
from webhook.manifests.inputs import Inputs
from webhook.manifests.manifest import Manifest
from webhook.manifests.places import InputPlace, InputPool, PoolPart, sort_into_places
from webhook.objects.kinds import NAMESPACE

_LIMITS = ("limitrange.", "resourcequota.")


class Sight(NamedTuple):
    """Each list has what one sort of lookup searches. The first copy of an object counts."""

    place: InputPlace
    # Selectors, similar names and namesakes search this, which has no neighbouring app.
    searches: list[PoolPart]
    # A lookup of an exact name also reaches the neighbouring apps.
    exact_names: list[PoolPart]
    # This adds the folders at any distance, for the few lookups that are meant to reach them.
    anywhere: list[PoolPart]


class Sights:
    def __init__(self, inputs: Inputs, version: str | None) -> None:
        self._places_of = sort_into_places(inputs)
        self.places = list(dict.fromkeys(p for own in self._places_of.values() for p in own))
        self.everything = InputPool.of(self.places)
        self.cluster_scoped = {each.kind for each in inputs.manifests if not each.namespaces}
        # What the API serves does not depend on a folder, so definitions count at any distance.
        counted = (place for place in self.places if not (place.is_dump and place.is_hidden))
        objects = (each.object for place in counted for each in place.manifests)
        self.api = StaticFacts(objects, version=version)
        unread = {each.file for each in inputs.passed_over} & inputs.template_names.keys()
        self.in_unrendered_charts = {
            name for chart in unread for name in inputs.template_names[chart]
        }
        self._groups: dict[Hashable, list[InputPlace]] = {}
        for place in self.places:
            for group in _groups_of(place):
                self._groups.setdefault(group, []).append(place)
        self._is_one_path = len({place.given for place in self.places}) == 1
        self._pool = cache(self._new_pool)
        self._own_pools = cache(self._new_own_pools)
        self._sight = cache(self._new_sight)
        self.limits_above = cache(self._limits_above)

    def of(self, subject: Manifest) -> Sight:
        place = self._places_of[subject][0]
        has_own_pool = subject.real_path in self._own_pools(place)
        return self._sight(place, subject.real_path if has_own_pool else None)

    def are_variants(self, one: Manifest, other: Manifest) -> bool:
        first, second = self._places_of[one][0], self._places_of[other][0]
        return first is not second and not first.repeated.isdisjoint(second.repeated)

    def further(self, subject: Manifest, query: Query) -> list[PoolPart]:
        """Return all that may be applied together with the subject, whether or not it is in sight.
        A variant has its own copy of the subject's namespace, but may share any other."""
        place = self._places_of[subject][0]
        # A dump that nobody named may be an exported manifest, so it can show that a name exists.
        counts_dumps = query.name and query.kind != NAMESPACE
        pool = self.everything if counts_dumps else self._pool(("no dumps",))
        is_unbuilt = bool(subject.builds) and not subject.build
        is_own = query.namespace == subject.namespace and query.kind not in self.cluster_scoped
        if is_unbuilt or not (query.namespace and is_own):
            return [PoolPart(pool)]
        others = PoolPart(pool, place.repeated_in_environment, by_environment=True)
        return [PoolPart(self._pool(("environment", place.environment))), others]

    def limits_in(self, namespace: str) -> list[Manifest]:
        """Return the LimitRanges and quotas of a namespace, in any folder."""
        return self._limits_by_namespace.get(namespace, [])

    @cached_property
    def _limits_by_namespace(self) -> dict[str, list[Manifest]]:
        by_namespace: dict[str, list[Manifest]] = {}
        for limit in _limits_of(self._pool(("no dumps",))):
            by_namespace.setdefault(limit.namespace, []).append(limit)
        return by_namespace

    def _limits_above(self, folder: str) -> list[Manifest]:
        """Return the LimitRanges and quotas next to the folder or to any folder above it. Those
        that are alike have the same effect, so only the nearest of them is returned. One in
        `default` is kept apart, as only this search finds it for an object of that namespace."""
        limits: dict[tuple[str, bool], Manifest] = {}
        for above in (folder, *map(str, Path(folder).parents)) if self._limits_by_namespace else ():
            for limit in _limits_of(self._pool(("around", above))):
                key = repr(limit.object.get("spec")), limit.namespace == "default"
                limits.setdefault(key, limit)
        return list(limits.values())

    def _new_sight(self, place: InputPlace, file: str | None) -> Sight:
        own_pools = self._own_pools(place)
        own = [PoolPart(own_pools[each]) for each in dict.fromkeys([file, None])]
        if place.environment:
            own.append(PoolPart(self._pool(("environment", place.environment)), place.repeated))

        def part(group: Hashable, keeps: Callable[[InputPlace], bool] | None = None) -> PoolPart:
            pool = self._pool(group, keeps, place.environment is not None)
            return PoolPart(pool, place.repeated_in_environment, by_environment=True)

        around = [("around", folder) for folder in (place.folder, os.path.dirname(place.folder))]
        neighbours = [part(group) for group in around]
        shared = [part(group, _is_no_app) for group in around] if place.has_workload else neighbours
        named = [] if self._is_one_path else [part(("all",))._replace(not_given=place.given)]
        dumps = [PoolPart(self._pool(("dumps",)))]
        lists = (shared + named, neighbours + named, [*neighbours, *named, part(("all",))])
        return Sight(place, *([p for p in own + each + dumps if p.pool.by_kind] for each in lists))

    def _new_own_pools(self, place: InputPlace) -> dict[str | None, InputPool]:
        """Return the place's pool under None. If its files repeat an object, each file prefers
        its own copy, and so gets a pool under its path."""
        is_only_place = len(self.places) == 1
        pools: dict[str | None, InputPool] = {
            None: self.everything if is_only_place else InputPool.of([place])
        }
        by_file: dict[str, list[Manifest]] = {}
        for manifest in place.manifests:
            by_file.setdefault(manifest.real_path, []).append(manifest)
        if len(by_file) > 1:
            names = {(each.kind, each.namespace, each.name) for each in place.manifests}
            if len(names) < len(place.manifests):
                pools |= {file: InputPool((place, m) for m in own) for file, own in by_file.items()}
        return pools

    def _new_pool(
        self,
        group: Hashable,
        keeps: Callable[[InputPlace], bool] | None = None,
        without_environments: bool = False,
    ) -> InputPool:
        places: Iterable[InputPlace] = filter(keeps, self._groups.get(group, ()))
        return InputPool.of(
            each for each in places if not (without_environments and each.environment)
        )


def _groups_of(place: InputPlace) -> Iterator[Hashable]:
    if not place.is_dump:
        yield ("no dumps",)
    if place.is_hidden:
        return
    if place.is_dump:
        yield ("dumps",)
        return
    yield ("all",)
    # The places around a folder are those in it, and those in the folders that it holds.
    yield "around", place.folder
    yield "around", os.path.dirname(place.folder)
    if place.environment:
        yield "environment", place.environment


def _is_no_app(place: InputPlace) -> bool:
    return not place.has_workload


def _limits_of(pool: InputPool) -> Iterator[Manifest]:
    return (limit for kind in _LIMITS for _, limit in pool.by_kind.get(kind, ()))
