"""One browser for all the tests of the page, and a small world whose answers are known."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nodecast as nc
from nodecast.mechanism.links import Links

DESKTOP, PHONE = {"width": 1300, "height": 900}, {"width": 390, "height": 844}


@pytest.fixture(scope="module")  # no longer, as Playwright's event loop would be in the way of Dask's
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(chromium, tmp_path):
    """Write a report and open it offline. No page may log an error, or ask for anything but its own file."""
    problems, contexts = [], []

    def opened(*arguments, phone=False, scripts=True, **options):
        nc.write_report(tmp_path / "report.html", *arguments, **options)
        device = {"viewport": PHONE if phone else DESKTOP, "has_touch": phone, "is_mobile": phone}
        contexts.append(chromium.new_context(offline=True, java_script_enabled=scripts, **device))
        page = contexts[-1].new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture(scope="session")
def states():
    """Weekly waves. In the next 4 weeks Texas will climb by 400 and Ohio by 100, Utah sink by 60, and Alabama stay."""
    heights = {"Alabama": 0, "Texas": 400, "Ohio": 100, "Utah": -60}
    wave = np.sin(2 * np.pi * np.arange(-119, 1) / 16)
    values = 1000 + wave[:, None] * list(heights.values()) + np.random.default_rng(0).normal(0, 1, (120, 4))
    values[-1] = values[:, 0] = 1000
    weeks = pd.date_range("2022-01-01", periods=120, freq="7D")
    return nc.Panel.from_array(values, weeks, list(heights), variables=["admissions"])


@pytest.fixture(scope="session")
def with_links():
    """Give a model the links `{(source, target): (weight, stability)}`."""

    def linked(model, links):
        nodes = model.schema.nodes
        weights, stability = np.zeros((2, len(nodes), len(nodes)))
        for (source, target), link in links.items():
            cell = nodes.index(target), nodes.index(source)
            weights[cell], stability[cell] = link
        return replace(model, links=Links(np.indices(weights.shape)[1], weights, stability, "regression"))

    return linked


@pytest.fixture(scope="session")
def states_model(states, with_links):
    links = {("Ohio", "Texas"): (0.5, 0.9), ("Texas", "Utah"): (-0.25, 1.0), ("Alabama", "Texas"): (0.1, 0.3)}
    return with_links(nc.fit(states, 4, model="ridge"), links)


@pytest.fixture(scope="session")
def states_backtest(states):
    return nc.backtest(states, 4, "ridge", folds=3)


@pytest.fixture(scope="session")
def treated():
    """A model, its data, and a what-if in which a dose of 1 adds 10 to each of three plots."""
    rng = np.random.default_rng(0)
    dose = rng.integers(0, 2, (154, 1)).repeat(3, 1)
    values = np.stack([50 + 10 * dose + rng.normal(0, 0.1, dose.shape), dose], -1)[None]
    values[0, -4:] = [np.nan, 0]
    panel = nc.Panel.from_array(values, nodes=["east", "north", "west"], variables=["growth", "dose"], known="dose")
    model = nc.fit(panel, 4, model="ridge")
    return model, panel, model.forecast(panel, covariates={"dose": 1})
