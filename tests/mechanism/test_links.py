"""Links against series whose truth is known: none where time alone moves the nodes, and the true ones otherwise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodecast.data.series import Series
from nodecast.mechanism.links import FOUND, find_links
from nodecast.progress import Monitor
from nodecast.scoring.task import Task

STEPS, NODES = 300, 5
TIME = np.arange(STEPS)[:, None]
UNLINKED = {
    "noise": lambda rng: 0,
    "trends": lambda rng: TIME * rng.uniform(0.05, 0.3, NODES),
    "growth": lambda rng: 50 * np.exp(TIME * rng.uniform(0.002, 0.02, NODES)),
    "a shared shift": lambda rng: rng.uniform(3, 10, NODES) * (rng.integers(80, 220) < TIME),
    "random walks": lambda rng: 3 * rng.standard_normal((STEPS, NODES)).cumsum(0),
    "a shared season": lambda rng: 3 * np.sin(2 * np.pi * TIME / 26.3 + rng.random(NODES)),
    "a growing season": lambda rng: TIME / 5 * (1 + 0.3 * np.sin(2 * np.pi * TIME / 12 + rng.random(NODES))),
    "a cause that was not measured": lambda rng: rng.standard_normal((STEPS, 1)).cumsum(0),
}


def matrices(values, window=None):
    """Weights and stabilities, as [target, source]."""
    series = Series.from_runs([(np.arange(len(values), dtype=float), values[..., None])], 1, 0)
    links = find_links(Task.split(series, 4, window, "mae", True, 0, Monitor()), None)
    weights, stability = np.zeros((2, series.nodes, series.nodes))
    np.put_along_axis(weights, links.sources, links.weights, 1)
    np.put_along_axis(stability, links.sources, links.stability, 1)
    return weights, stability


def driven(links, rng):
    values = rng.standard_normal((STEPS, len(links)))
    for t in range(1, STEPS):
        values[t] += 0.5 * values[t - 1] + links @ values[t - 1]
    return values


@pytest.mark.parametrize("kind", UNLINKED)
def test_what_moves_nodes_together_is_not_a_link(kind):
    found = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        values = 100 + UNLINKED[kind](rng) + rng.standard_normal((STEPS, NODES))
        found += np.sum(matrices(values, window=12 if seed % 2 else None)[1] >= FOUND)
    assert found <= 1  # of 100 pairs


@pytest.mark.parametrize("kind", ["noise", "trends", "a shared season"])
def test_true_links_are_found_through_a_trend_or_a_season(kind):
    rng, links = np.random.default_rng(0), np.zeros((NODES, NODES))
    links[[1, 2, 4], [0, 0, 3]] = 0.6, -0.6, 0.6
    weights, stability = matrices(100 + UNLINKED[kind](rng) + driven(links, rng))
    np.testing.assert_array_equal(np.where(stability >= FOUND, np.sign(weights), 0), np.sign(links))


def test_a_hub_is_not_taken_for_a_cause_that_was_not_measured():
    links = np.zeros((9, 9))
    links[1:, 0] = 0.6
    found = np.array([matrices(50 + driven(links, np.random.default_rng(seed)))[1] >= FOUND for seed in range(3)])
    assert found[:, links > 0].mean() > 0.9 and not found[:, links == 0].any()


def test_among_shared_shocks_the_link_that_weighs_most_is_the_one_that_is_found():
    rng, links = np.random.default_rng(0), np.zeros((9, 9))
    links[1, 0] = 0.7
    weights, stability = matrices(50 + driven(links, rng) + 2 * driven(np.zeros((1, 1)), rng))
    np.testing.assert_array_equal(stability >= FOUND, links > 0)
    assert np.abs(weights).argmax() == links.argmax()


def test_a_steady_link_that_barely_counts_is_not_found():
    source, other, noise = np.random.default_rng(0).standard_normal((3, STEPS))
    target = np.roll(source + 0.01 * other, 1) + 1e-3 * noise
    weights, stability = matrices(50 + np.column_stack([source, other, target]))
    assert stability[2, 0] == 1 and stability[2, 1] < FOUND and abs(weights[2, 1]) < 0.03


@given(
    lengths=st.lists(st.integers(3, 130), min_size=1, max_size=5),
    nodes=st.integers(2, 6),
    blanks=st.sampled_from([0, 0.3, 0.9]),
    first=st.sampled_from(["usual", "constant", "blank", "a copy"]),
    uneven=st.booleans(),
)
def test_any_short_or_ragged_data_gives_finite_links(lengths, nodes, blanks, first, uneven):
    rng, runs = np.random.default_rng(0), []
    for length in lengths:
        values = np.where(rng.random((length, nodes, 1)) < blanks, np.nan, rng.standard_normal((length, nodes, 1)))
        values[:, 0] = {"usual": values[:, 0], "constant": 7, "blank": np.nan, "a copy": values[:, 1]}[first]
        runs.append((np.cumsum(rng.uniform(0.5, 1.5, length)) if uneven else np.arange(float(length)), values))
    links = find_links(Task.split(Series.from_runs(runs, 1, 0), 1, None, "mae", True, 0, Monitor()), None)
    assert np.isfinite(links.weights).all()
    assert np.all((links.stability >= 0) & (links.stability <= 1))
    assert not any(links.lists(node, node) for node in range(nodes))
    if first in ("constant", "blank"):
        assert not any(links.lists(0, node) or links.lists(node, 0) for node in range(nodes))
