"""Running an experiment: choose its cells, run those that are not stored yet, and set them beside the paper's."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import nodecast as nc
from nodecast.analysis.cluster import Lost
from nodecast.analysis.jobs import run_jobs
from nodecast.errors import NodecastError, require_known, warn
from nodecast.files import replacing, require_writable
from nodecast.forecasters.registry import options_of
from nodecast.paper import figures
from nodecast.paper.cells import Cell, Data
from nodecast.paper.covid import read_covid
from nodecast.paper.experiments import EXPERIMENTS
from nodecast.paper.measures import Job, run_job
from nodecast.paper.summary import markdown, summarise
from nodecast.progress import progress_bars
from nodecast.readers.edges import read_edges
from nodecast.storage import codec

# A quick run's data. So few nodes need a high density to have links at all.
QUICK_RUNS, QUICK_NODES, QUICK_DENSITY, QUICK_EPOCHS = 6, 12, 0.3, 2


def reproduce(
    name: str,
    folder: Path,
    sources: dict[str, Path | None],
    *,
    cells: Sequence[str] = (),
    models: Sequence[str] = (),
    seeds: Sequence[int] = (),
    quick: bool = False,
    stored_only: bool = False,
    scheduler: str | None = None,
) -> str:
    """Return the experiment's table as Markdown. It is also written to `folder`, with its CSV and figure."""
    require_known("experiment", name, EXPERIMENTS)
    experiment = EXPERIMENTS[name]
    chosen = _choose(list(experiment.cells()), cells, models)
    inputs = _read_inputs({cell.needs for cell in chosen}, sources)
    if lacking := {cell.needs for cell in chosen} - {None, *inputs}:
        if not (chosen := [cell for cell in chosen if cell.needs not in lacking]):
            raise NodecastError(
                f"{name} needs outside data. Pass --{lacking.pop()}; docs/paper.md says where to get it."
            )
        warn(f"Cells that need --{lacking.pop()} are left out.")
    if quick:
        chosen = [
            _shrunk(cell)
            for cell in chosen
            if cell.row == chosen[0].row and cell.fit.data.dynamics == chosen[0].fit.data.dynamics
        ]
    chosen = [
        replace(cell, fit=replace(cell.fit, seed=seed))
        for seed in seeds or range(1 if quick else experiment.seeds)
        for cell in chosen
    ]
    store = _Store(folder, inputs)
    stem = folder / (f"{name}-quick" if quick else name)
    for suffix in (".csv", ".md"):
        require_writable(stem.with_suffix(suffix))
    if not stored_only:
        _run_missing(name, chosen, store, scheduler)
    rows = pd.DataFrame(
        [
            {"row": cell.row, "column": cell.column, "model": cell.label, "seed": cell.fit.seed, **store.result(cell)}
            for cell in chosen
        ]
    )
    summary = summarise(rows, None if quick else name)
    text = markdown(summary)
    with replacing(stem.with_suffix(".csv")) as scratch:
        summary.to_csv(scratch, index=False)
    with replacing(stem.with_suffix(".md")) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")
    if experiment.picture and "value" in rows:
        getattr(figures, experiment.picture)(rows.dropna(subset="value"), stem)
    return text


class _Store:
    """Cells and models, each in a file that is named by a hash of its settings, the outside data and the code."""

    def __init__(self, folder: Path, inputs: dict[str, Any]) -> None:
        self.folder, self.inputs, self.code = folder, inputs, _code_mark(Path(nc.__file__).parent)
        contents = {
            need: data.values if need == "covid" else str(list(data.edges(data=True))) for need, data in inputs.items()
        }
        self.marks = {need: codec.fingerprint(content) for need, content in contents.items()}
        for part in ("cells", "models"):
            (folder / part).mkdir(parents=True, exist_ok=True)

    def cell_path(self, cell: Cell) -> Path:
        key = [cell.fit, cell.test, cell.measure, cell.settings, self.marks.get(cell.needs or ""), self.code]
        return self.folder / "cells" / f"{codec.fingerprint(key)}.json"

    def model_path(self, cell: Cell) -> Path:
        key = [cell.fit, self.marks.get(cell.fit.data.dynamics), self.code]
        return self.folder / "models" / f"{codec.fingerprint(key)}.nodecast"

    def result(self, cell: Cell) -> dict[str, Any]:
        path = self.cell_path(cell)
        return json.loads(path.read_text(encoding="utf-8"))["result"] if path.exists() else {}

    def keep(self, cell: Cell, result: dict[str, Any]) -> None:
        with replacing(self.cell_path(cell)) as scratch:
            scratch.write_text(json.dumps({"settings": asdict(cell), "result": result}), encoding="utf-8")


def _code_mark(package: Path) -> str:
    """The version would not do, as an edited checkout keeps it."""
    files = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".safetensors"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _choose(cells: list[Cell], names: Sequence[str], models: Sequence[str]) -> list[Cell]:
    for model in models:
        require_known(
            "model", model, list(dict.fromkeys(label for cell in cells for label in (cell.label, cell.fit.model)))
        )

    def named(cell: Cell) -> bool:
        words = set(f"{cell.row} {cell.column}".replace(":", "").split())
        return not names or any(words >= set(name.lower().replace("/", " ").split()) for name in names)

    chosen = [
        cell for cell in cells if named(cell) and (not models or cell.label in models or cell.fit.model in models)
    ]
    if not chosen:
        raise NodecastError(
            "No cell matches. A cell is named by words of its row and column, such as "
            f"'{cells[0].row}/{cells[0].column}'."
        )
    return chosen


def _read_inputs(needs: set[str | None], sources: dict[str, Path | None]) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    if "covid" in needs and (covid := sources.get("covid")):
        inputs["covid"] = panel = read_covid(covid, sources.get("mobility"))
        days = panel.axis.labels(panel.times[0])
        if days[0] > pd.Timestamp("2020-09-01") or days[-1] < pd.Timestamp("2020-12-31"):
            raise NodecastError(
                f"{covid} covers {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}. Table I needs 2020-04-12 to 2020-12-31."
            )
    if "proteins" in needs and (proteins := sources.get("proteins")):
        inputs["proteins"] = read_edges(proteins)
    return inputs


def _shrunk(cell: Cell) -> Cell:
    def small(data: Data) -> Data:
        network = {"nodes": QUICK_NODES, "p": max(data.options.get("p", 0), QUICK_DENSITY)}
        return replace(data, runs=min(data.runs, QUICK_RUNS), options=data.options | network)

    options = cell.fit.options | ({"epochs": QUICK_EPOCHS} if "epochs" in options_of(cell.fit.model) else {})
    return replace(cell, fit=replace(cell.fit, data=small(cell.fit.data), options=options), test=small(cell.test))


def _run_missing(name: str, cells: list[Cell], store: _Store, scheduler: str | None) -> None:
    groups: dict[Path, list[Cell]] = {}
    for cell in cells:
        if "value" not in store.result(cell):  # a failure may have been for lack of memory, so it is tried again
            groups.setdefault(store.model_path(cell), []).append(cell)
    paths = list(groups)
    jobs = [Job(group[0].fit, group, nc.load(path) if path.exists() else None) for path, group in groups.items()]
    with progress_bars() as report:
        report(name, 0.0)
        for done, (position, outcome) in enumerate(run_jobs(partial(run_job, store.inputs), jobs, scheduler), 1):
            report(name, done / len(jobs))
            job = jobs[position]
            if isinstance(outcome, Lost):  # not stored, so that the next run tries again
                warn(f"Some cells of {job.fit.model} were not run: {outcome.value}")
                continue
            model, results = outcome
            if model and not job.model:
                model.save(paths[position])
            for cell, result in zip(job.cells, results, strict=True):
                store.keep(cell, result)
