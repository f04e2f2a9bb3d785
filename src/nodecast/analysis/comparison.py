"""Which model of a backtest is best, and whether its lead is beyond chance.

The cells of a backtest are far from independent: nodes err together, and so do forecasts that share days. So errors are
pooled over whole blocks of cutoffs, or over held-out runs, and only the blocks count (Ibragimov and Müller, 2010).
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import stdtr

from nodecast.scoring.metrics import cell_errors

CHANCE = 0.05
FEWEST_BLOCKS, MOST_BLOCKS = 3, 6  # of cutoffs; more and shorter ones would share a season or a regime
BLOCK_HORIZONS = 1.5  # a block spans at least so many, so that neighbours share little


def compare(forecasts: pd.DataFrame, metric: str, blocks: pd.Series) -> pd.DataFrame:
    """A row for each model, the best first. `blocks` numbers the rows of `forecasts`."""
    truth, point = forecasts["truth"], forecasts["forecast"]
    if forecasts["variable"].nunique() > 1:  # their units differ
        unit = forecasts.groupby("variable")["spread"].transform("mean")
        truth, point = truth / unit, point / unit
    errors = pd.Series(cell_errors(metric, truth.to_numpy(), point.to_numpy()), forecasts.index)
    power = 0.5 if metric == "rmse" else 1
    overall = errors.groupby(forecasts["model"], sort=False).mean().sort_values(kind="stable") ** power
    by_block = errors.groupby([blocks, forecasts["model"]]).mean().unstack()[overall.index].dropna().to_numpy() ** power
    chances = holm(np.array([p_value(by_block[:, 0], other) for other in by_block.T[1:]]))
    table = pd.DataFrame({"error": overall, "ratio": overall / overall.iloc[0], "p_value": [np.nan, *chances]})
    table["ratio"] = table["ratio"].mask(overall == overall.iloc[0], 1.0)
    return table.assign(beyond_chance=table["p_value"] < CHANCE).reset_index()


def blocks_of_cutoffs(cutoffs: Float[np.ndarray, " fold"], horizon: int) -> np.ndarray:
    """The block of each cutoff. They are in steps, and in order."""
    if np.all(np.diff(cutoffs) >= horizon):
        count = len(cutoffs)
    else:
        count = int(np.ptp(cutoffs) * len(cutoffs) / (len(cutoffs) - 1) / (BLOCK_HORIZONS * horizon))
    return np.arange(len(cutoffs)) * int(np.clip(count, 1, min(MOST_BLOCKS, len(cutoffs)))) // len(cutoffs)


def p_value(best: Float[np.ndarray, " block"], other: Float[np.ndarray, " block"]) -> float:
    """Student's test of the blocks' relative gaps. It is two-sided, as either model could have come out best."""
    if len(best) < FEWEST_BLOCKS:
        return np.nan
    gaps = (other - best) / (other + best + 1e-300)
    t = gaps.mean() / (gaps.std(ddof=1) + 1e-12) * np.sqrt(len(gaps))
    return float(min(2 * stdtr(len(gaps) - 1, -t), 1))


def holm(chances: Float[np.ndarray, " model"]) -> Float[np.ndarray, " model"]:
    """Holm's correction. It counts every pair of the models that are left, as any of them could have come out best."""
    order = np.argsort(chances)
    rivals = np.arange(len(chances), 0, -1)
    raised = np.maximum.accumulate(chances[order] * rivals * (rivals + 1) / 2)
    return np.minimum(raised, 1)[np.argsort(order)]


def lead_in_words(comparison: pd.DataFrame, metric: str) -> str:
    best, others = comparison.iloc[0], comparison.iloc[1:]
    if others.empty:
        return f"Only {best['model']} could be scored."
    second = others.iloc[0]
    if second["ratio"] == 1:
        text = f"{best['model']} and {second['model']} share the lowest {metric.upper()}."
    else:
        text = (
            f"{best['model']} has the lowest {metric.upper()}, {1 - 1 / second['ratio']:.1%} below that of "
            f"{second['model']}."
        )
    if others["p_value"].isna().all():
        return f"{text} There are too few separate forecasts to tell that from chance."
    if others["beyond_chance"].all():
        return f"{text} Its lead is beyond chance (p = {others['p_value'].max():.1g})."
    behind, level = (" and ".join(others["model"][others["beyond_chance"] == clear]) for clear in (True, False))
    return f"{text} Its lead over {level} may be chance" + (f"; that over {behind} is beyond it." if behind else ".")
