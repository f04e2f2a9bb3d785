"""An outbreak's empty towns are filtered as empty, though noise is far larger than what has reached them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import odeint

from nodecast.forecasters.equations.hidden import HIDDEN
from nodecast.forecasters.equations.law import Law, Term
from nodecast.forecasters.equations.seeding import is_seeded
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.space import ADDITIVE, Noise, Space
from nodecast.forecasters.equations.tracking import Tracker

TOWNS, ROWS, ORIGIN, NOISE = 6, 60, 11, 0.002
OWN, TRAVEL, RECOVERY = 0.45, 0.02, 0.17
NOISES = Noise(np.full((TOWNS, 1), NOISE**2), np.full((TOWNS, 2), 1e-3 * NOISE**2))


def outbreaks(seeds):
    """In a ring of towns, each of which infects the next. A run starts from each row of `seeds`."""

    def rate(state, _):
        infected, susceptible = state.reshape(2, TOWNS)
        caught = susceptible * (OWN * infected + TRAVEL * np.roll(infected, 1))
        return np.append(caught - RECOVERY * infected, -caught)

    clean = np.array([odeint(rate, np.append(seed, 1 - seed), np.arange(ROWS))[:, :TOWNS] for seed in seeds])
    seen = clean + NOISE * np.random.default_rng(0).standard_normal(clean.shape)
    return clean, Segments(
        seen[..., None], np.tile(np.arange(float(ROWS)), (len(seeds), 1)), np.zeros((*seen.shape, 0))
    )


def misses(clean, data):
    """Of the filtered levels at the origin, as a share of the true ones: by a plain filter, and by a seeded one."""
    family, space = HIDDEN["susceptible"].build(data, Space.of(data, ADDITIVE))
    towns, ones = np.arange(TOWNS), np.ones(TOWNS)
    terms = (
        Term("infection", family.forms[0].rates, towns[:, None], OWN * ones),
        Term("recovery", family.forms[1].rates, towns[:, None], -RECOVERY * ones),
        Term("sir", HIDDEN["susceptible"].links[0].rates, np.column_stack([towns, np.roll(towns, 1)]), TRAVEL * ones),
    )
    law, tracker = Law("sir", terms, {"population": ones}, hidden="susceptible"), Tracker(space, NOISES, 2, 0)
    levels = (replace(tracker, seeded=seeded).filtered(law, data)[:, ORIGIN, :, 0] for seeded in (False, True))
    return [np.abs(level / clean[:, ORIGIN] - 1) for level in levels]


def test_towns_that_start_empty_get_what_their_links_bring():
    clean, data = outbreaks(0.015 * np.eye(TOWNS))
    plain, seeded = misses(clean, data)
    assert is_seeded(data, Space.of(data, ADDITIVE), NOISES)
    assert np.quantile(plain, 0.9) > 10 and np.quantile(seeded, 0.9) < 0.1


def test_a_seed_below_the_noise_is_kept_once_it_has_grown():
    seeds = 0.015 * np.eye(TOWNS) + NOISE / 2 * np.roll(np.eye(TOWNS), 3, 1)
    seeded = misses(*outbreaks(seeds))[1]
    assert seeded[seeds > 0].max() < 0.25


@pytest.mark.parametrize("kind", ["every town has cases", "noise about zero"])
def test_other_runs_are_not_taken_for_seeded(kind):
    data = outbreaks(np.full((3, TOWNS), 0.015 if kind == "every town has cases" else 0.0))[1]
    assert not is_seeded(data, Space.of(data, ADDITIVE), NOISES)
