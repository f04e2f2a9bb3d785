"""Checkpoints and compiler options, on a least-squares fit whose answer is known."""

import jax
import numpy as np
import pytest

import nodecast as nc
from nodecast.nn import parallel
from nodecast.nn.parallel import compiled
from nodecast.nn.train import Optimiser, cosine, train
from nodecast.progress import Monitor


def loss(net, goal):
    return ((net - goal) ** 2).sum()


def trained(folder, size=3):
    start, goal = np.zeros(size, np.float32), np.arange(size, dtype=np.float32)
    return train(start, loss, lambda step: (goal,), cosine(0.1, 200), Optimiser(), Monitor(checkpoints=folder), "net")


@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:-4] + b"oops", lambda data: data[::-1]],
    ids=["empty", "cut off", "changed", "garbled"],
)
def test_a_damaged_checkpoint_is_trained_again(spoil, tmp_path):
    whole, path = trained(tmp_path), tmp_path / "net.state"
    np.testing.assert_allclose(whole, [0, 1, 2], atol=0.01)
    path.write_bytes(spoil(path.read_bytes()))
    np.testing.assert_array_equal(trained(tmp_path), whole)


def test_another_nets_checkpoint_is_not_taken(tmp_path):
    trained(tmp_path, 2)
    np.testing.assert_array_equal(trained(tmp_path), trained(None))


def test_an_unusable_folder_costs_only_the_checkpoints(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(nc.NodecastWarning, match="Cannot write checkpoints"):
        np.testing.assert_array_equal(trained(tmp_path / "file" / "fit"), trained(None))


def test_an_option_that_xla_lacks_is_left_out():
    assert parallel._compile(("xla_cpu_no_such_option", True), lambda x: x + 1)(1) == 2
    assert parallel._applies(("xla_cpu_enable_fast_math", False))


def test_only_a_cpu_gets_cpu_options(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert not parallel._applies.__wrapped__(parallel.WIDEST_VECTORS)


def test_matrix_products_keep_full_precision_and_the_callers_setting_stays():
    programs = []

    def traced(x):
        programs.append(str(jax.make_jaxpr(lambda y: y @ y)(x)))
        return x

    with jax.default_matmul_precision("bfloat16"):
        compiled(traced)(np.eye(2, dtype=np.float32))
        assert jax.config.jax_default_matmul_precision == "bfloat16"
    assert "HIGHEST" in programs[0]
