"""Additive and mixed models beside R's mgcv and lme4, on simulations whose truth is known.

It needs Rscript with both packages: on the PATH, or named in the variable RSCRIPT. Everything runs on one
thread, and the times leave out starting R and reading files.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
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
    "random slopes": Case(40_000, "squared", "x0 + re(g) + re(x0, by=g)", "x0 + (x0 || g)", 4000),
    "crossed effects": Case(40_000, "squared", "x0 + re(g) + re(h)", "x0 + (1 | g) + (1 | h)", 2000),
    "two classes, 2,000 levels": Case(40_000, "logistic", "x0 + re(g)", "x0 + (1 | g)", 2000),
}


def truth(case, X, rng):
    """On the scale of the link. The curves are those of Gu and Wahba (1991), at a random strength."""
    peaks = 0.2 * X.x2**11 * (10 * (1 - X.x2)) ** 6 + 10 * (10 * X.x2) ** 3 * (1 - X.x2) ** 10
    by_term = {
        "s(x0)": lambda: rng.uniform(0.1, 0.3) * (2 * np.sin(np.pi * X.x0) + np.exp(2 * X.x1) + peaks - 8),
        "te(": lambda: 2 * np.exp(-(((X.x0 - rng.uniform(0.2, 0.8)) / 0.3) ** 2) - ((X.x1 - 0.4) / 0.4) ** 2),
        "by=f": lambda: np.choose(X.f.cat.codes, [peaks / 5, np.sin(np.pi * X.x2), X.x2]),
        "x0 +": lambda: X.x0 - 0.5,
        "re(g)": lambda: rng.normal(0, 0.5, case.levels)[X.g],
        "by=g": lambda: rng.normal(0, 0.7, case.levels)[X.g] * X.x0,
        "re(h)": lambda: rng.normal(0, 0.3, 500)[X.h],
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
    """The same for mgcv or lme4, with the seconds of their usual and their quick fit. lme4 has no intervals."""
    formula, family = f"y ~ {case.theirs}", FAMILIES[case.loss]
    if "|" not in formula:
        package, usual = "mgcv", f"gam({formula}, {family}, rows, method='REML')"
        quick = f"bam({formula}, {family}, rows, discrete=TRUE)"
        usual = usual if case.rows <= MOST_ROWS_FOR_GAM else None
    elif case.loss == "squared":
        package, usual, quick = "lme4", f"lmer({formula}, rows)", None
    else:
        package, usual = "lme4", f"glmer({formula}, rows, {family})"
        quick = f"glmer({formula}, rows, {family}, nAGQ=0)"
    script = [f"suppressMessages(library({package}))", "seconds <- c(usual=NA, quick=NA)"]
    script += [
        f"{name} <- transform(read.csv('{name}.csv'), f=factor(f), g=factor(g))" for name in ("rows", "new")
    ]
    script += [
        f"seconds['{name}'] <- system.time(fitted <- {call})['elapsed']"
        for name, call in (("quick", quick), ("usual", usual))
        if call
    ]
    script += [
        "found <- predict(fitted, new, se.fit=TRUE)"
        if package == "mgcv"
        else "found <- list(predict(fitted, new), NA)"
    ]
    script += [
        "write.csv(cbind(found[[1]], found[[2]], seconds['usual'], seconds['quick']), row.names=FALSE)"
    ]
    with tempfile.TemporaryDirectory() as folder:
        X.assign(y=y).to_csv(Path(folder, "rows.csv"), index=False)
        new.to_csv(Path(folder, "new.csv"), index=False)
        Path(folder, "fit.R").write_text("\n".join(script))
        environment = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
        command = [os.environ.get("RSCRIPT", "Rscript"), "fit.R"]
        printed = subprocess.check_output(command, cwd=folder, env=environment, text=True)
    link, error, usual_seconds, quick_seconds = np.genfromtxt(printed.splitlines()[1:], delimiter=",").T
    return link, link - 1.96 * error, link + 1.96 * error, usual_seconds[0], quick_seconds[0]


def measure(case, seed):
    X, y, new, link = draw(case, seed)
    figures = []
    for fit in (with_modelsel, with_r):
        predicted, lower, upper, *seconds = fit(case, X, y, new)
        covered = np.nan if np.isnan(lower).any() else np.mean((lower < link) & (link < upper))
        figures += [np.mean(np.square(predicted - link)), covered, *seconds]
    return figures


if __name__ == "__main__":
    print(
        "case: error over R's (worst draw); our coverage, R's; our seconds, over R's usual and quick fit (worst)"
    )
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
