"""A random panel, written in a random way, reads back the same or is refused."""

from collections import Counter

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import nodecast as nc

NODES = ["ID", "T", "Run", "NA", "01", "US", "NO", "MO", "X", "7", "Győr", "a b", "Month", "state", "1e3", "May"]
RUNS = ["1", "2", "07", "NA", "P", "Q"]
# For each kind of time: the names of its column, and the ways to spell it.
TIMES = {
    "number": (["time", "t", "day", "step", "Time [h]"], [None]),
    "D": (
        ["date", "ds", "when", "Datum"],
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%d %b %Y", "parts"],
    ),
    "W-MON": (["week", "year_week", "date"], ["%Y-%m-%d", "%G-W%V", "%GW%V"]),
    "MS": (["month", "period", "date"], ["%Y-%m", "%YM%m", "%B %Y", "%Y%m", "%Y-%m-%d", "parts"]),
    "h": (["timestamp", "time", "at"], ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M", "parts"]),
}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_cells(rng):
    """The long table of a random panel, and the kind of its times."""
    kind, count = pick(rng, list(TIMES)), rng.integers(6, 30)
    start = pd.Timestamp("2019-01-01") + pd.Timedelta(days=int(rng.integers(1500)))
    times = (
        pd.Index(np.arange(count) * pick(rng, [1, 5, 0.5]))
        if kind == "number"
        else pd.date_range(start, periods=count, freq=kind)
    )
    runs = rng.choice(RUNS, pick(rng, [1, 1, 2, 3]), replace=False)
    nodes = rng.choice(NODES, rng.integers(2, 6), replace=False)
    cells = pd.MultiIndex.from_product([runs, times, nodes], names=["run", "time", "node"]).to_frame(index=False)
    draws = [rng.poisson(pick(rng, [3, 30, 3000]), len(cells)), rng.normal(20, 8, len(cells)).round(2)]
    values = np.where(rng.random(len(cells)) < pick(rng, [0, 0.1]), np.nan, pick(rng, draws))
    return cells.assign(value=values), kind


def write(rng, cells, kind):
    names, spellings = TIMES[kind]
    layout, spelling, time = pick(rng, ["wide", "long", "transposed"]), pick(rng, spellings), pick(rng, names)
    run, node = pick(rng, ["subject", "run_id", "replicate"]), pick(rng, ["node", "location", "site", "id", "thing"])
    table = cells.rename(columns={"run": run, "time": "moment", "node": node})
    if layout == "transposed":
        table = table.pivot(index=[run, node], columns="moment", values="value")
        spelling = "%Y-%m-%d %H:%M" if spelling in ("parts", "%Y%m", "%Y%m%d") else spelling
        table = table.set_axis(table.columns.strftime(spelling) if spelling else table.columns, axis=1).reset_index()
    else:
        if layout == "wide":
            table = table.pivot(index=[run, "moment"], columns=node, values="value").reset_index()
        moments = table.pop("moment")
        if spelling == "parts":
            parts = {"MS": ["year", "month"], "D": ["year", "month", "day"], "h": ["year", "month", "day", "hour"]}
            table = table.assign(**{part: getattr(moments.dt, part) for part in parts[kind]})
        else:
            table.insert(0, time, moments.dt.strftime(spelling) if spelling else moments)
        table = pick(rng, [table, table[rng.permutation(table.columns)]])
    table = table if cells["run"].nunique() > 1 else table.drop(columns=run)
    table = pick(rng, [table, table[::-1], table.sample(frac=1, random_state=rng)])
    separator, decimal = pick(rng, [(",", "."), (";", ","), ("\t", "."), ("|", ".")])
    title = pick(rng, ["", "", "Cases by place\n", "Source: a lab\nMade up\n\n"])
    blank = pick(rng, ["", "NA", "-"])
    return title + table.to_csv(index=False, sep=separator, decimal=decimal, na_rep=blank, float_format="%g")


def assert_same(panel, cells):
    got = panel.to_frame()
    assert len(panel.variables) == 1
    got = got.assign(run=got.get("run", cells["run"].iloc[0])).astype({"run": str, "node": str})
    keys = ["run", "time", "node"]
    got, expected = got.sort_values(keys), cells.sort_values(keys)
    assert got[keys].to_numpy().tolist() == expected[keys].to_numpy().tolist()
    np.testing.assert_allclose(got[panel.variables[0]], expected["value"])


def round_trip(seed, folder):
    rng = np.random.default_rng(seed)
    cells, kind = random_cells(rng)
    (folder / "data.csv").write_text(write(rng, cells, kind), encoding="utf-8")
    try:
        panel = nc.read(folder / "data.csv")
    except nc.NodecastError:
        return "refused"
    assert_same(panel, cells)
    return "read"


@settings(max_examples=100)
@given(st.integers(0, 2**32 - 1))
def test_a_panel_is_never_read_as_another(tmp_path_factory, seed):
    round_trip(seed, tmp_path_factory.getbasetemp())


def test_most_panels_need_no_flag(tmp_path):
    assert Counter(round_trip(seed, tmp_path) for seed in range(50))["read"] >= 40
