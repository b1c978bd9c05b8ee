"""The default model on awkward but ordinary tables, under every loss, beside a constant and `Linear()`.

A setting is a loss, a kind of trouble and a number of rows. Its draws take turns among four true functions, of which
one is exactly linear. `mean` is the setting's mean test loss over that of the better peer, and `worst` is the
largest such ratio of one draw. `held` is the share of the test rows within their 90% intervals.
"""

import argparse
import itertools
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance
from threadpoolctl import threadpool_limits

import modelsel as ms

TEST_ROWS, COLUMNS, THETA, Q = 3000, 4, 2.0, 0.8
AMOUNTS = ("squared", "quantile", "gamma", "tweedie", "poisson", "negative-binomial")
CLASSES = {"logistic": 2, "softmax": 3}
LOSSES = (*AMOUNTS, *CLASSES)
TROUBLES = {
    "noise": LOSSES,
    "tails": AMOUNTS,
    "skewed": LOSSES,
    "zeros": ("squared", "tweedie", "poisson", "negative-binomial"),
    "rare": tuple(CLASSES),
    "weights": LOSSES,
    "copies": LOSSES,
    "outside": LOSSES,
}
TRUTHS = (
    lambda Z: 0.8 * Z[:, 0] - 0.5 * Z[:, 1] + 0.3 * Z[:, 2],
    lambda Z: 1.3 * np.tanh(1.5 * Z[:, 0]) + 0.4 * Z[:, 1],
    lambda Z: 0.6 * Z[:, 0] + 0.9 * np.sin(2 * Z[:, 1]) + 0.3 * np.abs(Z[:, 2]),
    lambda Z: 0.6 * Z[:, 0] + 0.8 * np.tanh(Z[:, 0] * Z[:, 1]) - 0.3 * Z[:, 3],
)


def targets(loss, trouble, signal, rng):
    n = len(signal)
    if loss in CLASSES:
        logits = 1.5 * signal[:, None] * np.linspace(-0.5, 0.5, CLASSES[loss]) * (CLASSES[loss] - 1)
        logits[:, -1] -= 3.5 * (trouble == "rare")
        return (rng.random((n, 1)) > special.softmax(logits, axis=1).cumsum(axis=1)).sum(axis=1)
    if loss in ("squared", "quantile"):
        y = signal + 0.7 * (rng.standard_t(2.5, n) if trouble == "tails" else rng.normal(size=n))
        return np.maximum(y - 1.5, 0) if trouble == "zeros" else y
    mean = np.exp(0.6 * signal + (-1.8 if trouble == "zeros" else 1.2))
    mean *= rng.lognormal(-0.5, 1, n) if trouble == "tails" else 1
    if loss == "gamma":
        return rng.gamma(3, mean / 3)
    if loss == "tweedie":
        return 100 * rng.gamma(2 * rng.poisson(0.6 * mean**0.6), mean**0.4 / 1.2)
    return rng.poisson(mean if loss == "poisson" else rng.gamma(THETA, mean / THETA))


def table(loss, trouble, n_rows, draw):
    """Return X, y and the weights of the training rows, and X and y of the test rows."""
    rng = np.random.default_rng([zlib.crc32(f"{loss} {trouble}".encode()), n_rows, draw])
    while True:
        n_own = n_rows * 2 // 5 if trouble == "copies" else n_rows
        Z = rng.normal(size=(n_own + TEST_ROWS, COLUMNS))
        if trouble == "outside":  # one cell of each test row is up to twice as far out as any training row's
            column, side = rng.integers(COLUMNS, size=TEST_ROWS), rng.integers(2, size=TEST_ROWS)
            ends = np.array([Z[:n_own].min(axis=0), Z[:n_own].max(axis=0)])[side, column]
            Z[n_own + np.arange(TEST_ROWS), column] = ends * rng.uniform(1, 2, TEST_ROWS)
        y = targets(loss, trouble, TRUTHS[draw % len(TRUTHS)](Z) * (trouble != "noise"), rng)
        X = np.exp(1.5 * Z) if trouble == "skewed" else Z
        # Fewer rows of a class, or above 0, are refused.
        counts = (
            np.bincount(y[:n_own], minlength=CLASSES[loss])
            if loss in CLASSES
            else [np.count_nonzero(y[:n_own])]
        )
        if min(counts) >= 3:
            break
    at = rng.permutation(np.arange(n_rows) % n_own)
    weights = rng.lognormal(0, 1.2, n_rows) if trouble == "weights" else None
    return X[at], y[at], weights, X[n_own:], y[n_own:]


def error(loss, y, predicted):
    if loss in CLASSES:
        return -np.log(np.maximum(predicted[np.arange(len(y)), y], 1e-300)).mean()
    if loss == "quantile":
        return mean_pinball_loss(y, predicted, alpha=Q)
    if loss == "negative-binomial":
        return np.mean(
            special.xlogy(y, y / predicted) - (y + THETA) * np.log((y + THETA) / (predicted + THETA))
        )
    return mean_tweedie_deviance(
        y, predicted, power={"squared": 0, "poisson": 1, "tweedie": 1.4, "gamma": 2}[loss]
    )


def constant(loss, y, weights):
    if loss == "quantile":
        return np.quantile(y, Q, weights=weights, method="inverted_cdf")
    return np.average(np.eye(CLASSES[loss])[y] if loss in CLASSES else y, axis=0, weights=weights)


def estimator(loss, model, seed):
    if loss in CLASSES:
        return ms.AdaptiveClassifier(model, random_state=seed)
    return ms.AdaptiveRegressor(model, loss=ms.Quantile(Q) if loss == "quantile" else loss, random_state=seed)


def measure(loss, trouble, n_rows, draw):
    X, y, weights, X_new, y_new = table(loss, trouble, n_rows, draw)
    row = {"loss": loss, "trouble": trouble, "rows": n_rows, "draw": draw}
    row["constant"] = error(loss, y_new, np.array([constant(loss, y, weights)] * len(y_new)))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name, model in (("linear", ms.Linear()), ("default", None)):
            began = time.perf_counter()
            fitted = estimator(loss, model, draw).fit(X, y, weights)
            row["seconds"] = time.perf_counter() - began
            row[name] = error(
                loss, y_new, (fitted.predict_proba if loss in CLASSES else fitted.predict)(X_new)
            )
        if loss not in CLASSES:
            lower, upper = fitted.predict_interval(X_new, 0.9).T
            row["held"] = np.mean((lower <= y_new) & (y_new <= upper))
    return row


def summary(draws):
    draws = draws.assign(worst=draws["default"] / draws[["constant", "linear"]].min(axis=1))
    settings = draws.groupby(["trouble", "loss", "rows"], sort=False)
    means = settings.mean()
    ratios = means["default"] / means[["constant", "linear"]].min(axis=1)
    return pd.DataFrame({"mean": ratios, "worst": settings["worst"].max(), "held": means.get("held")})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=LOSSES)
    parser.add_argument("--troubles", nargs="+", choices=TROUBLES, default=list(TROUBLES))
    parser.add_argument("--rows", nargs="+", type=int, default=[40, 300, 1000])
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--first-draw", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, help="a CSV file for the figures of each draw")
    options = parser.parse_args()
    numbers = range(options.first_draw, options.first_draw + options.draws)
    work = [
        delayed(measure)(loss, trouble, n_rows, draw)
        for trouble, loss, n_rows, draw in itertools.product(
            options.troubles, options.losses, options.rows, numbers
        )
        if loss in TROUBLES[trouble]
    ]
    draws = pd.DataFrame(Parallel(options.jobs)(work))
    if options.out:
        draws.to_csv(options.out, index=False)
    found = summary(draws)
    print(found.unstack("rows", sort=False).to_string(float_format="%.3f"))
    mean, worst = found[["mean", "worst"]].max()
    print(f"{len(found)} settings: the highest mean is {mean:.3f}, and the worst draw {worst:.3f}")
