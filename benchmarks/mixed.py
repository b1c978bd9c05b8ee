"""Mixed models beside the quicker of lme4 and glmmTMB, on one core. It needs R with both and jsonlite.

Our time is that of `fit`, with its standard errors, tests and intervals. Theirs is that of the fit and its covariance.
A peer counts only if it is as accurate: where we use quadrature, so must it, unless it cannot or that changes nothing.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from r import run_r
from scipy.special import expit
from threadpoolctl import threadpool_limits
from timing import fastest

import modelsel as ms

DRAWS = 3
PLAIN = "x + z + arm"
FAMILIES = {
    "squared": "gaussian",
    "logistic": "binomial",
    "poisson": "poisson",
    "negative-binomial": "nbinom2",
}
SAME = 0.1  # of a standard error


class Case(NamedTuple):
    rows: int
    loss: str
    random: str
    levels: int
    other_levels: int = 50
    sd: float = 0.8


CASES = {
    "intercepts": Case(20_000, "squared", "(1 | g)", 2000),
    "correlated slopes, few rows": Case(5000, "squared", "(x | g)", 500),
    "correlated slopes": Case(50_000, "squared", "(x | g)", 5000),
    "three correlated effects": Case(10_000, "squared", "(x + z | g)", 500),
    "nested": Case(20_000, "squared", "(1 | h/g)", 2000, 200),
    "crossed": Case(40_000, "squared", "(1 | g) + (1 | h)", 3000, 1000),
    "crossed slopes": Case(10_000, "squared", "(x | g) + (x | h)", 200, 100),
    "two classes, groups of five": Case(5000, "logistic", "(1 | g)", 1000, sd=2.0),
    "two classes, correlated slopes": Case(10_000, "logistic", "(x | g)", 300),
    "two classes, crossed": Case(10_000, "logistic", "(1 | g) + (1 | h)", 400, 100),
    "counts, nested": Case(10_000, "poisson", "(1 | h/g)", 1000, 100),
    "negative binomial": Case(10_000, "negative-binomial", "(1 | g)", 500),
}


def draw(case, seed):
    rng, n = np.random.default_rng(seed), case.rows
    g = rng.integers(case.levels, size=n)
    h = g % case.other_levels if "/" in case.random else rng.integers(case.other_levels, size=n)
    X = pd.DataFrame(
        {"x": rng.normal(size=n), "z": rng.random(n), "arm": np.array(list("abc"))[g % 3], "g": g, "h": h}
    )
    link = 0.5 * X.x - 0.7 * X.z + 0.3 * (X.arm == "b")
    for term in case.random.replace("h/g", "h) + (1 | g").split(") + "):
        codes = X[term.strip(")")[-1]]
        intercepts, others, more = rng.normal(0, case.sd, (3, codes.max() + 1))[:, codes]
        link += (
            intercepts + ("x" in term) * X.x * (0.3 * intercepts + 0.5 * others) + ("z" in term) * X.z * more
        )
    targets = {
        "squared": lambda: rng.normal(link),
        "logistic": lambda: rng.binomial(1, expit(link)),
        "poisson": lambda: rng.poisson(np.exp(link)),
        "negative-binomial": lambda: rng.poisson(np.exp(link) * rng.gamma(2, 1 / 2, n)),
    }
    return X, targets[case.loss]()


def peers(case, X, y):
    """For each of R's fits, its seconds, coefficients and standard errors."""
    formula, family = f"y ~ {PLAIN} + {case.random}", FAMILIES[case.loss]
    calls = {"glmmTMB": f"glmmTMB({formula}, d, {family}, REML={str(case.loss == 'squared').upper()})"}
    if case.loss == "squared":
        calls["lmer"] = f"lmer({formula}, d)"
    elif case.loss != "negative-binomial":  # glmer.nb is many times slower than glmmTMB
        calls["glmer"] = f"glmer({formula}, d, {family})"
        if case.random == "(1 | g)":
            calls["glmer with quadrature"] = f"glmer({formula}, d, {family}, nAGQ=9)"
    script = f"""
        suppressMessages({{library(lme4); library(glmmTMB)}})
        d <- transform(d, g=factor(g), h=factor(h))
        warm <- suppressMessages(list(vcov(lmer(y ~ x + (1 | h), d[1:500, ])), glmmTMB(y ~ x + (1 | h), d[1:500, ])))
        plain <- function(x) if (is.list(x)) x$cond else x
        timed <- function(call) {{
            seconds <- system.time({{m <- eval(call); v <- plain(vcov(m))}})[['elapsed']]
            if (seconds < 1) seconds <- min(seconds, replicate(2, system.time(vcov(eval(call)))[['elapsed']]))
            list(seconds, unname(plain(fixef(m))), unname(sqrt(diag(as.matrix(v)))))
        }}
        answer <- lapply(list({", ".join(f"'{name}'=quote({call})" for name, call in calls.items())}), timed)"""
    return run_r(script, d=X.assign(y=y))


def estimator(case):
    terms = f"{PLAIN} + {case.random}"
    if case.loss == "logistic":
        return ms.AdaptiveClassifier(terms=terms)
    return ms.AdaptiveRegressor(terms=terms, loss=case.loss)


def measure(case, seed):
    """Our seconds, the peer's name and seconds, and the largest difference in standard errors."""
    (X, y), model = draw(case, seed), estimator(case)
    (seconds,) = fastest(lambda: model.fit(X, y), repeats=3)
    ours, found = model.coefficients()["estimate"].to_numpy(), peers(case, X, y)
    gaps = {name: np.abs((ours - estimates) / errors).max() for name, (_, estimates, errors) in found.items()}
    name = min([name for name in found if gaps[name] < SAME] or found, key=lambda name: found[name][0])
    return seconds, name, found[name][0], gaps[name]


if __name__ == "__main__":
    print(
        "case: our seconds; the peer and its seconds; our time over its (worst draw); largest difference in errors"
    )
    ratios = []
    with threadpool_limits(1):
        for label in sys.argv[1:] or CASES:
            ours, names, theirs, gaps = map(
                np.array, zip(*(measure(CASES[label], seed) for seed in range(DRAWS)), strict=True)
            )
            ratios.append(ours / theirs)
            print(
                f"{label}: {ours.mean():.3f}; {' or '.join(sorted(set(names)))} {theirs.mean():.2f}; "
                f"{ours.sum() / theirs.sum():.3f} ({ratios[-1].max():.3f}); {gaps.max():.3f}",
                flush=True,
            )
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.3f}, worst {np.max(ratios):.3f}")
