"""A table of samples, such as QIIME's, joined to the table of their times and subjects."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nodecast.errors import NodecastError, listed, require_count, require_known
from nodecast.readers.files import naming, open_sheet
from nodecast.readers.frames import arrange
from nodecast.readers.labelled import Labelled
from nodecast.readers.layout import Layout, infer_layout
from nodecast.readers.options import Columns, Options
from nodecast.readers.table import Content, Table
from nodecast.readers.tidy import chosen_rows, tidy
from nodecast.readers.times import read_moments, read_times
from nodecast.readers.words import hint, is_one_of


def read_samples(
    file: Path, samples: Path, events: Path | None, shares: bool, top: int | None, options: Options
) -> tuple[Labelled, Columns]:
    """The joined table, and the names of its treatments. Options that name columns are for the table of `samples`."""
    spelling = Options(header=True, encoding=options.encoding, decimal=options.decimal, blanks=options.blanks)
    with naming(file, options.encoding):
        measured = tidy(open_sheet(file, spelling))[0]
    with naming(samples, options.encoding):
        about = tidy(open_sheet(samples, spelling))[0]
        key, across = _sample_column(about, measured)
    with naming(file, options.encoding):
        counts = _by_sample(measured, across, set(_texts(about, key)))
        counts = _largest(counts, shares, top, options.value)
    with naming(samples, options.encoding):
        table = _joined(about, key, counts, options)
        if missing := [name for name in counts.index if name not in set(_texts(about, key))]:
            table.notes.append(f"without the samples {listed(missing, 3)}, which have no time")
        layout = infer_layout(table)
        if not layout.time:
            raise NodecastError("No column gives the samples' times. Name it with --time.")
    treatments: dict[str, np.ndarray] = {}
    if events:
        with naming(events, options.encoding):
            treatments = _treatments(tidy(open_sheet(events, spelling))[0], table, layout)
        covariates = tuple(dict.fromkeys([*options.covariates, *treatments]))
        treated = replace(table.options, covariates=covariates)
        table = Table(table.frame.assign(**treatments), table.place, treated, table.notes)
    with naming(samples, options.encoding):
        return arrange(table, layout), tuple(treatments)


def _texts(table: Table, name: str) -> np.ndarray:
    codes, cells = table.distinct(name)
    return np.array([*map(str, cells), ""], object)[codes]


def _sample_column(about: Table, measured: Table) -> tuple[str, bool]:
    """The column that names the samples, and whether the other table has them across its header."""
    places = {True: set(measured.columns[1:]), False: set(_texts(measured, measured.columns[0]))}
    shared = {
        (name, across): len(places[across] & set(_texts(about, name))) for name in about.columns for across in places
    }
    best = max(shared, key=shared.__getitem__)
    if not shared[best]:
        raise NodecastError(f"No column holds the samples' names, such as {listed(measured.columns[1:], 3)}. Add one.")
    return best


def _by_sample(measured: Table, across: bool, described: set[str]) -> pd.DataFrame:
    """A row for each sample. The first column holds names, and other text, such as a taxonomy, is left out."""
    first, *others = measured.columns
    numeric = [name for name in others if name in described or measured.content(name) is not Content.TEXT]
    counts = pd.DataFrame(measured.numbers(numeric), _texts(measured, first), numeric)
    if counts.index.has_duplicates:
        raise NodecastError(
            f"The name {listed(counts.index[counts.index.duplicated()])} stands on two rows. Merge them."
        )
    return counts.T if across else counts


def _largest(counts: pd.DataFrame, shares: bool, top: int | None, chosen: Columns) -> pd.DataFrame:
    kept = counts.div(counts.sum(axis=1), axis=0) if shares else counts
    for name in chosen:
        require_known("node", name, list(counts.columns))
    names = list(chosen or counts.columns)
    if top is not None:
        require_count("top", top)
        names = list(counts[names].sum().nlargest(top).index)
    return kept[names]


def _joined(about: Table, key: str, counts: pd.DataFrame, options: Options) -> Table:
    if twice := counts.columns.intersection(about.columns).tolist():
        raise NodecastError(f"{listed(twice)} is a column here and a node of the other table. Rename one.")
    names = _texts(about, key)
    found = pd.Index(names).isin(counts.index)
    rows = about.frame[found].drop(columns=key)
    frame = pd.concat([rows, counts.loc[names[found]].set_axis(rows.index)], axis=1)
    options = replace(options, layout="wide", value=tuple(counts.columns), decimal=about.options.decimal)
    return chosen_rows(Table(frame, about.place, options), options)


def _treatments(events: Table, table: Table, layout: Layout) -> dict[str, np.ndarray]:
    """For each treatment, which samples were taken from its start to its end. Without a subject it is for all."""
    columns = {role: [name for name in events.columns if is_one_of(name, role)] for role in ("name", "start", "end")}
    if not all(columns.values()):
        raise NodecastError(f"Events need the columns name, start and end, not {listed(events.columns)}.")
    spelled = Table(
        events.frame,
        events.place,
        replace(
            events.options,
            day_first=table.options.day_first,
            date_format=table.options.date_format,
            timezone=table.options.timezone,
        ),
    )
    starts, ends = (read_moments(spelled, columns[role][0]) for role in ("start", "end"))
    sampled = read_times(table, layout.time)
    if (starts.times.dtype.kind == "M") != (sampled.times.dtype.kind == "M"):
        raise NodecastError(
            "The events' times are not of the same kind as the samples'. Give both dates, or both numbers."
        )
    times = sampled.times[sampled.codes]
    subjects = [name for name in events.columns if hint(name).role == "run" or name in layout.keys["run"]]
    subjects = subjects if layout.keys["run"] else []
    runs = _texts(table, subjects[0] if subjects[0] in table.columns else layout.keys["run"][0]) if subjects else None
    treatments: dict[str, np.ndarray] = {}
    for row, name in enumerate(_texts(events, columns["name"][0])):
        during = (times >= starts.times[starts.codes[row]]) & (times <= ends.times[ends.codes[row]])
        if subjects:
            during &= runs == _texts(events, subjects[0])[row]
        treatments[name] = treatments.get(name, False) | during
    return treatments
