"""A checked submission, and its file, with the name and the column types that the hub expects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from nodecast.errors import NodecastError, require_known
from nodecast.files import PathLike, replacing, require_writable
from nodecast.hub.rows import ID, TYPE, VALUE
from nodecast.hub.tasks import ISO_DATE, Hub, is_date
from nodecast.pipeline.forecast import Forecast

FORMATS = ("csv", "parquet")
DECLARED_TYPES = {"character": pa.string(), "double": pa.float64(), "integer": pa.int32(), "Date": pa.date32()}


@dataclass(frozen=True, eq=False, repr=False)
class Submission:
    typed: pa.Table
    round_id: str
    forecast: Forecast  # to the last horizon

    @property
    def table(self) -> pd.DataFrame:
        return self.typed.to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get)

    def write(self, path: PathLike, format: str | None = None) -> Path:
        """To a file, or into a model's folder under the name that the hub expects. Returns the file."""
        file, style = destination(path, self.round_id, format)
        with replacing(file) as scratch:
            if style == "parquet":
                pyarrow.parquet.write_table(self.typed, scratch)
            else:
                scratch.write_text(self.to_csv(), encoding="utf-8", newline="")
        return file

    def to_csv(self) -> str:
        return self.table.to_csv(index=False, na_rep="NA", float_format="%.15g", lineterminator="\n")

    def __repr__(self) -> str:
        return f"<Submission for {self.round_id}: {len(self.typed):,} rows>"


def destination(path: PathLike, round_id: str, format: str | None) -> tuple[Path, str]:
    """The file and its format."""
    file = Path(path)
    if format is not None:
        require_known("format", format, FORMATS)
    if file.is_dir():
        file = file / f"{round_id}-{file.resolve().name}.{format or FORMATS[0]}"
    elif not (file.suffix or file.exists()):
        raise NodecastError(f"There is no folder {file}. Create it, or name a .csv or .parquet file.")
    style = file.suffix.lower().removeprefix(".") or format or FORMATS[0]
    if style not in FORMATS or format not in (None, style):
        raise NodecastError(f"Cannot write {format or 'a submission'} to {file}. End its name in .csv or .parquet.")
    if (dated := ISO_DATE.match(file.name)) and is_date(round_id) and dated[0] != round_id:
        raise NodecastError(f"{file.name} is not named after the round, {round_id}. Rename it, or name its folder.")
    require_writable(file)
    return file, style


def with_types(table: pd.DataFrame, hub: Hub) -> pa.Table:
    """Each column has the narrowest type that holds its values in every round of the hub."""
    outputs = [output for task in hub.tasks for output in task.outputs]
    ids = [value for output in outputs for value in output.ids.values]
    ids += ["text" if output.sampling.text_ids else 0 for output in outputs if output.sampling]
    types = {name: _type_of([value for task in hub.tasks for value in task.values(name)]) for name in table}
    types[TYPE], types[ID] = pa.string(), DECLARED_TYPES.get(hub.id_type, _type_of(ids))
    types[VALUE] = pa.int32() if all(output.whole for output in outputs) else pa.float64()
    try:
        return pa.table({name: _column(table[name].tolist(), kind) for name, kind in types.items()})
    except (pa.ArrowException, OverflowError) as error:
        raise NodecastError(f"A column does not fit the type that tasks.json gives it: {error}.") from None


def _type_of(values: Sequence[Any]) -> pa.DataType:
    if values and all(map(is_date, values)):
        return pa.date32()
    if not values or any(isinstance(value, str) for value in values):
        return pa.string()
    return pa.int32() if all(isinstance(value, int) for value in values) else pa.float64()


def _column(cells: list[Any], kind: pa.DataType) -> pa.Array:
    if kind in (pa.string(), pa.date32()):
        return pa.array([None if pd.isna(cell) else str(cell) for cell in cells], pa.string()).cast(kind)
    return pa.array(cells, from_pandas=True).cast(kind)
