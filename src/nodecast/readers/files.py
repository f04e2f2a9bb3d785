"""From a file to a frame whose index holds the rows' lines."""

from __future__ import annotations

import csv
import gzip
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from nodecast.errors import NodecastError, listed, require_known
from nodecast.readers.header import Lines, find_header, find_separator, split
from nodecast.readers.numbers import clear_decimal, find_decimal, is_blank
from nodecast.readers.options import Options
from nodecast.readers.table import Content, content_of
from nodecast.readers.tidy import Sheet, sheet_of_frame
from nodecast.readers.words import LOOSE, bare, hint

# The head of a file settles where its table starts: so many lines, and fewer where they are long.
HEAD_LINES, FEWEST_HEAD_LINES, HEAD_CHARACTERS = 400, 10, 500_000
SAMPLE = 8  # cells of the head that tell a column of plain numbers
MOST_ALIKE_KEYS = 8  # columns whose names suggest the same role
PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)?([.,]\d+)?([eE][+-]?\d+)?")


@contextmanager
def naming(file: Path, encoding: str = "utf-8") -> Iterator[None]:
    """Whatever goes wrong in reading becomes a plain error that names the file."""
    if not file.exists():
        raise NodecastError(f"There is no file {file}. Check the path.")
    try:
        yield
    except NodecastError as error:
        raise NodecastError(f"{file.name}: {error}") from None
    except UnicodeError:
        remedy = "Save it as UTF-8, or pass --encoding, such as cp1252 or utf-16."
        raise NodecastError(f"{file.name} is not {encoding.removesuffix('-sig').upper()} text. {remedy}") from None
    except (ValueError, OSError, EOFError, LookupError, csv.Error, zipfile.BadZipFile, pa.ArrowException) as error:
        reason = " ".join(str(error).split()).removeprefix("Error tokenizing data. C error: ").rstrip(".")
        raise NodecastError(f"{file.name} cannot be read as a table: {reason}. Correct it or save it again.") from None


def open_sheet(file: Path, options: Options) -> Sheet:
    if file.is_dir():
        return sheet_of_frame(_read_parts(file), options)
    if file.suffix.lower() in (".parquet", ".pq"):
        return sheet_of_frame(pd.read_parquet(file), options)
    if file.suffix.lower() in (".xlsx", ".xlsm"):
        return _read_workbook(file, options)
    return _read_text(file, options)


def _read_parts(folder: Path) -> pd.DataFrame:
    """A folder such as `node=01` gives its parts a column, whose cells stay text."""
    import pyarrow.dataset

    parts = sorted(path for suffix in ("parquet", "pq") for path in folder.rglob(f"[!._]*.{suffix}") if path.is_file())
    if not parts:
        raise NodecastError("The folder holds no Parquet files. Name a file.")
    keys = [name.partition("=")[0] for name in parts[0].relative_to(folder).parent.parts if "=" in name]
    partitioning = pyarrow.dataset.partitioning(pa.schema(dict.fromkeys(keys, pa.string())), flavor="hive")
    dataset = pyarrow.dataset.dataset(list(map(str, parts)), partitioning=partitioning, partition_base_dir=str(folder))
    return dataset.to_table().to_pandas()


def _read_workbook(file: Path, options: Options) -> Sheet:
    sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, keep_default_na=False, na_values=[""])
    filled = [name for name, cells in sheets.items() if min(cells.shape) > 1] or list(sheets)[:1]
    if options.sheet is None and len(filled) > 1:
        raise NodecastError(f"The sheets {listed(filled)} all hold tables. Name one with --sheet.")
    require_known("sheet", options.sheet or filled[0], sheets)
    first, last = _line_range(options.lines)
    cells = sheets[options.sheet or filled[0]].iloc[first:last]
    head = [["" if pd.isna(cell) else str(cell).strip() for cell in row] for row in cells.head(HEAD_LINES).to_numpy()]
    names, start = find_header(head, options.header)
    return Sheet(cells.set_axis(names, axis=1).set_axis(cells.index + 1).iloc[start:], "Row", options, typed=True)


def _line_range(lines: str | None) -> tuple[int, int | None]:
    if lines is None:
        return 0, None
    match = re.fullmatch(r"([1-9]\d*)?:([1-9]\d*)?", str(lines))
    if not match or (match[2] and int(match[1] or 1) >= int(match[2])):
        raise NodecastError(f"--lines takes the table's first and last line, as 25:120, 25: or :120, not {lines!r}.")
    return int(match[1] or 1) - 1, int(match[2]) if match[2] else None


def _read_text(file: Path, options: Options) -> Sheet:
    """The head settles the spelling, so that pandas can read the rest at full speed."""
    first, last = _line_range(options.lines)
    lines = _head(file, options.encoding, first, last)
    separator = "\t" if options.separator == r"\t" else options.separator or find_separator(lines)
    head = split(lines, separator)
    names, start = find_header([*([[]] * first), *head], options.header)
    body = head[start - first :]
    names = names + [""] * (max(map(len, body), default=0) - len(names))
    columns = [list(dict.fromkeys(cells)) for _, *cells in zip_longest(names, *body, fillvalue="")]
    decimal = options.decimal or clear_decimal(columns, separator)[0]
    # Each spelling of a blank slows pandas down. One that first comes later is still read, by the slower `to_numbers`.
    blanks = {"", *(options.blanks or ()), *filter(is_blank, _words_in(body))}
    padded = any(f"{separator} " in line for line in lines)
    text = _Text(file, options.encoding, separator, padded, len(names), start, last, decimal or ".", blanks)
    keys = _named_as_keys(names, options)
    labels = {column for column, name in enumerate(names) if name in keys or _stays_as_typed(columns[column], options)}
    # Declaring a type makes pandas slower, so it is left out where a column shows itself to be text.
    frame = text.parse(labels, {column for column in labels if not _is_wordy(columns[column])})
    if any(pd.api.types.infer_dtype(frame[column]) not in ("string", "empty") for column in labels):
        frame = text.parse(labels, labels)
    if decimal is None:
        frame, decimal = _settle_decimal(frame, text, labels)
    frame = frame.set_axis(names, axis=1).set_axis(frame.index + start + 1)
    return Sheet(frame, "Line", replace(options, decimal=decimal), typed=True)


def _head(file: Path, encoding: str, first: int, last: int | None) -> list[str]:
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    lines: list[str] = []
    size = 0
    with opener(file, "rt", encoding=encoding) as stream:
        for line in islice(stream, first, last):
            lines.append(line)
            size += len(line)
            if len(lines) >= (HEAD_LINES if size < HEAD_CHARACTERS else FEWEST_HEAD_LINES):
                break
    if any("\0" in line for line in lines):
        raise UnicodeError
    return lines


def _words_in(body: Lines) -> set[str]:
    return {cell for cell in set().union(*body) if not cell[-1:].isdigit()}


def _is_wordy(cells: list[str]) -> bool:
    return bool(cells) and content_of(cells[0]) in (Content.TEXT, Content.DATE, Content.ELAPSED)


def _named_as_keys(names: list[str], options: Options) -> set[str]:
    """A word that is in many names, as in `sensor 1` to `sensor 50`, does not make keys of those columns."""
    given = (*options.node, *options.run, *options.variable, *options.where, *options.categorical)
    keys, counts = {key.casefold() for key in given}, Counter(map(hint, names))

    def is_hinted(name: str) -> bool:
        rare = counts[hint(name)] <= MOST_ALIKE_KEYS or bare(name).endswith(tuple(LOOSE["code"].split()))
        return rare and hint(name).role in ("node", "run", "variable", "code")

    return {name for name in names if name.casefold() in keys or is_hinted(name)}


def _stays_as_typed(cells: list[str], options: Options) -> bool:
    """Whether a column may hold ids or dates: 007 is not 7, and NA is Namibia."""
    sample = cells[:SAMPLE]
    if len(sample) == 1:
        return bool(sample[0]) and not PLAIN_NUMBER.fullmatch(sample[0])
    return any(not PLAIN_NUMBER.fullmatch(cell) and not is_blank(cell, options.blanks) for cell in sample)


@dataclass(frozen=True)
class _Text:
    """All that pandas must know to parse a file."""

    file: Path
    encoding: str
    separator: str
    padded: bool
    width: int
    start: int
    last: int | None
    decimal: str
    blanks: set[str]

    def parse(self, labels: set[int], declared: set[int]) -> pd.DataFrame:
        """In the columns `labels`, only an empty cell is blank. Those `declared` are not parsed as numbers."""
        by_column = {column: [""] if column in labels else self.blanks for column in range(self.width)}
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                self.file,
                sep=r"\s+" if self.separator == " " else self.separator,
                encoding=self.encoding.removesuffix("-sig"),
                header=None,
                names=range(self.width),
                index_col=False,
                skiprows=self.start,
                nrows=None if self.last is None else self.last - self.start,
                skip_blank_lines=False,
                skipinitialspace=self.padded,
                decimal=self.decimal,
                dtype=dict.fromkeys(declared, str) or None,
                keep_default_na=False,
                na_values=by_column if self.blanks - {""} else [""],
            )


def _settle_decimal(frame: pd.DataFrame, text: _Text, labels: set[int]) -> tuple[pd.DataFrame, str]:
    """Where the head shows no decimal mark, the whole table is searched for one: `1.023` may come late."""
    if frame.empty:
        return frame, "."
    floats = frame[[column for column, kind in frame.dtypes.items() if kind.kind == "f"]]
    explained_by_blanks = floats.isna().any() & ~(floats % 1).any()
    if pointed := set(floats.columns[~explained_by_blanks]):
        frame = text.parse(labels, labels | pointed)
    typed = [frame[column] for column, kind in frame.dtypes.items() if kind.kind == "O"]
    numeric = [column.dropna().unique() for column in typed if not _is_wordy([str(column.iloc[0]).strip()])]
    return frame, find_decimal(([str(cell).strip() for cell in cells] for cells in numeric), text.separator)
