"""How often 90% intervals for observations hold the target, on your own tables or in simulations.

Each argument is FILE:TARGET or FILE:TARGET:LOSS. Without any, the simulations run. Their coverage is also given
for the quietest and the noisiest quarter of the test rows, by the true noise.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, TimeSeriesSplit
from threadpoolctl import threadpool_limits

import modelsel as ms

LEVEL = 0.9
TEST_ROWS = 4000
MODELS = {"default": {}, "linear": {"model": "linear"}, "terms": {"terms": "auto"}, "net": {"model": "mlp"}}


def holds(estimator, X, y):
    """Whether each row's interval holds its target, and the interval's width."""
    lower, upper = estimator.predict_interval(X, LEVEL).T
    return (lower <= y) & (y <= upper), upper - lower


def on_table(argument, settings):
    """Over five folds. Of a large table, only the first is tested."""
    path, target, loss = [*argument.split(":"), "squared"][:3]
    X = pd.read_csv(path)
    y = X.pop(target).to_numpy(float)
    folds, found = list(KFold(5, shuffle=True, random_state=0).split(X)), []
    for train, test in folds[: 1 if len(y) > 4000 else 5]:
        estimator = ms.AdaptiveRegressor(loss=loss, random_state=0, **settings).fit(X.iloc[train], y[train])
        found.append(holds(estimator, X.iloc[test], y[test]))
    held, widths = np.hstack(found)
    row = {"rows": len(y), "coverage": held.mean(), "width / sd": widths.mean() / y.std()}
    return pd.Series(row, name=Path(path).stem)


def draw(name, rng, n_rows, first_row=0):
    """X, y, each row's true noise, and the groups if there are any."""
    X = rng.uniform(-1, 1, (n_rows, 6))
    signal, normal = 2 * X[:, 0] + X[:, 1] - X[:, 2], rng.normal(size=n_rows)
    rate, by_column = np.exp(0.5 + 0.6 * signal), np.exp(X[:, 3])
    match name:
        case "constant noise":
            return X, signal + normal, by_column, None
        case "noise by a column":
            return X, signal + by_column * normal, by_column, None
        case "noise by the mean":
            noise = 0.1 + 0.2 * (signal + 4)
            return X, signal + noise * normal, noise, None
        case "noise at both ends":
            noise = 0.2 + 2 * X[:, 3] ** 2
            return X, signal + noise * normal, noise, None
        case "noise in a step":
            noise = np.where(X[:, 3] > 0, 1.5, 0.3) + 1e-6 * X[:, 4]
            return X, signal + noise * normal, noise, None
        case "noise by three columns":
            noise = np.exp(0.6 * (X[:, 1] + X[:, 3] - X[:, 4]))
            return X, signal + noise * normal, noise, None
        case "skewed noise":
            return X, signal + by_column * (rng.exponential(size=n_rows) - 1), by_column, None
        case "heavy tails":
            return X, signal + by_column * rng.standard_t(2, n_rows), by_column, None
        case "poisson":
            return X, rng.poisson(rate), rate, None
        case "negative-binomial":
            return X, rng.poisson(3 * rate * rng.gamma(1.5, 1 / 1.5, n_rows)), rate, None
        case "tweedie":
            return X, rng.gamma(rng.poisson(np.sqrt(rate) / 2), np.sqrt(rate)), rate, None
        case "gamma":
            return X, rate * rng.gamma(2, 0.5, n_rows), rate, None
        case "groups":  # two columns are the same throughout a group, so a model can learn its effect by them
            groups = np.arange(n_rows) // 10
            X[:, 4:] = X[groups * 10, 4:]
            return (
                X,
                signal + by_column * (normal[groups * 10] + rng.normal(size=n_rows)) / 2,
                by_column,
                groups,
            )
        case "time order":  # the slope of one column drifts
            slope = (first_row + np.arange(n_rows) * (0.05 if first_row else 1)) / 500
            return X, signal + slope * X[:, 4] + by_column * normal, by_column, None


SIMULATIONS = [
    *("constant noise", "noise by a column", "noise by the mean", "noise at both ends", "noise in a step"),
    *("noise by three columns", "skewed noise", "heavy tails", "groups", "time order"),
]
LOSSES = ["poisson", "negative-binomial", "tweedie", "gamma"]


def on_simulation(name, settings, n_rows, n_draws):
    found = []
    for seed in range(n_draws):
        rng = np.random.default_rng(seed)
        X, y, _, groups = draw(name, rng, n_rows)
        estimator = ms.AdaptiveRegressor(
            loss=name if name in LOSSES else "squared",
            validation=TimeSeriesSplit(4) if name == "time order" else None,
            random_state=seed,
            **settings,
        ).fit(X, y, groups=groups)
        X, y, noise, _ = draw(name, rng, TEST_ROWS, n_rows)
        quarters = holds(estimator, X, y)[0][np.argsort(noise)].reshape(4, -1).mean(axis=1)
        found.append([quarters.mean(), quarters[0], quarters[-1]])
    found = np.array(found)
    figures = [*found.mean(axis=0), found[:, 1:].min(), found[:, 1:].max()]
    return pd.Series(figures, ["all", "quietest", "noisiest", "lowest quarter", "highest quarter"], name=name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--model", choices=MODELS, default="default")
    parser.add_argument("--rows", type=int, default=1000, help="to train on, in a simulation")
    parser.add_argument("--draws", type=int, default=10)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = MODELS[given.model]
    with threadpool_limits(1):
        if given.tables:
            table = pd.DataFrame([on_table(each, chosen) for each in given.tables])
            table.loc["mean"] = table.mean()
        else:
            table = pd.DataFrame(
                [on_simulation(each, chosen, given.rows, given.draws) for each in SIMULATIONS + LOSSES]
            )
    print(table.round(3).to_string())
