"""Throughput, latency and memory on a small cluster."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from dev.bench import load, peers, workload
from dev.bench.clusters import installed, trimtab
from dev.bench.table import Row
from dev.controlplane import ControlPlane
from dev.trimtab import Server, register

_CREATES = 600
_REVIEWS_FOR_MEMORY = 200_000


def beside_opa(plane: ControlPlane, server: Server, reviews: dict[str, Path]) -> Iterator[Row]:
    with peers.opa(plane) as opa, peers.floor(plane.folder) as floor:
        bodies = {route: file.read_text().splitlines() for route, file in reviews.items()}
        measured = [body for some in bodies.values() for body in some]
        compared = peers.check_agreement(plane, server.url, opa, measured)
        yield Row("Answers compared with OPA's", f"{compared}, all the same")
        for route, file in reviews.items():
            urls = {"ours": server.url, "opa": opa, "floor": floor}
            loads = load.alternate({name: f"{url}/{route}" for name, url in urls.items()}, file)
            ours, theirs, bare = loads.values()
            size = statistics.mean(map(len, bodies[route])) / 1000
            yield Row(
                f"`/{route}`, reviews a second ({size:.1f} KB each)",
                f"{ours.rate:,.0f}; OPA {theirs.rate:,.0f}; {ours.rate / theirs.rate:.2f}x",
                "2x OPA",
                ours.rate >= 2 * theirs.rate,
            )
            yield Row(
                f"`/{route}`, p99",
                f"{ours.p99:.1f} ms; OPA {theirs.p99:.1f} ms",
                "no worse",
                ours.p99 <= theirs.p99,
            )
            floor_rate = f"{bare.rate:,.0f}; {bare.rate / theirs.rate:.1f}x OPA"
            yield Row(f"`/{route}`, aiohttp with no policy", floor_rate)
        yield _added_to_create(plane, server, opa)


def _added_to_create(plane: ControlPlane, server: Server, opa: str) -> Row:
    """One namespace has no webhook and one has each, so that the creates can take turns."""
    seconds: dict[str, list[float]] = {"plain": [], "ours": [], "opa": []}
    workload.create(plane, map(workload.namespace, seconds))
    register(plane, server.url, server.ca, "ours")
    register(plane, opa, server.ca, "opa")
    connection = plane.connect()
    for index in range(_CREATES):
        for namespace, taken in seconds.items():
            obj = workload.deployment(f"shop-{index}", namespace, variant=index)
            started = time.perf_counter()
            status, stored = plane.request("POST", workload.path_of(obj), obj, connection)
            taken.append(time.perf_counter() - started)
            if status != 201 or ("annotations" in stored["metadata"]) == (namespace == "plain"):
                raise RuntimeError(f"a create in {namespace} went wrong: {stored}")
            plane.request("DELETE", f"{workload.path_of(obj)}/shop-{index}", None, connection)
    plain, ours, theirs = (statistics.median(taken) * 1000 for taken in seconds.values())
    return Row(
        f"Median time added to a create of {plain:.1f} ms",
        f"{ours - plain:.2f} ms; OPA {theirs - plain:.2f} ms",
        "no more than OPA",
        ours <= theirs,
    )


def more_policies(plane: ControlPlane, server: Server, reviews: dict[str, Path]) -> Iterator[Row]:
    rule = {"name": "size", "when": "object.spec.size > params.most", "deny": "${object.spec.size}"}
    documents = [
        {
            "apiVersion": "trimtab.dev/v1alpha1",
            "kind": "Policy",
            "metadata": {"name": f"extra-{n}"},
            "spec": {"match": {"kinds": [f"Widget{n}"]}, "params": {"most": n}, "rules": [rule]},
        }
        for n in range(200)
    ]
    (file := plane.folder / "extra.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    with trimtab(plane, f"--policies={file}") as laden:
        for route, sent in reviews.items():
            urls = {"usual": f"{server.url}/{route}", "laden": f"{laden.url}/{route}"}
            usual, more = load.alternate(urls, sent).values()
            change = more.rate / usual.rate - 1
            name = f"`/{route}` with 200 more policies on other kinds"
            yield Row(name, f"{change:+.1%} reviews a second", "within 10%", change >= -0.1)


def memory(plane: ControlPlane, reviews: dict[str, Path]) -> Iterator[Row]:
    with trimtab(plane) as server:
        yield _memory_row("`serve`", server, reviews)
    with installed() as server:
        yield _memory_row("`serve --managed`", server, reviews)


def _memory_row(command: str, server: Server, reviews: dict[str, Path]) -> Row:
    def send(seconds: int) -> int:
        runs = (load.run(f"{server.url}/{route}", file, seconds) for route, file in reviews.items())
        return sum(each.requests for each in runs)

    send(2)
    before, count = server.process.memory_mib(), 0
    while count < _REVIEWS_FOR_MEMORY:
        count += send(5)
    after = server.process.memory_mib()
    return Row(
        f"Memory of {command}, before and after {count:,} reviews",
        f"{before:.1f} MiB, {after:.1f} MiB",
        "100 MiB, flat",
        after <= 100 and after - before < 2,
    )
