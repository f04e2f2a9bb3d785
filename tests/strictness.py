"""Checks every jaxtyping annotation of the source at every call."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Any, get_args

import jaxtyping
from beartype import BeartypeConf, beartype
from jaxtyping import AbstractArray, jaxtyped

_HAS_ARRAYS = {}  # by a function's code, as a nested function is decorated anew at every call of its parent


def install(package):
    """The import hook wraps every function, which costs far more than the checks. It may wrap those with arrays."""
    jaxtyping.jaxtyped = lambda typechecker: partial(_checked, typechecker=typechecker)
    jaxtyping.install_import_hook(package, "strictness.check_arrays")


def _checked(function, typechecker):
    if inspect.isfunction(function) and not _has_arrays(function):
        return function
    return jaxtyped(function, typechecker=typechecker)


def _has_arrays(function):
    if function.__code__ not in _HAS_ARRAYS:
        hints = [_resolved(hint, function.__globals__) for hint in function.__annotations__.values()]
        _HAS_ARRAYS[function.__code__] = any(map(_holds_array, hints))
    return _HAS_ARRAYS[function.__code__]


def _resolved(hint, names):
    with suppress(NameError):  # such as a class that is still being defined
        return eval(hint, names) if isinstance(hint, str) else hint
    return Any


def check_arrays(function):
    """A typechecker for jaxtyping. Other types are mypy's, and a user's wrong argument must reach our own error."""
    hints = function.__annotations__
    if not any(map(_holds_array, hints.values())):
        return function
    function.__annotations__ = {name: hint if _holds_array(hint) else Any for name, hint in hints.items()}
    return beartype(function, conf=BeartypeConf(is_random=False))  # or it would draw from the global generator


def _holds_array(hint):
    return (isinstance(hint, type) and issubclass(hint, AbstractArray)) or any(map(_holds_array, get_args(hint)))
