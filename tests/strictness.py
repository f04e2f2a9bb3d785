"""Checks every jaxtyping annotation of the source at every call."""

from typing import Any, get_args

from beartype import BeartypeConf, beartype
from jaxtyping import AbstractArray


def check_arrays(function):
    """A typechecker for jaxtyping. Other types are mypy's, and a user's wrong argument must reach our own error."""
    hints = function.__annotations__
    if not any(map(_holds_array, hints.values())):
        return function
    function.__annotations__ = {name: hint if _holds_array(hint) else Any for name, hint in hints.items()}
    return beartype(function, conf=BeartypeConf(is_random=False))  # or it would draw from the global generator


def _holds_array(hint):
    return (isinstance(hint, type) and issubclass(hint, AbstractArray)) or any(map(_holds_array, get_args(hint)))
