"""Whether a table meets a round's tasks, by the rules that hubs check submissions with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from nodecast.errors import NodecastError, listed
from nodecast.hub.rows import ID, TYPE, VALUE
from nodecast.hub.tasks import ModelTask, Output

SUM_TOLERANCE = 1e-9


def check_submission(table: pd.DataFrame, tasks: Sequence[ModelTask], date_column: str | None) -> None:
    if fault := next(_faults(table, tasks, date_column), None):
        raise NodecastError(f"The submission would not meet tasks.json, so it is not written: {fault}.")


def _faults(table: pd.DataFrame, tasks: Sequence[ModelTask], date_column: str | None) -> Iterator[str]:
    keys = list(table.columns.drop([TYPE, ID, VALUE]))
    claimed = pd.Series(False, table.index)
    for task in tasks:
        mine = table[TYPE].isin([output.name for output in task.outputs])
        for name in keys:
            mine &= table[name].isin(task.values(name)) if task.values(name) else table[name].isna()
        claimed |= mine
        own = [name for name in keys if task.values(name)]
        yield from _missing(table[mine], task, [name for name in own if name != date_column])
        for output in task.outputs:
            if len(rows := table[mine & (table[TYPE] == output.name)]):
                yield from (f"its {output.name} rows {fault}" for fault in _value_faults(rows, output))
                yield from (f"its {output.name} rows {fault}" for fault in _id_faults(rows, output, own))
    if not claimed.all():
        yield f"no task has {_described(table[~claimed].iloc[0][[*keys, TYPE]].dropna().to_dict())}"
    if table.duplicated([*keys, TYPE, ID]).any():
        yield "a row stands twice"


def _missing(rows: pd.DataFrame, task: ModelTask, keys: list[str]) -> Iterator[str]:
    """Whatever is submitted must come with all the required values of every other column."""
    keys = [name for name in keys if name != task.end_column or len(keys) == 1]  # it follows from the horizon
    required = {name: task.ids[name].required for name in keys}
    required[TYPE] = tuple(output.name for output in task.outputs if output.required)
    present = set(rows[list(required)].drop_duplicates().itertuples(index=False, name=None))
    wanted = dict.fromkeys(product(*required.values()))
    for place, values in enumerate(required.values()):
        wanted |= {(*row[:place], value, *row[place + 1 :]): None for row in present for value in values}
    if lacking := sorted((row for row in wanted if row not in present), key=str):
        described = _described(dict(zip(required, lacking[0], strict=True)))
        yield f"it lacks {described}, which is required. Add that to the data, or do not skip it"


def _value_faults(rows: pd.DataFrame, output: Output) -> Iterator[str]:
    values = rows[VALUE].to_numpy(float)
    if not np.all(np.isfinite(values) & (values >= output.low) & (values <= output.high)):
        yield f"leave the range from {output.low:g} to {output.high:g}"
    if output.whole and np.any(values % 1):
        yield "are not whole numbers"


def _id_faults(rows: pd.DataFrame, output: Output, keys: list[str]) -> Iterator[str]:
    tasks = rows.groupby(keys, sort=False)
    if output.sampling:
        if not tasks.size().between(output.sampling.fewest, output.sampling.most).all():
            yield f"do not number from {output.sampling.fewest} to {output.sampling.most} for each task"
        if rows[ID].astype(str).str.len().max() > output.sampling.longest_id:
            yield f"have ids of more than {output.sampling.longest_id} characters. Use --skip sample"
        return
    if not (rows[ID].isin(output.ids.values) if output.ids.values else rows[ID].isna()).all():
        yield "have an id that is not listed"
    if np.any(rows[ID].isin(output.ids.required).groupby(tasks.ngroup()).sum() < len(output.ids.required)):
        yield f"lack some of {listed(output.ids.required)}"
    if output.name == "pmf" and np.any(np.abs(tasks[VALUE].sum() - 1) > SUM_TOLERANCE):
        yield "do not sum to 1"
    if output.name in ("quantile", "cdf"):
        ordered = rows.iloc[np.argsort(rows[ID].astype(float).to_numpy(), kind="stable")]
        if np.any(ordered.groupby(keys, sort=False)[VALUE].diff() < 0):
            yield "do not rise"


def _described(values: dict[str, object]) -> str:
    return ", ".join(f"{name} {value!r}" for name, value in values.items())
