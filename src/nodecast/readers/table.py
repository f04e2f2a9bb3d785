"""A table, and the evidence that its columns hold."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from jaxtyping import Float, Int

from nodecast.errors import require_known
from nodecast.readers.dates import looks_elapsed, looks_like_date
from nodecast.readers.numbers import TRUTHS, find_decimal, is_blank, meant_as_number, to_numbers, without_markers
from nodecast.readers.options import COLUMN_OPTIONS, NO_TIME, Options
from nodecast.resources import core_count

Codes = Int[np.ndarray, " row"]
SAMPLE = 100  # cells, spread over a column, that tell what it holds
LONG = 100_000  # rows, from which the columns of text are looked through side by side
DENSE = 8  # groups are numbered afresh once they could outnumber the rows by this factor


class Content(Enum):
    BLANK = auto()
    NUMBER = auto()
    DATE = auto()
    ELAPSED = auto()
    TEXT = auto()


class Distinct(NamedTuple):
    """A column's different cells, and which of them each row has. A missing cell is -1."""

    codes: Codes
    cells: pd.Index


def content_of(cell: str, blanks: Sequence[str] | None = None) -> Content:
    if is_blank(cell, blanks):
        return Content.BLANK
    if looks_elapsed(cell):
        return Content.ELAPSED
    if looks_like_date(cell):
        return Content.DATE
    return Content.NUMBER if meant_as_number(cell) else Content.TEXT


def count_distinct(codes: Codes) -> int:
    if codes.max() > DENSE * len(codes):
        return len(pd.unique(codes))
    seen = np.zeros(codes.max() + 1, bool)
    seen[codes] = True
    return int(np.count_nonzero(seen))


def _factorized(column: pd.Series) -> Distinct:
    """Text is left to Arrow, whose codes take half the memory and none of pandas' copies."""
    if not isinstance(column.dtype, pd.StringDtype):
        return Distinct(*pd.factorize(column))
    encoded = pa.table({"cells": column})["cells"].dictionary_encode().combine_chunks()
    codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return Distinct(codes.to_numpy(), pd.Index(encoded.dictionary.to_pandas()))


class Table:
    """A frame whose index holds the rows' lines, which messages name after `place`. Evidence is worked out once."""

    def __init__(self, frame: pd.DataFrame, place: str, options: Options, notes: Iterable[str] = ()) -> None:
        self.frame, self.place, self.notes = frame, place, list(notes)
        self.columns: list[str] = list(frame.columns)
        self._numeric = dict(zip(self.columns, (kind.kind in "iufb" for kind in frame.dtypes), strict=True))
        self._distinct: dict[str, Distinct] = {}
        self._contents: dict[str, Content] = {}
        self._counts: dict[frozenset[str], int] = {}
        self.untimed = options.time == (NO_TIME,)
        options = replace(options, time=()) if self.untimed else options
        named = {role: tuple(map(self.find, getattr(options, role))) for role in COLUMN_OPTIONS}
        covariates = tuple(name for name in options.covariates if name in self._numeric)
        self.options = replace(options, covariates=covariates, **named)  # type: ignore[arg-type]
        if len(frame) >= LONG:
            with ThreadPoolExecutor(core_count()) as pool:
                list(pool.map(self.distinct, [name for name in self.columns if not self._numeric[name]]))

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, name: str) -> str:
        """The column that a user means, in any letter case."""
        if name in self._numeric:
            return name
        alike = [column for column in self.columns if column.casefold() == name.strip().casefold()]
        if len(alike) != 1:
            require_known("column", name, self.columns)
        return alike[0]

    @property
    def free(self) -> list[str]:
        """The columns to which the user gave no role."""
        taken = {name for role in (*COLUMN_OPTIONS, "targets", "covariates") for name in getattr(self.options, role)}
        return [name for name in self.columns if name not in taken]

    def line(self, row: int | np.integer) -> str:
        return f"{self.place} {self.frame.index[row]}"

    def distinct(self, name: str) -> Distinct:
        """Spaces around a cell do not count."""
        if name not in self._distinct:
            codes, cells = _factorized(self.frame[name])
            if isinstance(cells, pd.CategoricalIndex):
                cells = cells.astype(cells.categories.dtype)
            if cells.inferred_type in ("string", "mixed", "mixed-integer"):
                text = cells.astype(str).str.strip()
                if not text.equals(cells) or (text == "").any():
                    merged, cells = pd.factorize(text.where(text != ""))
                    codes = np.append(merged, -1)[codes]
            self._distinct[name] = Distinct(codes, cells)
        return self._distinct[name]

    def has_gaps(self, name: str) -> bool:
        return bool(self.distinct(name).codes.min() < 0)

    def content(self, name: str) -> Content:
        """What most cells hold, so that one mistyped number is reported as such."""
        if self._numeric[name]:
            return Content.NUMBER
        if name not in self._contents:
            self._contents[name] = self._sampled_content(name)
        return self._contents[name]

    def groups(self, names: Iterable[str]) -> Codes:
        """For each row, a number that it shares with the rows that agree with it in these columns."""
        combined, size = np.zeros(len(self), np.int64), 1  # worked on in place, since tables can be long
        for name in names:
            codes, cells = self.distinct(name)
            combined *= len(cells) + 1
            combined += codes
            combined += 1
            size *= len(cells) + 1
            if size > DENSE * len(self):
                combined, kept = pd.factorize(combined)
                size = len(kept)
        return combined

    def count(self, *names: str) -> int:
        """How many different rows these columns have."""
        key = frozenset(names)
        if not key:
            return 1
        if key not in self._counts and len(key) == 1:
            self._counts[key] = len(self.distinct(names[0]).cells) + self.has_gaps(names[0])
        elif key not in self._counts:
            self._counts[key] = count_distinct(self.groups(sorted(key)))
        return self._counts[key]

    def fill(self, times: Sequence[str], labels: Sequence[str]) -> float:
        """The share of the grid of times by labels that has a row."""
        return self.count(*times, *labels) / (self.count(*times) * self.count(*labels))

    def rough_numbers(self, name: str) -> Float[np.ndarray, " row"]:
        """A column's plain numbers, as evidence. Other cells are left out."""
        if self._numeric[name]:
            return self.frame[name].dropna().to_numpy(float)
        codes, cells = self.distinct(name)
        text = cells.astype(str).str.replace(",", ".")
        numbers = np.append(pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan), np.nan)[codes]
        return numbers[~np.isnan(numbers)]

    def numbers(self, names: Sequence[str]) -> Float[np.ndarray, "row column"]:
        typed = [name for name in names if not self._numeric[name]]
        decimal = self.options.decimal or find_decimal(
            [cell.strip() for cell in self.frame[name].unique() if isinstance(cell, str)] for name in typed
        )
        options = replace(self.options, decimal=decimal)
        parsed = {name: to_numbers(self.frame[name], self.place, options) for name in typed}
        cells = self.frame[list(names)].assign(**parsed).to_numpy(float, na_value=np.nan)
        cells, markers = without_markers(cells, options.blanks)
        if markers:
            self.notes.append(f"{' and '.join(f'{marker:g}' for marker in markers)} as blank")
        return cells

    def _sampled_content(self, name: str) -> Content:
        codes, cells = self.distinct(name)
        if cells.dtype.kind == "M" or isinstance(cells, pd.PeriodIndex):
            return Content.DATE
        if cells.dtype.kind == "m":
            return Content.ELAPSED
        # Both samples count: numbers may be most of the different cells, or most of the rows.
        by_row = codes[:: len(codes) // SAMPLE + 1]
        for sample in (cells[:: len(cells) // SAMPLE + 1], cells[by_row[by_row >= 0]]):
            texts = [text for text in map(str, sample) if not is_blank(text, self.options.blanks)]
            if texts and all(text.lower() in TRUTHS for text in texts):
                return Content.NUMBER
            contents = [content_of(text) for text in texts]
            for content in (Content.DATE, Content.ELAPSED, Content.NUMBER):
                if contents.count(content) > len(contents) / 2 or (len(contents) == 2 and content in contents):
                    return content
        blank = all(is_blank(str(cell), self.options.blanks) for cell in cells)
        return Content.BLANK if blank else Content.TEXT
