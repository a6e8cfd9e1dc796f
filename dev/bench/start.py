"""What the built-in policies add to a command's start. Alone: python -m dev.bench.start"""

import os
import resource
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dev.bench.table import Row
from dev.node.suite import released_source
from dev.trimtab import TRIMTAB, isolated_environment

_ROOT = Path(__file__).parents[2]
_FILES = ("1-deployment.yaml", "2-hpa-across-namespaces.yaml")
_RUNS = 9


def small_file(folder: Path) -> Iterator[Row]:
    trees = released_source(folder), _copy(folder / "once", 1), _copy(folder / "thrice", 3)
    for name in _FILES:
        # They take turns. The first round writes the bytecode, and does not count.
        rounds = [[_processor_seconds(tree, name) for tree in trees] for _ in range(_RUNS + 1)]
        release, once, thrice = map(statistics.median, zip(*rounds[1:], strict=True))
        yield Row(
            f"`check examples/{name}`, processor time",
            f"{once:.2f} s; with each built-in three times {thrice:.2f} s; 0.1.0 {release:.2f} s",
            "no slower than 0.1.0",
            thrice <= release,
        )


def _copy(tree: Path, times: int) -> Path:
    shutil.copytree(_ROOT / "webhook", tree / "webhook")
    libraries = _ROOT / "policies" / "libraries"
    shutil.copytree(libraries, tree / "policies" / "libraries")
    for file in set((_ROOT / "policies").rglob("*.yaml")) - set(libraries.iterdir()):
        for number in range(times):
            name = f"{file.stem}-{number}"
            text = file.read_text().replace(f"name: {file.stem}\n", f"name: {name}\n", 1)
            (tree / "policies" / f"{name}.yaml").write_text(text)
    return tree


def _processor_seconds(tree: Path, name: str) -> float:
    environment = isolated_environment() | {"PYTHONPATH": os.fspath(tree)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    argv = [*TRIMTAB, "check", "--fail-on=never", str(_ROOT / "examples" / name)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(argv, cwd=tree, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(*small_file(Path(temporary)), sep="\n")
