"""The equations: the paper's six (Tables II and VI), and four systems in which a node's own past is not enough."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import eigs
from scipy.special import expit

State = Float[np.ndarray, "*hidden node"]
Traits = Float[np.ndarray, "2 node"]  # each node's own constants, drawn from U(0.5, 1.5)
Rate = Callable[[State], State]
Start = Callable[[np.random.Generator, int], State]


def uniform(low: float, high: float) -> Start:
    return lambda rng, nodes: rng.uniform(low, high, nodes)


def normal(mean: float, deviation: float) -> Start:
    return lambda rng, nodes: rng.normal(mean, deviation, nodes)


@dataclass(frozen=True)
class Dynamics:
    """`build` turns a network and its nodes' traits into the right-hand side. Only a state's first row is seen."""

    build: Callable[[sparse.csr_array, Traits], Rate]
    start: Start
    duration: float
    shifted_start: Start = normal(6, 1)  # noqa: RUF009
    observe: Rate = np.asarray
    coupled: bool = False  # by default, one sparse network is shared by all runs
    # Suits the traits to a network. It comes before any cut, which must leave the nodes themselves as they are.
    tune: Callable[[sparse.csr_array, Traits], Traits] = lambda links, traits: traits

    @classmethod
    def from_terms(
        cls, f: Rate, g: Callable[[State, State], State], start: tuple[float, float] = (0, 1), duration: float = 5
    ) -> Dynamics:
        """dxᵢ/dt = f(xᵢ) + Σⱼ Aᵢⱼ g(xᵢ, xⱼ) (Eq. 1), from a start that is uniform between two bounds."""

        def build(links: sparse.csr_array, traits: Traits) -> Rate:
            edges = links.tocoo()
            return lambda x: f(x) + np.bincount(edges.row, edges.data * g(x[edges.row], x[edges.col]), len(x))

        return cls(build, uniform(*start), duration)


def _sis(links: sparse.csr_array, traits: Traits) -> Rate:
    return lambda x: (1 - x) * (links @ x) - traits[0] * x


def _sis_recovery(links: sparse.csr_array, traits: Traits) -> Traits:
    """Scaled so that the basic reproduction number is 1.5."""
    root = sparse.diags_array(traits[0] ** -0.5)
    scaled = root @ links @ root
    size = len(traits[0])
    spectrum = np.linalg.eigvals(scaled.toarray()) if size < 50 else eigs(scaled, 1, which="LR", v0=np.ones(size))[0]
    return traits * np.abs(spectrum).max() / 1.5


def _population(links: sparse.csr_array, traits: Traits) -> Rate:
    return lambda x: links @ x.clip(0) ** 0.2 - np.sqrt(x.clip(0))


def _regulatory(links: sparse.csr_array, traits: Traits) -> Rate:
    return lambda x: links @ (x * x / (1 + x * x)) - x


def _mutualistic(links: sparse.csr_array, traits: Traits) -> Rate:
    return lambda x: x * (1 - x * x + links @ (x / (1 + x)))


def neural(slope: float = 1.0, threshold: float = 1.0) -> Dynamics:
    """Wilson-Cowan. The paper gives no τ and μ; its released code uses 1 and 1."""
    return Dynamics(lambda links, traits: lambda x: links @ expit(slope * (x - threshold)) - x, uniform(0, 10), 5)


def _lotka_volterra(links: sparse.csr_array, traits: Traits) -> Rate:
    growth, crowding = traits
    return lambda x: x * (growth - crowding * x - links @ x)


def _half_infected(rng: np.random.Generator, nodes: int) -> State:
    return rng.permutation(np.resize([0.1, 0.8], nodes))


def _outbreak(links: sparse.csr_array, traits: Traits) -> Rate:
    """SIR in towns that infect each other. The state is (infected, susceptible)."""

    def rate(state: State) -> State:
        infected, susceptible = state
        caught = susceptible * ((0.55 + 0.35 * traits[0]) * infected + 0.035 * (links @ infected))
        return np.array([caught - 0.35 * infected, -caught])

    return rate


def _first_cases(rng: np.random.Generator, nodes: int) -> State:
    infected = np.zeros(nodes)
    infected[rng.choice(nodes, max(1, nodes // 8), replace=False)] = 0.015
    return np.array([infected, 1 - infected])


def food_web_rates(links: sparse.csr_array) -> tuple[Float[np.ndarray, " node"], sparse.csr_array]:
    """The r and A of dx/dt = x (r + A x), which rests where every x is 1.

    A link j → i means that i eats j, so the two act on each other with opposite signs.
    """
    effects = sparse.csr_array(0.5 * (links - links.T) - 0.06 * sparse.eye_array(links.shape[0]))
    return -effects.sum(1), effects


def _food_web(links: sparse.csr_array, traits: Traits) -> Rate:
    growth, effects = food_web_rates(links)
    return lambda x: x * (growth + effects @ x)


def _oscillators(links: sparse.csr_array, traits: Traits) -> Rate:
    """Kuramoto, with sin(b − a) expanded so that the sum is two sparse products."""
    return lambda x: 2 * traits[0] + 0.2 * (np.cos(x) * (links @ np.sin(x)) - np.sin(x) * (links @ np.cos(x)))


def _neurons(links: sparse.csr_array, traits: Traits) -> Rate:
    """FitzHugh-Nagumo with gap junctions. The state is (voltage, recovery)."""
    degree = links.sum(1)

    def rate(state: State) -> State:
        voltage, recovery = state
        current = 0.55 * traits[0] + 0.06 * (links @ voltage - degree * voltage)
        return np.array([voltage - voltage**3 / 3 - recovery + current, 0.18 * (voltage + 0.7 - 0.75 * recovery)])

    return rate


def _scattered(rng: np.random.Generator, nodes: int) -> State:
    return np.array([rng.normal(0, 1.1, nodes), rng.normal(0.5, 0.5, nodes)])


PAPER_DYNAMICS = {
    "sis": Dynamics(_sis, _half_infected, 5, normal(0.5, 0.1), tune=_sis_recovery),
    "population": Dynamics(_population, uniform(0, 2), 5),
    "regulatory": Dynamics(_regulatory, uniform(0, 2), 5, normal(6, 0.1)),
    "mutualistic": Dynamics(_mutualistic, uniform(0, 5), 2),
    "neural": neural(),
    "lotka-volterra": Dynamics(_lotka_volterra, uniform(0, 20), 5),
}
COUPLED_DYNAMICS = {
    "outbreak": Dynamics(_outbreak, _first_cases, 28, _first_cases, coupled=True),
    "food-web": Dynamics(
        _food_web, lambda rng, nodes: rng.lognormal(0, 0.45, nodes), 16, uniform(0.2, 3), coupled=True
    ),
    "oscillators": Dynamics(_oscillators, uniform(-np.pi, np.pi), 14, observe=np.sin, coupled=True),
    "neurons": Dynamics(_neurons, _scattered, 42, coupled=True),
}
DYNAMICS = PAPER_DYNAMICS | COUPLED_DYNAMICS
