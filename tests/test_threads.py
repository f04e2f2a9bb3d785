import subprocess
import sys
import threading

import pytest

from nodecast.threads import in_parallel


def test_results_keep_their_order_and_errors_reach_the_caller():
    assert in_parallel(lambda number: number**2, range(20)) == [number**2 for number in range(20)]
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda number: 1 / number, range(3))


def test_a_nested_call_stays_in_its_thread():
    def stays(_):
        return in_parallel(lambda _: threading.get_ident(), range(3)) == [threading.get_ident()] * 3

    assert all(in_parallel(stays, range(64)))


def test_threads_need_no_jax():
    script = "import sys, nodecast.threads as t; t.in_parallel(abs, [1, 2]); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_forked_child_works_or_says_at_once_what_to_do():
    script = """
import multiprocessing, numpy as np, nodecast as nc
from nodecast.threads import in_parallel

panel = nc.Panel.from_array(np.random.default_rng(0).random((4, 20, 2)))  # with runs, auto needs JAX
models = {}

def fit(name):
    options = {"epochs": 1} if name == "gru" else {}
    models[name] = nc.fit(panel, 2, model=name, **options)
    return forecast(name)

def forecast(name):
    return float(models[name].forecast(panel).values.sum()) + sum(in_parallel(abs, [1, 2]))

def forked(function, name):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(function, [name]).get(100)
        except RuntimeError as error:
            return str(error)

assert fit("ridge") == forked(fit, "ridge")
assert forked(fit, "gru") == fit("gru")
assert forked(fit, "ridge") == fit("ridge")
for function, name in [(forecast, "gru"), (fit, "gru"), (fit, "network-ode"), (fit, "auto")]:
    assert 'get_context("spawn")' in forked(function, name), name
"""
    subprocess.run([sys.executable, "-c", script], check=True)
