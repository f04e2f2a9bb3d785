"""Reading a file: find its separator and header, then hand the table on."""

from __future__ import annotations

import csv
import gzip
import itertools
import re
import warnings
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nodecast.errors import NodecastError, listed, require_known
from nodecast.files import PathLike
from nodecast.readers.dates import looks_like_date
from nodecast.readers.frames import from_pandas, from_table
from nodecast.readers.labelled import Labelled
from nodecast.readers.layout import usual_role
from nodecast.readers.numbers import BLANKS, find_decimal, looks_numeric

SEPARATORS = ("\t", ";", ",", "|", " ")
HEAD_LINES = 100
KEY_OPTIONS = ("time", "node", "run", "variable")

Rows = list[list[str]]


def read_file(
    path: PathLike,
    *,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    **options: Any,
) -> Labelled:
    file = Path(path)
    if not file.is_file():
        raise NodecastError(f"There is no file {file}. Check the path.")
    try:
        match file.suffix.lower():
            case ".npy":
                if named := [key for key in ("layout", "value", *KEY_OPTIONS) if key in options]:
                    raise NodecastError(f"An array has no columns, so {listed(named)} cannot apply. Leave it out.")
                return Labelled(np.load(file))
            case ".parquet" | ".pq":
                frame = pd.read_parquet(file)
                return replace(from_pandas(frame, **options), same_nodes=frame.attrs.get("same_nodes", True))
            case ".xlsx" | ".xlsm":
                return from_table(_read_sheet(file, sheet, header), "Row", spacers=True, **options)
            case _:
                frame, options["decimal"] = _read_text(file, header, separator, encoding, options)
                return from_table(frame, "Line", spacers=True, **options)
    except NodecastError as error:
        raise NodecastError(f"{file.name}: {error}") from None
    except UnicodeError:
        remedy = "Save it as UTF-8, or pass --encoding, such as cp1252 or utf-16."
        raise NodecastError(f"{file.name} is not {encoding.removesuffix('-sig').upper()} text. {remedy}") from None
    except (ValueError, OSError, EOFError, LookupError, csv.Error, zipfile.BadZipFile) as error:
        reason = " ".join(str(error).split()).removeprefix("Error tokenizing data. C error: ").rstrip(".")
        raise NodecastError(f"{file.name} cannot be read as a table: {reason}. Correct it or save it again.") from None


def _read_text(
    file: Path, header: bool | None, separator: str | None, encoding: str, options: dict[str, Any]
) -> tuple[pd.DataFrame, str]:
    """The first lines settle the spelling, so that pandas can read the rest at full speed."""
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    with opener(file, "rt", encoding=encoding) as stream:
        lines = list(itertools.islice(stream, HEAD_LINES))
    if any("\0" in line for line in lines):
        raise UnicodeError
    separator = "\t" if separator == r"\t" else separator or _find_separator(lines)
    rows = _split(lines, separator)
    names, start = _find_header(rows, header)
    body = rows[start:]
    decimal = options.get("decimal") or find_decimal((cell for row in body for cell in row), separator)
    require_known("decimal mark", decimal, (".", ","))
    width = max([len(names), *map(len, body)])
    names += [""] * (width - len(names))
    keys = {str(options.get(key)).casefold() for key in KEY_OPTIONS}
    samples = [[row[column] for row in body[:6] if len(row) > column] for column in range(width)]
    # Ids and dates stay as typed: 007 is not 7, and NA is Namibia.
    text = {
        column
        for column, name in enumerate(names)
        if name.casefold() in keys or usual_role(name) or not all(map(_is_value, samples[column]))
    }
    # Each spelling of a blank slows pandas down. One that first comes later is still read, by the slower `to_numbers`.
    blanks = {"", *(cell for cell in set().union(*body) if cell.lower() in BLANKS)}

    def parse(as_text: set[int]) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                file,
                sep=r"\s+" if separator == " " else separator,
                encoding=encoding.removesuffix("-sig"),
                header=None,
                names=range(width),
                index_col=False,
                skiprows=start,
                skip_blank_lines=False,
                skipinitialspace=any(f"{separator} " in line for line in lines),
                decimal=decimal,
                dtype=dict.fromkeys(as_text, "str") or None,
                keep_default_na=False,
                na_values={column: [""] if column in text else blanks for column in range(width)},
            )

    # Declaring a type makes pandas three times slower, so it is left out where a column shows itself to be text.
    frame = parse({column for column in text if all(looks_numeric(cell) or not cell for cell in samples[column])})
    if any(frame[column].dtype != "str" for column in text):
        frame = parse(text)
    return frame.set_axis(names, axis=1).set_axis(frame.index + start + 1), decimal


def _read_sheet(file: Path, sheet: str | None, header: bool | None) -> pd.DataFrame:
    sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, keep_default_na=False, na_values=[""])
    filled = [name for name, cells in sheets.items() if cells.shape[0] > 1 and cells.shape[1] > 1] or list(sheets)[:1]
    if sheet is None and len(filled) > 1:
        raise NodecastError(f"The sheets {listed(filled)} all hold tables. Name one with --sheet.")
    require_known("sheet", sheet or filled[0], sheets)
    cells = sheets[sheet or filled[0]]
    names, start = _find_header(cells.head(HEAD_LINES).fillna("").map(str).to_numpy().tolist(), header)
    return cells.set_axis(names, axis=1).set_axis(cells.index + 1).iloc[start:]


def _split(lines: list[str], separator: str) -> Rows:
    lines = [line.strip() for line in lines] if separator == " " else lines
    return [list(map(str.strip, row)) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]


def _find_separator(lines: list[str]) -> str:
    """The first that cuts most lines."""
    filled = [line for line in lines if line.strip()]
    for separator in SEPARATORS:
        if sum(len(row) > 1 for row in _split(filled, separator)) > len(filled) / 2:
            return separator
    return ","


def _is_value(cell: str) -> bool:
    return cell.lower() in BLANKS or (looks_numeric(cell) and not looks_like_date(cell) and not re.match(r"0\d", cell))


def _find_header(rows: Rows, header: bool | None) -> tuple[list[str], int]:
    """The column names, and the row at which the data starts. Titles and notes above the header are passed over."""
    filled = [(number, row) for number, row in enumerate(rows) if any(row) and not row[0].startswith("# ")]
    if not filled:
        raise NodecastError("The file is empty. Give a header and a row for each time.")
    width = int(np.median([sum(map(bool, row)) for _, row in filled[len(filled) // 2 :]]))
    span = Counter(len(row) for _, row in filled).most_common(1)[0][0]

    def is_title(row: list[str], below: list[str]) -> bool:
        if any(usual_role(cell) == "time" for cell in row) and sum(map(bool, row)) > 2:
            return False
        short = len(row) < span - 1 or (bool(row[0]) and sum(map(bool, row)) < min(width, max(2, width / 2)))
        if short and not _is_data(row[0]):
            return True
        wordy = len(below) >= span and not any(map(_is_data, below)) and sum(map(bool, below)) >= width
        return wordy and (any(map(usual_role, below)) or not any(map(usual_role, row)))

    # A full row of words with a usual name among them is the header, unless data comes before it.
    for position, (_, row) in enumerate(filled[:20]):
        if sum(map(bool, row)) >= max(width, 2) and any(map(usual_role, row)) and not any(map(_is_data, row)):
            after_data = any(_is_data(above[-1]) and _is_data(above[0]) for _, above in filled[:position])
            if len(row) >= span - 1 and not after_data:
                filled = filled[position:]
            break
    while len(filled) > 1 and is_title(filled[0][1], filled[1][1]):
        filled.pop(0)
    number, row = filled[0]
    if header is None:
        header = _is_header(row, filled[min(1, len(filled) - 1)][1], number)
    if not header:
        return [str(column) for column in range(1, len(row) + 1)], number
    return ([""] if len(row) == span - 1 and all(below[-1] for _, below in filled[1:]) else []) + row, number + 1


def _is_data(cell: str) -> bool:
    return looks_numeric(cell) or (looks_like_date(cell) and len(cell.split()) <= 4)


def _is_header(row: list[str], below: list[str], number: int) -> bool:
    pairs = list(zip(row, below, strict=False))
    if any(cell.lower() not in BLANKS and not _is_data(cell) and _is_data(under) for cell, under in pairs):
        return True
    if any(map(usual_role, row)) or not any(map(_is_data, row)) or (not row[0] and not _is_value(below[0])):
        return True
    if any(looks_like_date(cell) for cell in row):
        return not any(looks_like_date(cell) and looks_like_date(under) for cell, under in pairs)
    raise NodecastError(
        f"Line {number + 1} holds numbers ({listed(row, 3)}), which may be names or data. Pass --header or --no-header."
    )
