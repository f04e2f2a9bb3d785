"""The docs' Python runs, their commands parse, and their links lead somewhere."""

import re
import shlex
import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import typer

from nodecast.cli import app
from nodecast.forecasters.registry import MODELS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def write_mouse_study():
    days = [0, 0.5, 1, *range(2, 16)]
    samples = pd.DataFrame(
        [(f"{mouse}-{day}", mouse, day) for mouse in range(1, 6) for day in days],
        columns=["sampleID", "subject", "time"],
    )
    samples.to_csv("metadata.tsv", sep="\t", index=False)
    counts = np.random.default_rng(0).poisson(50, (3, len(samples)))
    pd.DataFrame(counts, ["ASV_1", "ASV_2", "ASV_3"], samples["sampleID"]).to_csv("counts.tsv", sep="\t")
    Path("perturbations.tsv").write_text("name\tstart\tend\tsubject\nDiet\t4\t8\t2\nDiet\t4\t8\t3\n")


@pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, weekly, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weekly.to_csv("cases.csv", index=False)
    write_mouse_study()
    examples = types.ModuleType("examples")
    monkeypatch.setitem(sys.modules, "examples", examples)
    if page.name == "data.md":  # the recipe's four folds would take minutes with the neural candidates
        monkeypatch.setattr("nodecast.pipeline.choice._suited", lambda task: ["last-value", "ridge"])
    text = page.read_text(encoding="utf-8")
    with mock.patch.dict(MODELS):
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), vars(examples))
    for line in re.findall(r"^nodecast (.*)", "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)), re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        typer.main.get_command(app).commands[name].make_context(name, words)
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
