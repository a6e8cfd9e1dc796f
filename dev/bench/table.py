"""The benchmark's output, a Markdown table."""

from typing import NamedTuple

HEADER = "| Measure | Result | Target | Met |\n|---|---|---|---|"


class Row(NamedTuple):
    measure: str
    result: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        met = {None: "", True: "yes", False: "**no**"}[self.met]
        return f"| {self.measure} | {self.result} | {self.target} | {met} |"
