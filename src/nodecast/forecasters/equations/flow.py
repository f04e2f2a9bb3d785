"""Solving a law over a step, and its derivatives there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from nodecast.forecasters.equations.formula import evaluate, meaning
from nodecast.forecasters.equations.law import Drivers, Law, Term
from nodecast.forecasters.equations.space import Points, Space

NUDGE = 1e-6  # of a finite difference, as a share of a typical size
FEWEST_SUBSTEPS, MOST_SUBSTEPS = 2, 16


@dataclass(frozen=True, eq=False)
class Flow:
    """A law in a Space."""

    law: Law
    space: Space
    substeps: int = FEWEST_SUBSTEPS  # of RK4 in a step; a power of two

    def slope(self, points: Points, drivers: Drivers) -> Points:
        state = self.space.state(points)
        return self.law.slope(state, drivers) / self.space.stretch(state)

    def step(
        self,
        points: Points,
        drivers: Drivers,
        gaps: np.ndarray | float,
        bounds: tuple[np.ndarray, np.ndarray],
        held: Bool[np.ndarray, "*#batch node coordinate"] | None = None,
    ) -> tuple[Points, Points]:
        """The points halfway and at the end. Those that are `held` stay where they are."""
        size = gaps / self.substeps if held is None else gaps / self.substeps * ~held

        def moved(change: np.ndarray) -> np.ndarray:
            return np.fmin(np.fmax(points + change, bounds[0]), bounds[1])

        for substep in range(self.substeps):
            if substep == self.substeps // 2:
                halfway = points
            first = size * self.slope(points, drivers)
            second = size * self.slope(moved(first / 2), drivers)
            third = size * self.slope(moved(second / 2), drivers)
            fourth = size * self.slope(moved(third), drivers)
            points = moved((first + 2 * (second + third) + fourth) / 6)
        return halfway, points

    def jacobian(self, points: Points, drivers: Drivers, size: int) -> Float[np.ndarray, "*batch block cell cell"]:
        """The slope's derivatives within blocks of `size` nodes: 1, or all. Cells go by coordinate, then by node."""
        *batch, nodes, coordinates = points.shape
        state = self.space.state(points)
        stretch = np.broadcast_to(self.space.stretch(state), state.shape)
        nudges = NUDGE * self.space.spread * stretch
        jacobian = np.zeros((nodes // size, coordinates, size, coordinates, size, *batch))
        for term in self.law.acting:
            targets = term.nodes[:, 0]
            moving = [name for name in term.names if meaning(name).kind == "state"]
            moving = [name for name in moving if size > 1 or meaning(name).role == 0]
            steps = {name: nudges[..., term.nodes[:, meaning(name).role], meaning(name).key] for name in moving}
            for name, coordinate, change in changes(term, self.law.values(term, state, drivers), steps):
                _, role, key = meaning(name)
                movers = term.nodes[:, role]
                slopes = change / (NUDGE * self.space.spread[movers, key] * stretch[..., targets, coordinate])
                where = targets // size, coordinate, targets % size, key, movers % size
                np.add.at(jacobian, where, np.moveaxis(slopes, -1, 0))
        cells = coordinates * size
        jacobian = np.moveaxis(jacobian.reshape(nodes // size, cells, cells, *batch), (0, 1, 2), (-3, -2, -1)).copy()
        if state is not points:  # in logs, a coordinate also divides its own slope
            logged = np.arange(self.space.variables * size)
            jacobian[..., logged, logged] -= in_blocks(self.slope(points, drivers), size)[..., logged]
        return jacobian


def changes(
    term: Term, values: dict[str, np.ndarray], steps: dict[str, np.ndarray]
) -> Iterator[tuple[str, int, np.ndarray]]:
    """For each name and coordinate, how much each entry changes when the name's value takes its step."""
    for coordinate, formula in term.rates if steps else ():
        before = evaluate(formula, values)
        for name, step in steps.items():
            yield name, coordinate, term.weights * (evaluate(formula, values | {name: values[name] + step}) - before)


def in_blocks(cells: np.ndarray, size: int) -> np.ndarray:
    """From (node, coordinate) to (block, cell), so that a block's measured cells come first."""
    *batch, nodes, coordinates = cells.shape
    by_block = cells.reshape(*batch, nodes // size, size, coordinates)
    return by_block.swapaxes(-1, -2).reshape(*batch, nodes // size, coordinates * size)


def by_node(cells: np.ndarray, size: int) -> np.ndarray:
    *batch, blocks, count = cells.shape
    by_coordinate = cells.reshape(*batch, blocks, count // size, size)
    return by_coordinate.swapaxes(-1, -2).reshape(*batch, blocks * size, count // size)
