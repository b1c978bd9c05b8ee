"""`subset` and `auto` beside scikit-learn's tuned lasso and ridge and abess, on sparse and dense truths."""

import sys
import time
import warnings
from typing import NamedTuple

import abess
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import LassoCV, LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import modelsel as ms

TEST_ROWS = 3000


class Case(NamedTuple):
    rows: int
    columns: int
    true: int
    correlation: float
    signal: float  # its variance over the noise's; for classes, the variance of the log odds
    classes: bool = False


CASES = {
    "clear": Case(120, 2000, 8, 0.5, 8),
    "faint": Case(150, 600, 6, 0.2, 1),
    "correlated": Case(300, 300, 10, 0.9, 3),
    "tall": Case(800, 120, 12, 0.5, 1),
    "a third true": Case(200, 150, 50, 0.3, 3),
    "dense, wide": Case(120, 400, 400, 0.5, 3),
    "dense, small": Case(40, 20, 20, 0.3, 3),
    "dense, tall": Case(400, 80, 80, 0.3, 1),
    "two classes": Case(300, 500, 6, 0.3, 9, classes=True),
}


def methods(classes):
    ours = ms.AdaptiveClassifier if classes else ms.AdaptiveRegressor
    logistic = {"cv": 5, "scoring": "neg_log_loss"}
    return {
        "lasso": LogisticRegressionCV(l1_ratios=[1], solver="liblinear", **logistic)
        if classes
        else LassoCV(cv=5),
        "abess": abess.LogisticRegression() if classes else abess.LinearRegression(),
        "ridge": LogisticRegressionCV(**logistic) if classes else RidgeCV(np.logspace(-2, 5, 30)),
        "subset": ours(ms.Linear(), strategy="subset", random_state=0),
        "auto": ours(ms.Linear(), random_state=0),
        "decays": ours(ms.Linear(), strategy=ms.strategy("auto", sparse=False), random_state=0),
    }


def draw(case, seed):
    """The true weights are of unequal size, and at random places."""
    rng = np.random.default_rng(seed)
    shocks = rng.normal(size=(case.rows + TEST_ROWS, case.columns))
    X = lfilter([np.sqrt(1 - case.correlation**2)], [1, -case.correlation], shocks)
    signal = X[:, rng.choice(case.columns, case.true, replace=False)] @ rng.normal(size=case.true)
    signal *= np.sqrt(case.signal) / signal.std()
    y = rng.random(len(X)) < expit(signal) if case.classes else signal + rng.normal(size=len(X))
    return X, y.astype(float)


def measure(case, seed):
    X, y = draw(case, seed)
    test, expected = X[case.rows :], y[case.rows :]
    for name, model in methods(case.classes).items():
        began = time.process_time()
        model.fit(X[: case.rows], y[: case.rows])
        seconds = time.process_time() - began
        if case.classes:
            yield name, seed, log_loss(expected, model.predict_proba(test)), seconds
        else:
            yield name, seed, np.mean((model.predict(test) - expected) ** 2), seconds


def main(draws):
    for label, case in CASES.items():
        rows = [row for seed in range(draws) for row in measure(case, seed)]
        table = pd.DataFrame(rows, columns=["method", "seed", "error", "seconds"]).pivot(
            index="seed", columns="method"
        )
        errors, seconds = table["error"], table["seconds"].sum()
        best = errors[["lasso", "abess"]].mean().idxmin()
        print(label, *(f"{name} {error:.3f}" for name, error in errors.mean().items()), sep="; ")
        for name, peer in (("subset", best), ("auto", best), ("auto", "decays")):
            print(
                f"  {name}: {errors[name].mean() / errors[peer].mean():.2f} of {peer}, "
                f"at worst {(errors[name] / errors[peer]).max():.2f}; "
                f"{seconds[name] / seconds['lasso']:.1f} times the lasso's time",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
