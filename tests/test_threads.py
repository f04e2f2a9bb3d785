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
