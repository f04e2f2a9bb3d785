"""Laws in which each node has one more variable than is measured."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from nodecast.forecasters.equations.law import Rates
from nodecast.forecasters.equations.library import ANCHORED, FIXED, SPARSE, Constant, Family, Form, own_forms
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.space import ADDITIVE, COUNTS, Space

# An outbreak in which each case infects two peaks at this share of the population, and its curve is so many mean
# durations of an infection wide. They only start the search.
PEAK_SHARE, PEAK_WIDTH = 0.16, 5.0
FIRST_SUSCEPTIBLE, LATER_SUSCEPTIBLE = (1.0, 0.01), (0.6, 0.2)  # a mean and a deviation
RECOVERY_RATE = 0.4  # at first, as a share of the node's angular frequency
FIRST_PULL = 0.05  # per step, towards an oscillator's amplitude
CLOSE = 0.1  # the doubt of an oscillator's centre and amplitude, which its mean and spread nearly give
PADDING = 4  # of a spectrum, for a finer grid of frequencies


@dataclass(frozen=True)
class Hidden:
    build: Callable[[Segments, Space], tuple[Family, Space]]  # a node's own terms, and a Space with the coordinate
    links: tuple[Form, ...]  # laws of interaction of its own
    interactions: tuple[str, ...]  # and those of the library that suit it
    kinds: tuple[str, ...]  # of noise
    amounts: bool = False


def _infection(carrier: str) -> Rates:
    return (0, f"x1 * {carrier}"), (1, f"-x1 * {carrier} / population")


def _susceptible(data: Segments, space: Space) -> tuple[Family, Space]:
    """`x0` are the infected, and `x1` is the share that can still be."""
    infected, ones = space.state(space.guess(data))[..., 0].clip(0), np.ones(data.nodes)
    peaks = infected.max(1).mean(0)
    peaks = data.usual(peaks[:, None])[:, 0]
    peaks = np.where(peaks > 0, peaks, 1.0)
    width = np.median((infected[:, 1:] * data.gaps[..., None]).sum(1).mean(0) / peaks)
    recovery = min(PEAK_WIDTH / max(width, 1), 1) * ones
    forms = (
        Form("infection", _infection("x0"), ANCHORED, 2 * recovery),
        Form("recovery", ((0, "x0"),), ANCHORED, -recovery),
        Form("constant", ((0, "1"),)),
        Form("waning", ((1, "1 - x1"),)),
    )
    family = Family("susceptible", forms, {"population": Constant(peaks / PEAK_SHARE)}, "susceptible")
    first, first_spread, centre, spread = np.outer(FIRST_SUSCEPTIBLE + LATER_SUSCEPTIBLE, ones)
    return family, space.with_hidden(centre, spread, (first, first_spread))


def _recovery(data: Segments, space: Space) -> tuple[Family, Space]:
    """`x1` is a current that `x0` builds up, and that pushes it back."""
    frequency, centre, spread = _frequencies(data, space), space.centre[:, 0], space.spread[:, 0]
    forms = (
        Form("current", ((0, "x1"),), FIXED, -np.ones(data.nodes)),
        Form("activation", ((1, "x0"),), ANCHORED, frequency**2),
        Form("decay", ((1, "x1"),), ANCHORED, -RECOVERY_RATE * frequency),
        Form("constant", ((1, "1"),), start=-(frequency**2) * centre),
    )
    family = Family("recovery", forms + own_forms(data), hidden="recovery")
    return family, space.with_hidden(0 * centre, frequency * spread, (0 * centre, 2 * frequency * spread))


def _turning(speed: str) -> Rates:
    return (0, f"x1 * {speed}"), (1, f"(centre - x0) * {speed}")


def _quadrature(data: Segments, space: Space) -> tuple[Family, Space]:
    """`x0` is the sine of a phase about a centre, and `x1` its cosine."""
    centre, spread = space.centre[:, 0], space.spread[:, 0]
    slack = "(1 - ((x0 - centre)**2 + x1**2) / amplitude**2)"
    pull = ((0, f"(x0 - centre) * {slack}"), (1, f"x1 * {slack}"))
    forms = (
        Form("rotation", ((0, "x1"), (1, "centre - x0")), ANCHORED, _frequencies(data, space)),
        Form("pull", pull, ANCHORED, np.full(data.nodes, FIRST_PULL)),
    )
    constants = {"centre": Constant(centre, spread, CLOSE), "amplitude": Constant(np.sqrt(2) * spread, None, CLOSE)}
    family = Family("quadrature", forms, constants, "quadrature")
    return family, space.with_hidden(0 * centre, spread, (0 * centre, 2 * spread))


def _frequencies(data: Segments, space: Space) -> Float[np.ndarray, " node"]:
    """Each node's strongest, in radians a step."""
    waves = np.nan_to_num(data.values[..., 0] - space.centre[:, 0])
    count = PADDING * waves.shape[1]
    power = (np.abs(np.fft.rfft(waves, count, axis=1)) ** 2).sum(0)
    return 2 * np.pi * (1 + power[1:].argmax(0)) / count / data.gaps[data.gaps > 0].mean()


SINE_OF_PHASES = "((y0 - centre_y) * x1 - y1 * (x0 - centre)) / (amplitude * amplitude_y)"
HIDDEN = {
    "susceptible": Hidden(_susceptible, (Form("sir", _infection("y0"), SPARSE),), (), (ADDITIVE, COUNTS), amounts=True),
    "recovery": Hidden(_recovery, (), ("diffusion", "linear", "sigmoid"), (ADDITIVE,)),
    "quadrature": Hidden(
        _quadrature, (Form("kuramoto", _turning(SINE_OF_PHASES), SPARSE),), ("diffusion",), (ADDITIVE,)
    ),
}
