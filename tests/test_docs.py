"""The docs' Python and their commands run, and their links lead somewhere."""

import re
import shlex
import sys
import types
from dataclasses import replace
from pathlib import Path
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from example_hub import write_hub

from nodecast.forecasters.registry import MODELS, spec_of
from nodecast.nn.train import train

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CHEAP_MODELS = ("last-value", "seasonal", "ridge")
WHAT_IF_FLAGS = {"--clamp", "--push", "--cut"}
TRAINING_STEPS = 3


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


def commands(page):
    lines = re.findall(r"^nodecast (.*)", blocks(page, "sh").replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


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


@pytest.fixture
def example_files(weekly, covid_reports, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weekly.to_csv("cases.csv", index=False)
    weekly.assign(date=weekly["date"] - pd.Timedelta(weeks=200)).to_csv("older.csv", index=False)
    write_mouse_study()
    write_hub(".")
    Path("covid-folder").symlink_to(covid_reports)
    nx.write_edgelist(nx.barabasi_albert_graph(12, 2, seed=0), "PP-Pathways_ppi.csv", delimiter=",", data=False)


@pytest.fixture
def short_training(monkeypatch):
    def shortened(net, loss, batch, rates, *others, **options):
        return train(net, loss, batch, rates[:TRAINING_STEPS], *others, **options)

    for name in MODELS:  # import every module that trains
        spec_of(name)
    for name, module in list(sys.modules.items()):
        if name.startswith("nodecast.forecasters.") and vars(module).get("train") is train:
            monkeypatch.setattr(module, "train", shortened)


def try_only_cheap_models(monkeypatch):
    for name in set(MODELS) - set(CHEAP_MODELS):
        monkeypatch.setattr(MODELS[name].replace(":", "."), replace(spec_of(name), suits=lambda task: False))


def made_small(words):
    if words[0] in ("demo", "simulate"):
        return [*words, "--nodes", 6, "--runs", 8]
    if words[0] == "backtest":
        return [*words, "--folds", 1]
    if words[0] == "reproduce":
        return [*words, "--quick"] if "--model" in words else [*words, "--quick", "--model", "ridge"]
    return words


@pytest.fixture
def scheduler():
    from distributed import LocalCluster

    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **place) as cluster:
        yield cluster.scheduler_address


@pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_runs(page, example_files, short_training, monkeypatch):
    examples = types.ModuleType("examples")
    monkeypatch.setitem(sys.modules, "examples", examples)
    if page.name == "data.md":  # each of the recipe's four folds would compile the neural candidates anew
        try_only_cheap_models(monkeypatch)
    with mock.patch.dict(MODELS):
        exec(blocks(page, "python"), vars(examples))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_run(page, invoke, example_files, short_training, monkeypatch, request):
    for words in commands(page):
        if "--scheduler" in words:
            words[words.index("--scheduler") + 1] = request.getfixturevalue("scheduler")
        with monkeypatch.context() as patch:
            if not WHAT_IF_FLAGS & set(words):
                try_only_cheap_models(patch)
            result = invoke(*made_small(words))
        assert result.returncode == 0 and "failed" not in result.stdout + result.stderr, result
        outputs = [words[place + 1] for place, word in enumerate(words) if word in ("-o", "--report")]
        assert all(Path(output).stat().st_size for output in outputs) if outputs else result.stdout, result


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
