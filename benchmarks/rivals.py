"""What a user would try instead. Each gives (origin, step, node), or for Chronos-2 deciles in front of that."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from public_sets import Contest

DECILES = [tenth / 10 for tenth in range(1, 10)]
LAGS, LAGS_ACROSS = 28, 5
PENALTIES = np.logspace(-4, 6, 21)
MOST_EXAMPLES = 200_000
ETS_CONTEXT, LONGEST_ETS_SEASON, CHRONOS_CONTEXT = 512, 24, 1024


class Lagged:
    """Windows and the changes that follow them, as (example, node, step), in each node's standard deviations."""

    def __init__(self, contest: Contest) -> None:
        lags = contest.window or min(LAGS, contest.learnt.shape[1] // 3)
        self.spreads = np.maximum(contest.learnt.std((0, 1)), 1e-9)
        stretches = np.concatenate(sliding_window_view(contest.learnt / self.spreads, lags + contest.horizon, 1))
        self.windows, self.changes = stretches[..., :lags], stretches[..., lags:] - stretches[..., [lags - 1]]
        self.latest = np.array([(history[-lags:] / self.spreads).T for history in contest.histories])

    def forecast(self, changes: np.ndarray) -> np.ndarray:
        return (self.latest[..., -1:] + changes.reshape(*self.latest.shape[:2], -1)).mT * self.spreads


def last_value(contest: Contest) -> np.ndarray:
    return np.array([history[[-1] * contest.horizon] for history in contest.histories])


def last_season(contest: Contest) -> np.ndarray:
    shape = contest.truth.shape[1:]
    return np.array([np.resize(history[-contest.season :], shape) for history in contest.histories])


def ridge(contest: Contest) -> np.ndarray:
    from sklearn.linear_model import RidgeCV

    data = Lagged(contest)
    model = RidgeCV(PENALTIES).fit(np.concatenate(data.windows), np.concatenate(data.changes))
    return data.forecast(model.predict(np.concatenate(data.latest)))


def ridge_across(contest: Contest) -> np.ndarray:
    from sklearn.linear_model import RidgeCV

    data = Lagged(contest)
    windows, latest = (part[..., -LAGS_ACROSS:].reshape(len(part), -1) for part in (data.windows, data.latest))
    return data.forecast(RidgeCV(PENALTIES).fit(windows, data.changes.reshape(len(windows), -1)).predict(latest))


def lightgbm(contest: Contest) -> np.ndarray:
    from lightgbm import LGBMRegressor

    def rows(windows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        example, node, lead = np.unravel_index(cells, (*windows.shape[:2], contest.horizon))
        own = windows[example, node]
        return np.column_stack([lead, node, own, own - own[:, -1:], windows.mean(1)[example]])

    data = Lagged(contest)
    cells = np.random.default_rng(0).choice(data.changes.size, min(data.changes.size, MOST_EXAMPLES), replace=False)
    model = LGBMRegressor(num_leaves=63, learning_rate=0.05, n_estimators=400, objective="l1", verbose=-1)
    model.fit(rows(data.windows, cells), data.changes.ravel()[cells])
    return data.forecast(model.predict(rows(data.latest, np.arange(contest.truth.size))))


def auto_ets(contest: Contest) -> np.ndarray:
    from statsforecast.models import AutoETS

    model = AutoETS(contest.season if contest.season <= LONGEST_ETS_SEASON else 1)

    def ahead(series: np.ndarray) -> np.ndarray:
        return model.forecast(series[-ETS_CONTEXT:], contest.horizon)["mean"]

    return np.array([np.apply_along_axis(ahead, 0, history) for history in contest.histories])


def chronos_2(contest: Contest) -> np.ndarray:
    from chronos import Chronos2Pipeline

    model = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    contexts = [np.float32(history[-CHRONOS_CONTEXT:].T) for history in contest.histories]
    return np.stack([answer.numpy().T for answer in model.predict_quantiles(contexts, contest.horizon, DECILES)[0]], 1)


def rivals_for(contest: Contest) -> list[Callable[[Contest], np.ndarray]]:
    for_long_series = [] if contest.window else [last_season, auto_ets]
    return [last_value, ridge, ridge_across, lightgbm, chronos_2, *for_long_series]
