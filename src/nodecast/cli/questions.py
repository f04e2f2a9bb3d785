"""The flags that put a question to a forecast, and those that group its nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import nodecast as nc
from nodecast.cli.options import Text, Texts
from nodecast.errors import NodecastError, require_known

if TYPE_CHECKING:
    import pandas as pd

THRESHOLD = "[NODE=]VALUE"
Above = Annotated[Texts, Option(metavar=THRESHOLD, help="Ask for the chance of a higher value. Repeatable.")]
Below = Annotated[Texts, Option(metavar=THRESHOLD, help="Ask for the chance of a lower value. Repeatable.")]
Peak = Annotated[bool, Option("--peak", help="Ask for the size and the time of the peak.")]
PeakTimes = Annotated[bool, Option("--peak-times", help="Ask for each time's chance of being the peak.")]
Total = Annotated[bool, Option("--total", help="Ask for the sum over a span of time.")]
Change = Annotated[Text, Option(metavar="EDGES", help="Ask for the chance of each band of change, as in -10%,10%.")]
Start = Annotated[Text, Option(help="Where the span of a peak or a total starts; it may be in the past.")]
End = Annotated[Text, Option(help="Where that span ends.")]
Group = Annotated[Texts, Option(metavar="NAME=NODE,NODE", help="Also forecast the sum of these nodes. Repeatable.")]
GroupFile = Annotated[Path | None, Option("--groups", help="A table of nodes and their groups, to forecast too.")]


@dataclass(frozen=True)
class Question:
    """Each field is named as its flag."""

    above: Texts
    below: Texts
    peak: bool
    peak_times: bool
    total: bool
    change: Text
    start: Text
    end: Text

    @property
    def flags(self) -> list[str]:
        asked = {
            "--above" if self.above else "--below": self.above or self.below,
            "--peak": self.peak,
            "--peak-times": self.peak_times,
            "--total": self.total,
            "--change": self.change is not None,
        }
        return [flag for flag, given in asked.items() if given]

    def check(self, style: str, nodes: Sequence[str]) -> None:
        """What can be refused before the fit."""
        if len(self.flags) > 1:
            raise NodecastError(f"{' and '.join(self.flags)} each give a table of their own. Ask one at a time.")
        if self.flags and style != "table":
            raise NodecastError(f"The answer to {self.flags[0]} has no {style} format. Leave out --format.")
        if (self.start or self.end) and not (self.peak or self.peak_times or self.total):
            raise NodecastError("--start and --end belong to --peak, --peak-times or --total. Add one of those.")
        _thresholds("--above", self.above, nodes)
        _thresholds("--below", self.below, nodes)
        if self.change is not None:
            _edges(self.change)

    def answer(self, forecast: "nc.Forecast", levels: Sequence[float]) -> "pd.DataFrame":
        if self.peak:
            return forecast.peak(self.start, self.end, levels)
        if self.peak_times:
            return forecast.peak_times(self.start, self.end)
        if self.total:
            return forecast.total(self.start, self.end, levels)
        if self.change is not None:
            return forecast.change(_edges(self.change), percent="%" in self.change)
        nodes = forecast.nodes
        return forecast.chance(_thresholds("--above", self.above, nodes), _thresholds("--below", self.below, nodes))


def parse_groups(texts: Texts, file: Path | None, nodes: Sequence[str]) -> dict[str, list[str]]:
    from nodecast.readers.header import split
    from nodecast.readers.lists import read_groups

    groups = read_groups(file, nodes) if file else {}
    for text in texts or []:
        name, _, members = text.partition("=")
        if not (name and members):
            raise NodecastError(f"--group takes NAME=NODE,NODE, not {text!r}.")
        named = [members] if members in nodes else split([members], ",")[0]
        for member in named:
            require_known("node", member, [*nodes, *groups])
        groups.setdefault(name, []).extend(named)
    return groups


def numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise NodecastError(f"{flag} takes numbers with commas between them, not {text!r}.") from None


def _thresholds(flag: str, texts: Texts, nodes: Sequence[str]) -> dict[Any, float] | None:
    """A value without a node holds for those that have none of their own."""
    found: dict[Any, float] = {}
    for text in sorted(texts or [], key=lambda text: "=" in text):
        name, _, number = text.rpartition("=")
        node, _, variable = name.rpartition(":")
        try:
            found[(node, variable) if node in nodes and name not in nodes else name or None] = float(number)
        except ValueError:
            raise NodecastError(f"{flag} {text}: {number!r} is not a number. Write {THRESHOLD}.") from None
    return found or None


def _edges(text: str) -> list[float]:
    edges = numbers("--change", text.replace("%", ""))
    if text.count("%") not in (0, len(edges) - edges.count(0), len(edges)) or edges != sorted(set(edges)):
        raise NodecastError(f"--change takes rising edges, all in percent or none, as in -10%,10%, not {text!r}.")
    return edges
