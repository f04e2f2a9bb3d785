"""What pytest holds the code to, beyond the tests' own assertions."""

from typing import Any, get_args

from beartype import beartype
from jaxtyping import AbstractArray

# The packages and modules whose jaxtyping annotations are checked at every call. "nodecast" would be all of them.
SHAPES_CHECKED = [
    "nodecast.analysis",
    "nodecast.forecasters.network_ode",
    "nodecast.forecasters.published",
    "nodecast.mechanism",
    "nodecast.nn.baselines",
    "nodecast.nn.latent",
    "nodecast.nn.layers",
    "nodecast.nn.network",
    "nodecast.nn.pooled",
    "nodecast.nn.solve",
    "nodecast.forecasters.chronos",
    "nodecast.forecasters.prior",
    "nodecast.nn.prior",
    "nodecast.nn.prior_training",
    "nodecast.nn.train",
    "nodecast.paper",
    "nodecast.pipeline.scenario",
    "nodecast.report",
    "nodecast.simulation.worlds",
]

# The folders and files of tests/ in which a warning is an error, unless the test expects it. "." would be all of them.
WARNINGS_ARE_ERRORS = [
    "analysis",
    "cli",
    "forecasters/test_network_ode.py",
    "mechanism/test_cuts.py",
    "mechanism/test_links.py",
    "nn/test_fields.py",
    "nn/test_observer.py",
    "forecasters/test_chronos.py",
    "forecasters/test_prior_properties.py",
    "forecasters/test_prior_skill.py",
    "nn/test_training_loop.py",
    "paper",
    "report",
    "simulation/test_worlds.py",
    "test_checkout.py",
    "test_docs.py",
    "test_files.py",
    "test_resources.py",
    "test_strictness.py",
    "test_threads.py",
]


def check_arrays(function):
    """A typechecker for jaxtyping. Other types are mypy's, and a user's wrong argument must reach our own error."""
    hints = function.__annotations__
    listed = any(f"{function.__module__}.".startswith(f"{name}.") for name in SHAPES_CHECKED)
    if not listed or not any(map(_holds_array, hints.values())):
        return function
    function.__annotations__ = {name: hint if _holds_array(hint) else Any for name, hint in hints.items()}
    return beartype(function)


def _holds_array(hint):
    return (isinstance(hint, type) and issubclass(hint, AbstractArray)) or any(map(_holds_array, get_args(hint)))
