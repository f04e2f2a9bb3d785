"""The paper's figures, from finished cells."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from nodecast.report.plots import plot_state_grid
from nodecast.report.style import grid, save

STYLES = {"tagode": "C0.-", "tagode-ve": "C1.-", "node": "C2.-", "ridge": "k--", "last-value": "C7:"}


def lines(rows: pd.DataFrame, stem: Path) -> None:
    """A panel for each row, and a line for each model."""
    panels = rows.groupby("row", sort=False)
    figure, axes = grid(len(panels), 4 if len(panels) % 4 == 0 else 3, (3.2, 2.4))
    for axis, (title, panel) in zip(axes, panels, strict=True):
        for model, cells in panel.groupby("model", sort=False):
            if "curve" in cells:
                curve = np.mean(cells["curve"].tolist(), 0)
                axis.plot(np.arange(len(curve)) + 1, curve, STYLES[model].replace(".", ""), label=model)
            else:
                means = cells.groupby("column", sort=False)["value"].mean()
                axis.plot(list(means.index), means, STYLES[model], label=model)
        system, _, across = title.partition(": ")
        axis.set(yscale="log", xlabel=across or "steps ahead", ylabel="RMSE" if "lotka" in system else "MAPE")
        axis.yaxis.set_minor_formatter("")
        axis.set_title(system, fontsize=10, loc="left")
        # A ridge can be wrong or right by many powers of ten, which would flatten the other lines.
        low, high = axis.get_ylim()
        axis.set_ylim(max(10 ** np.floor(np.log10(low)), 1e-6), min(high, 30))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    save(figure, stem.with_suffix(".png"))


def grids(rows: pd.DataFrame, stem: Path) -> None:
    for dynamics, cells in rows.groupby("row", sort=False):
        states = {"truth": np.array(cells["truth"].iloc[0])} | {
            cell.model: np.array(cell.forecast) for cell in cells.itertuples()
        }
        save(
            plot_state_grid(states, [f"t = {share} T" for share in (0.125, 0.375, 0.925)]),
            stem.with_name(f"{stem.name}-{dynamics}.png"),
        )
