"""Speed beside two peers, in one run. Needs the extra `bench`.

python benchmarks/peers.py torch      # the paper's models against plain PyTorch and torchdiffeq
python benchmarks/peers.py chronos    # a fitted `auto` against Chronos-2, on the same history
python benchmarks/peers.py file       # `prior` and `auto` against Chronos-2, from a file to a forecast
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch
from speed import write_cases

import nodecast as nc

LATENT, HEADS, WINDOW, HORIZON = 16, 3, 25, 175
TRAINING_STEPS = 80 * 10


class PlainTagode(torch.nn.Module):
    """The paper's equations as they are printed: a tensor of all pairs, and a solver step for each output time."""

    def __init__(self, attention: bool) -> None:
        super().__init__()
        sizes = {
            "node": (WINDOW, LATENT),
            "decoder": (LATENT, 1),
            "edge": (2 * LATENT, 1),
            "f": (LATENT, LATENT),
            "g": (2 * LATENT, LATENT),
        }
        self.nets = torch.nn.ModuleDict(
            {
                name: torch.nn.Sequential(
                    torch.nn.Linear(inputs, LATENT), torch.nn.ReLU(), torch.nn.Linear(LATENT, outputs)
                )
                for name, (inputs, outputs) in sizes.items()
            }
        )
        self.projections = torch.nn.Parameter(torch.randn(3, 1, HEADS, LATENT, LATENT) / LATENT)
        self.combine = torch.nn.Linear(HEADS * LATENT, LATENT)
        self.attention = attention

    def on_pairs(self, name: str, z: torch.Tensor) -> torch.Tensor:
        receivers = z.unsqueeze(2).expand(-1, -1, z.shape[1], -1)
        return self.nets[name](torch.cat([receivers, receivers.transpose(1, 2)], 3))

    def loss(self, runs: torch.Tensor) -> torch.Tensor:
        from torchdiffeq import odeint_adjoint

        start = self.nets["node"](runs[:, :WINDOW].transpose(1, 2))
        if self.attention:
            learnt = [self.projections, *self.combine.parameters()]
        else:
            edges = self.on_pairs("edge", start) / start.shape[1]
            learnt = [edges, *self.nets["f"].parameters(), *self.nets["g"].parameters()]

        def slope(_: torch.Tensor, z: torch.Tensor) -> torch.Tensor:
            if not self.attention:
                return self.nets["f"](z) + torch.sum(edges * self.on_pairs("g", z), 2)
            query, key, value = z.unsqueeze(1) @ self.projections
            heads = torch.softmax(torch.nn.functional.leaky_relu(query @ key.mT, 0.2), 3) @ value
            return self.combine(torch.cat([head - z for head in heads.unbind(1)], 2))

        states = odeint_adjoint(slope, start, torch.linspace(0, 1, HORIZON), method="rk4", adjoint_params=learnt)
        return torch.nn.functional.mse_loss(self.nets["decoder"](states).squeeze(3).transpose(0, 1), runs[:, WINDOW:])


def against_torch() -> None:
    """Ours is a whole fit, compiling included. PyTorch's is the faster of two steps, times the 800 of a fit."""
    runs = nc.simulate("regulatory")
    train, test = runs.select(slice(120)), runs.select(slice(120, None))
    batch = torch.tensor(train.values[:10, ..., 0], dtype=torch.float32)
    for name in ("tagode", "tagode-ve"):
        plain = PlainTagode(name == "tagode-ve")
        theirs = TRAINING_STEPS * min(timeit.repeat(lambda net=plain: net.loss(batch).backward(), number=1, repeat=2))
        start = time.perf_counter()
        model = nc.fit(train, HORIZON, WINDOW, name)
        ours = time.perf_counter() - start
        error = nc.mape(test.values[:, WINDOW:], model.forecast(test.select(lengths=WINDOW)).values)
        print(f"{name}: {ours:.1f} s against {theirs:.0f} s, {theirs / ours:.0f} times faster; test MAPE {error:.4f}")


def against_chronos() -> None:
    """Nine deciles for 50 nodes, 12 steps ahead of 500. Both are loaded and warm."""
    from chronos import Chronos2Pipeline

    deciles = [step / 10 for step in range(1, 10)]
    system = nc.simulate("neurons", nodes=50, runs=1, steps=512, duration=360, sensor_noise=0.05)
    history, truth = system.select(lengths=500), system.values[0, 500:, :, 0]
    model, pipeline = nc.fit(history, 12), Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    context = [history.values[0, ..., 0].T.astype(np.float32)]
    medians = {
        "auto": lambda: model.forecast(history).quantiles(deciles)[4, 0, ..., 0],
        "Chronos-2": lambda: pipeline.predict_quantiles(context, 12, deciles)[0][0][..., 4].numpy().T,
    }
    seconds = {name: np.median(timeit.repeat(median, number=1, repeat=5)) for name, median in medians.items()}
    for name, median in medians.items():
        print(f"{name}: {1000 * seconds[name]:.1f} ms, MAE {nc.mae(truth, median()):.4f}")
    print(f"{seconds['Chronos-2'] / seconds['auto']:.0f} times faster")


CHRONOS_SCRIPT = """
import pandas as pd
from chronos import Chronos2Pipeline
history = pd.read_csv("cases.csv", index_col=0).to_numpy("float32").T
pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
quantiles = pipeline.predict_quantiles([history], 4, [0.025, 0.1, 0.5, 0.9, 0.975])[0][0]
pd.DataFrame(quantiles.numpy().reshape(-1, 5)).to_csv("theirs.csv")
"""


def from_file_to_forecast() -> None:
    """Whole processes on 53 places × 200 weeks. The better of two, so that weights and compiled code are on disk."""
    ours = "-m nodecast forecast cases.csv --horizon 4 -o ours.csv --model"
    commands = {"Chronos-2": ["-c", CHRONOS_SCRIPT]} | {name: [*ours.split(), name] for name in ("prior", "auto")}
    commands["ridge"] = [*ours.split(), "ridge"]
    commands["a saved auto"] = ["-m", "nodecast", "forecast", "cases.csv", "--from", "model", "-o", "ours.csv"]
    with tempfile.TemporaryDirectory() as folder:
        write_cases(Path(folder, "cases.csv"), 53, 200)
        nc.fit(nc.read(Path(folder, "cases.csv")), 4, progress=False).save(Path(folder, "model"))
        for name, words in commands.items():
            run = partial(subprocess.run, [sys.executable, *words], cwd=folder, check=True, capture_output=True)
            print(f"{name}: {min(timeit.repeat(run, number=1, repeat=2)):.2f} s")


if __name__ == "__main__":
    for peer in sys.argv[1:] or ["torch", "chronos", "file"]:
        {"torch": against_torch, "chronos": against_chronos, "file": from_file_to_forecast}[peer]()
