"""An experiment's cells as a table, beside the published numbers."""

from __future__ import annotations

from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

KEYS = ["row", "column", "model"]


def summarise(rows: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """The spread is across seeds where there are several, and otherwise across test runs."""
    groups = rows.reindex(columns=[*KEYS, "value", "spread", "failure"]).groupby(KEYS, sort=False)
    summary = groups.agg(
        value=("value", "mean"), spread=("spread", "mean"), seeds=("value", "count"), failed=("failure", "count")
    )
    summary["spread"] = summary["spread"].where(summary["seeds"] < 2, groups["value"].std())
    with (resources.files("nodecast.paper") / "published.csv").open(encoding="utf-8") as file:
        published = pd.read_csv(file)
    return summary.reset_index().merge(
        published[published["experiment"] == name].drop(columns="experiment"), "left", KEYS
    )


def markdown(summary: pd.DataFrame) -> str:
    def number(value: float) -> str:
        return f"{value:.0f}" if 1000 <= value < 1e6 else f"{value:.3g}" if value >= 1e-3 else f"{value:.1e}"

    def entry(cell: Any) -> str:
        ours = "failed" if cell.failed else "not run" if np.isnan(cell.value) else number(cell.value)
        ours += f" ± {number(float(f'{cell.spread:.2g}'))}" if cell.spread > 0 else ""
        return ours if np.isnan(cell.published) else f"{ours} ({cell.published:g})"

    lines = ["Ours ± spread (published)."]
    for row, part in summary.groupby("row", sort=False):
        columns = list(part["column"].unique())
        lines += ["", f"| {row} | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
        for model, cells in part.groupby("model", sort=False):
            entries = {cell.column: entry(cell) for cell in cells.itertuples()}
            lines.append(f"| {model} | {' | '.join(entries.get(column, '') for column in columns)} |")
    return "\n".join(lines)
