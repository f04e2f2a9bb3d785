"""US COVID-19 data by state, with the features of the paper's Appendix A-A."""

from __future__ import annotations

import ast
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.errors import NodecastError, listed
from nodecast.files import PathLike
from nodecast.panel import Panel, read

COLUMNS = ("Confirmed", "Deaths", "Recovered", "Mortality_Rate", "Testing_Rate")
VARIABLES = ("confirmed", "deaths", "recovered", "mortality_rate", "testing_rate", "population", "total_deaths")
TOTALS = 3  # the first columns, which are running totals
LAST_STATE_FIPS, DC_FIPS = 56, 11  # territories and ships have higher codes
RATE_PEOPLE = 100_000  # JHU's incidence is for so many
CG_ODE_START = "2020-04-12"
Reports = tuple[Float[np.ndarray, "day state column"], pd.DatetimeIndex, list[str], Float[np.ndarray, " state"]]


def read_covid(folder: PathLike, mobility: PathLike | None = None) -> Panel:
    """Read a folder of JHU's daily US reports, or of CG-ODE's arrays.

    `confirmed`, `deaths` and `recovered` are daily increases, and `deaths` is the target. A missing figure counts as
    zero, as in CG-ODE. `mobility` is any table that `read` takes, with a value for each state and day.
    """
    path = Path(folder)
    try:
        reports, days, states, population = _cg_ode(path) if (path / "train.npy").is_file() else _jhu(path)
    except NodecastError:
        raise
    except (OSError, ValueError, KeyError, SyntaxError) as error:
        raise NodecastError(
            f"{path} is not a whole COVID-19 folder ({error}). Copy it again from its source."
        ) from None
    reports = np.nan_to_num(reports).clip(0)
    parts = [
        np.diff(reports[..., :TOTALS], axis=0),
        reports[1:, :, TOTALS:],
        np.tile(population[:, None], (len(days) - 1, 1, 1)),
        reports[1:, :, [COLUMNS.index("Deaths")]],
    ]
    names = list(VARIABLES)
    if mobility is not None:
        moves = read(mobility)
        table = pd.DataFrame(moves.values[0, ..., 0], moves.axis.labels(moves.times[0]), list(moves.nodes)).reindex(
            days[1:], columns=states
        )
        if table.isna().all().any():
            raise NodecastError(
                f"{mobility} has no values on these days for {listed(table.columns[table.isna().all()])}. Use the "
                "states' full names, and dates as time."
            )
        parts, names = [*parts, table.to_numpy()[..., None]], [*names, "mobility"]
    return Panel.from_array(
        np.concatenate(parts, -1)[None], days[1:], states, variables=names, targets="deaths", static="population"
    )


def _jhu(folder: Path) -> Reports:
    files = {pd.to_datetime(file.stem, format="%m-%d-%Y"): file for file in folder.glob("??-??-????.csv")}
    if len(files) < 2:
        raise NodecastError(
            f"{folder} holds neither daily reports such as 04-12-2020.csv nor train.npy. Name the folder that does."
        )
    days = pd.date_range(min(files), max(files))
    if missing := [f"{day:%m-%d-%Y}.csv" for day in days if day not in files]:
        raise NodecastError(f"{folder} lacks {listed(missing)}. Add every day's report.")
    table = pd.concat(
        {
            day: pd.read_csv(files[day], index_col="Province_State").rename(
                columns={"Case_Fatality_Ratio": "Mortality_Rate"}
            )
            for day in days
        }
    )
    last = table.loc[days[-1]]
    states = sorted(last.index[(last["FIPS"] <= LAST_STATE_FIPS) & (last["FIPS"] != DC_FIPS)])
    reports = np.stack([table[column].unstack().loc[days, states].to_numpy(float) for column in COLUMNS], -1)
    return reports, days, states, (RATE_PEOPLE * last["Confirmed"] / last["Incident_Rate"])[states].round().to_numpy()


def _cg_ode(folder: Path) -> Reports:
    states, features = (ast.literal_eval((folder / f"{name}_dict.txt").read_text()) for name in ("state", "feature"))
    values = np.concatenate([np.load(folder / f"{part}.npy") for part in ("train", "test")], 1).swapaxes(0, 1)
    days = pd.date_range(CG_ODE_START, periods=len(values))
    return (
        values[..., [features[column] for column in COLUMNS]],
        days,
        sorted(states, key=states.get),
        np.load(folder / "state_info.npy").ravel(),
    )
