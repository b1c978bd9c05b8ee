"""Additive models beside R's mgcv, on simulations whose truth is known. It needs R with mgcv and jsonlite.

Everything runs on one thread, and the times leave out starting R and reading files.
"""

import sys
import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from r import run_r
from scipy.special import expit
from threadpoolctl import threadpool_limits

import modelsel as ms

DRAWS, NEW_ROWS = 5, 2000
MOST_ROWS_FOR_GAM = 20_000
CURVES = "s(x0) + s(x1) + s(x2) + s(x3)"
FAMILIES = {
    "squared": "gaussian",
    "logistic": "binomial",
    "poisson": "poisson",
    "gamma": "Gamma(log)",
    "tweedie": "tw",
    "negative-binomial": "nb",
}


class Case(NamedTuple):
    rows: int
    loss: str
    ours: str = CURVES
    theirs: str = CURVES
    levels: int = 0


CASES = {
    "four curves": Case(500, "squared"),
    "two classes": Case(10_000, "logistic"),
    "counts with exposure": Case(10_000, "poisson", f"{CURVES} + exposure(t)", f"{CURVES} + offset(log(t))"),
    "gamma": Case(4000, "gamma"),
    "Tweedie": Case(4000, "tweedie"),
    "negative binomial": Case(4000, "negative-binomial"),
    "surface": Case(4000, "squared", "te(x0, x1)", "te(x0, x1, k=8)"),
    "a curve by level": Case(4000, "squared", "f + s(x2, by=f)", "f + s(x2, by=f)"),
    "curves and 200 levels": Case(4000, "squared", f"{CURVES} + re(g)", f"{CURVES} + s(g, bs='re')", 200),
    "many rows": Case(300_000, "squared"),
}


def truth(case, X, rng):
    """On the scale of the link. The curves are those of Gu and Wahba (1991), at a random strength."""
    peaks = 0.2 * X.x2**11 * (10 * (1 - X.x2)) ** 6 + 10 * (10 * X.x2) ** 3 * (1 - X.x2) ** 10
    by_term = {
        "s(x0)": lambda: rng.uniform(0.1, 0.3) * (2 * np.sin(np.pi * X.x0) + np.exp(2 * X.x1) + peaks - 8),
        "te(": lambda: 2 * np.exp(-(((X.x0 - rng.uniform(0.2, 0.8)) / 0.3) ** 2) - ((X.x1 - 0.4) / 0.4) ** 2),
        "by=f": lambda: np.choose(X.f.cat.codes, [peaks / 5, np.sin(np.pi * X.x2), X.x2]),
        "re(g)": lambda: rng.normal(0, 0.5, case.levels)[X.g],
        "exposure": lambda: np.log(X.t),
    }
    return np.asarray(sum(part() for text, part in by_term.items() if text in case.ours))


def draw(case, seed):
    rng, size = np.random.default_rng(seed), case.rows + NEW_ROWS
    X = pd.DataFrame(rng.random((size, 4))).add_prefix("x")
    X = X.assign(t=rng.uniform(0.2, 3, size), f=pd.Categorical(rng.choice(list("abc"), size)))
    X = X.assign(g=np.arange(size) % max(case.levels, 1), h=rng.integers(500, size=size))
    link = truth(case, X, rng)
    match case.loss:
        case "squared":
            y = rng.normal(link, 0.6)
        case "logistic":
            y = 1 * (rng.random(size) < expit(link))
        case "poisson":
            y = rng.poisson(np.exp(link))
        case "gamma":
            y = np.exp(link) * rng.gamma(3, 1 / 3, size)
        case "tweedie":  # a power of 1.4
            y = rng.gamma(1.5 * rng.poisson(np.exp(0.6 * link)), np.exp(0.4 * link) / 1.5)
        case _:
            y = rng.poisson(np.exp(link) * rng.gamma(3, 1 / 3, size))
    return X[: case.rows], y[: case.rows], X[case.rows :], link[case.rows :]


def with_modelsel(case, X, y, new):
    """The predictions, the ends of their intervals, and the seconds."""
    model = ms.AdaptiveRegressor(loss=case.loss) if case.loss != "logistic" else ms.AdaptiveClassifier()
    began = time.perf_counter()
    model.set_params(terms=case.ours).fit(X, y)
    seconds = time.perf_counter() - began
    lower, upper = model.loss_.link(model.predict_interval(new, 0.95, of="mean")).T
    return (lower + upper) / 2, lower, upper, seconds


def with_r(case, X, y, new):
    """The same for mgcv, with the seconds of `gam` and of `bam`."""
    arguments = f"y ~ {case.theirs}, {FAMILIES[case.loss]}, rows"
    script = f"""
        suppressMessages(library(mgcv))
        rows$g <- factor(rows$g); new$g <- factor(new$g)
        quick <- system.time(fitted <- bam({arguments}, discrete=TRUE))[['elapsed']]
        usual <- if (nrow(rows) <= {MOST_ROWS_FOR_GAM})
            system.time(fitted <- gam({arguments}, method='REML'))[['elapsed']]
        answer <- list(lapply(predict(fitted, new, se.fit=TRUE), as.vector), list(usual, quick))"""
    found, (usual, quick) = run_r(script, rows=X.assign(y=y), new=new)
    link, error = np.array([found["fit"], found["se.fit"]])
    return link, link - 1.96 * error, link + 1.96 * error, usual or np.nan, quick


def measure(case, seed):
    X, y, new, link = draw(case, seed)
    figures = []
    for fit in (with_modelsel, with_r):
        predicted, lower, upper, *seconds = fit(case, X, y, new)
        covered = np.mean((lower < link) & (link < upper))
        figures += [np.mean(np.square(predicted - link)), covered, *seconds]
    return figures


if __name__ == "__main__":
    print("case: error over R's (worst draw); our coverage, R's; our seconds, over gam's and bam's (worst)")
    with threadpool_limits(1):
        measure(CASES["four curves"], 0)  # R's times leave out loading its packages too
        for name in sys.argv[1:] or CASES:
            draws = np.array([measure(CASES[name], seed) for seed in range(DRAWS)])
            error, covered, seconds, their_error, they_covered, usual, quick = draws.T
            print(
                f"{name}: {error.mean() / their_error.mean():.2f} ({(error / their_error).max():.2f}); "
                f"{covered.mean():.3f}, {they_covered.mean():.3f}; {seconds.mean():.2f} s, "
                f"{seconds.sum() / usual.sum():.2f} and {seconds.sum() / quick.sum():.2f} "
                f"({(seconds / quick).max():.2f})",
                flush=True,
            )
