"""Cox's model beside R's: a wide lasso against cv.glmnet, and many rows against coxph.

    uv run python benchmarks/survival.py lasso
    uv run python benchmarks/survival.py rows

It needs R with survival, glmnet and jsonlite. Both sides use one core. cv.glmnet gets only the upper part of its usual
path, which holds the best penalty. The rest would take it minutes.
"""

import resource
import sys
import time
import warnings

import numpy as np
import pandas as pd
from r import run_r

import modelsel as ms

GLMNET = """
suppressMessages({library(glmnet); library(survival)})
set.seed(0)
X <- as.matrix(X)
outcome <- Surv(y$time, y$event)
seconds <- system.time(fit <- cv.glmnet(X, outcome, family="cox", nlambda=45, lambda.min.ratio=0.13))[[3]]
answer <- list(seconds=seconds, slopes=as.vector(coef(fit, s="lambda.min")))
"""
COXPH = """
library(survival)
seconds <- system.time(fit <- coxph(Surv(y$time, y$event) ~ ., X))[["elapsed"]]
answer <- list(seconds=seconds, slopes=as.vector(coef(fit)))
"""


def draw(rng, n_rows, slopes, correlation=0.0):
    """About a third of the rows are censored, and the times are rounded, so that some are tied."""
    X = rng.normal(size=(n_rows, len(slopes)))
    for at in range(1, len(slopes)) if correlation else ():
        X[:, at] = correlation * X[:, at - 1] + np.sqrt(1 - correlation**2) * X[:, at]
    ends, censored = rng.exponential(np.exp(-X @ slopes)), rng.exponential(3, n_rows)
    y = pd.DataFrame({"time": np.minimum(ends, censored).round(4) + 1e-4, "event": 1 * (ends < censored)})
    return pd.DataFrame(X, copy=False).add_prefix("x"), y


def timed(model, X, y):
    began = time.perf_counter()
    return model.set_params(n_jobs=1, random_state=0).fit(X, y), time.perf_counter() - began


def lasso():
    """The error is the mean squared one of the log relative hazard on new rows."""
    for seed, (n_true, correlation) in enumerate([(10, 0.0), (10, 0.7), (30, 0.0), (30, 0.7)]):
        rng, slopes = np.random.default_rng(seed), np.zeros(10_000)
        slopes[rng.choice(len(slopes), n_true, replace=False)] = rng.choice([-1.5, 1.5], n_true) / n_true**0.5
        (X, y), new = draw(rng, 500, slopes, correlation), draw(rng, 2000, slopes, correlation)[0]
        model, seconds = timed(ms.AdaptiveSurvival(regularizer="lasso"), X, y)
        theirs = run_r(GLMNET, X=X, y=y)
        errors = [
            np.var(each - new @ slopes) for each in (model.predict(new), new @ np.array(theirs["slopes"]))
        ]
        print(
            f"{n_true} true inputs, correlation {correlation}: error {errors[0] / errors[1]:.3f} of cv.glmnet's, "
            f"in {seconds:.1f} s, {seconds / theirs['seconds']:.2f} of its time",
            flush=True,
        )


def rows():
    for n_rows in (10_000, 100_000, 1_000_000):
        X, y = draw(np.random.default_rng(0), n_rows, np.linspace(-0.3, 0.3, 20))
        model, seconds = timed(ms.AdaptiveSurvival(terms=" + ".join(X.columns)), X, y)
        linear = timed(ms.AdaptiveSurvival(ms.Linear()), X, y)[1]
        peak, theirs = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, run_r(COXPH, X=X, y=y)
        gap = np.abs(model.coefficients()["estimate"] - theirs["slopes"]).max()
        print(
            f"{n_rows:,} rows: terms {seconds:.2f} s, {seconds / theirs['seconds']:.2f} of coxph's time, and within "
            f"{gap:.0e} of its slopes; Linear() {linear:.2f} s; {peak:.2f} GiB",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"lasso": lasso, "rows": rows}[sys.argv[1]]()
