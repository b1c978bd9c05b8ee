"""Rows for each loss with named predictors. Some tests hold R's figures for exactly these draws."""

import numpy as np
import pandas as pd
from scipy.special import expit

import modelsel as ms

SECOND = {
    "normal": "scale",
    "student": "scale",
    "beta": "precision",
    "zero-inflated-poisson": "zero",
    "zero-inflated-negative-binomial": "zero",
}
GRADES = ["poor", "fair", "good", "best"]


def inputs(n_rows, rng):
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)).round(2), columns=["x", "z"])
    groups = rng.integers(15, size=n_rows)
    X = X.assign(k=rng.choice(list("abc"), n_rows), g=[f"g{each}" for each in groups])
    return X, (0.7 * X["x"] + 0.5 * (X["k"] == "b") + 0.6 * np.cos(groups**2)).to_numpy()


def draw(loss, n_rows=300, seed=0):
    """The first predictor follows x, k and g, and the second z. The answer is X and y."""
    rng = np.random.default_rng(seed)
    X, first = inputs(n_rows, rng)
    second = 0.5 * X["z"].to_numpy()
    if loss == "cox":
        ends, censored = rng.exponential(10 * np.exp(-first)), rng.uniform(2, 30, n_rows)
        times = np.ceil(np.minimum(ends, censored))
        starts = np.floor(times * rng.random(n_rows)) * (rng.random(n_rows) < 0.3)
        return X, pd.DataFrame({"time": times, "event": 1 * (ends < censored), "start": starts})
    if loss == "ordinal":
        return X, pd.Series(pd.cut(first + rng.logistic(size=n_rows), [-99, -1, 0.3, 1.5, 99], labels=GRADES))
    if loss == "beta":
        return X, rng.beta(*np.exp(3 + second) * np.array([expit(first), expit(-first)]))
    if loss.startswith("zero"):
        luck = 1 if loss.endswith("poisson") else rng.gamma(4, 1 / 4, n_rows)
        return X, rng.poisson(luck * np.exp(1.3 + first)) * (rng.random(n_rows) > expit(2 * second - 1))
    noise = rng.normal(size=n_rows) if loss == "normal" else rng.standard_t(3, n_rows)
    return X, 500 + 40 * (first + np.exp(second - 1) * noise)


def estimator(loss, **settings):
    if loss == "cox":
        return ms.AdaptiveSurvival(random_state=0, **settings)
    kind = ms.AdaptiveClassifier if loss == "ordinal" else ms.AdaptiveRegressor
    return kind(loss=loss, random_state=0, **settings)


def terms(loss, first, second):
    return {"mean": first, SECOND[loss]: second} if loss in SECOND else first
