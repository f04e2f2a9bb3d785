"""What a forecast or a what-if comes to, in a sentence and two short lists for each variable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from nodecast.report.wording import counted

MOST_LISTED = 5


@dataclass(frozen=True)
class Summary:
    variable: str
    headline: str
    up: list[dict[str, Any]]  # rows of the table of moves
    down: list[dict[str, Any]]
    totals: list[dict[str, Any]]


def summaries(moves: pd.DataFrame, what_if: bool) -> list[Summary]:
    """A total would lead every list, so it stands apart. That a changed node moves is no news, so it is left out."""
    headline, found = _what_if_headline if what_if else _forecast_headline, []
    for variable, rows in moves.dropna(subset="change").groupby("variable", sort=False):
        parts, totals = rows[~rows["total"] & ~rows["changed"]], rows[rows["total"]]
        largest = _listed(totals.sort_values("change", key=abs, ascending=False, kind="stable"))
        if len(parts):
            others = "other " if rows["changed"].any() else ""
            found.append(
                Summary(str(variable), headline(parts, others), _leaders(parts, 1), _leaders(parts, -1), largest)
            )
    return found


def _leaders(moves: pd.DataFrame, sign: int) -> list[dict[str, Any]]:
    """The likely moves first, and the largest among them."""
    rows = moves[moves["matters"] & (sign * moves["change"] > 0)]
    return _listed(rows.sort_values(["direction", "change"], ascending=sign < 0, kind="stable"))


def _listed(ranked: pd.DataFrame) -> list[dict[str, Any]]:
    """Each node stands once, by the run in which it ranks highest."""
    return ranked.drop_duplicates("node").head(MOST_LISTED).to_dict("records")


def _forecast_headline(moves: pd.DataFrame, others: str) -> str:
    when = f"By {moves['time'].iloc[0]}" if moves["time"].nunique() == 1 else "By the end of the forecast"
    up, down = _directions(moves)
    if len(moves) == 1:
        outcome = "is likely to rise" if up else "is likely to fall" if down else "has no clear direction"
        return f"{when}, {moves['node'].iloc[0]} {outcome}."
    if not up + down:
        return f"{when}, none of the {_all(moves, others)} is likely to rise or to fall."
    (most, way), (fewest, other) = sorted([(up, "rise"), (down, "fall")], reverse=True)
    verb = "is" if most == 1 else "are"
    return f"{when}, {most:,} of {_all(moves, others)} {verb} likely to {way}, and {_count(fewest)} to {other}."


def _what_if_headline(moves: pd.DataFrame, others: str) -> str:
    up, down = _directions(moves)
    if not up + down:
        return f"The change has no clear effect on the {_all(moves, others)}."
    (most, way), (fewest, other) = sorted([(up, "raise"), (down, "lower")], reverse=True)
    return f"The change is likely to {way} {most:,} of {_all(moves, others)}, and to {other} {_count(fewest)}."


def _directions(moves: pd.DataFrame) -> tuple[int, int]:
    return int((moves["direction"] > 0).sum()), int((moves["direction"] < 0).sum())


def _all(moves: pd.DataFrame, others: str) -> str:
    runs = moves["run"].nunique()
    return counted(len(moves), f"{others}node") if runs == 1 else f"{len(moves):,} {others}series in {runs:,} runs"


def _count(count: int) -> str:
    return f"{count:,}" if count else "none"
