"""Small tables with groups, and the engine's problem for some terms of them."""

import numpy as np
import pandas as pd
from scipy.special import expit

import modelsel as ms
from modelsel._estimators.intake.memory import Checked
from modelsel._estimators.settings import settings_of
from modelsel._learners.terms import checked_problem


def grouped(rng, n_groups=12, size=6):
    """`g` crosses `h`, and lies within `top`. `t` is the time within `g`, and `u` the same at uneven steps."""
    g = np.arange(n_groups).repeat(size)
    X = pd.DataFrame({"x": rng.normal(size=len(g)), "z": rng.random(len(g)), "g": g, "top": g // 3})
    X = X.assign(h=rng.permutation(len(g)) % 5, t=np.arange(len(g)) % size, arm=np.array(list("abc"))[g % 3])
    intercepts, slopes = rng.normal(size=(2, n_groups))[:, g]
    link = 0.8 * intercepts + X["x"] * (0.5 + 0.3 * intercepts + 0.4 * slopes)
    return X.assign(u=X["t"] + X["z"] / 2), link.clip(-3, 3).to_numpy()


def targets(rng, loss, link):
    """Give y and its weights."""
    trials = rng.integers(1, 6, len(link))
    draws = {
        "logistic": lambda: rng.binomial(1, expit(link)),
        "softmax": lambda: np.digitize(link + rng.logistic(size=len(link)), [-1, 1]),
        "binomial": lambda: rng.binomial(trials, expit(link)) / trials,
        "poisson": lambda: rng.poisson(np.exp(link)),
        "negative-binomial": lambda: rng.poisson(np.exp(link) * rng.gamma(2, 1 / 2, len(link))),
        "gamma": lambda: np.exp(link) * rng.gamma(3, 1 / 3, len(link)),
        "tweedie": lambda: rng.gamma(rng.poisson(2 * np.exp(link)), 0.5),
    }
    return draws.get(str(loss), lambda: rng.normal(link))(), trials if loss == "binomial" else None


def estimator(terms, loss="squared", **settings):
    if loss in ("logistic", "softmax"):
        return ms.AdaptiveClassifier(terms=terms, **settings)
    return ms.AdaptiveRegressor(terms=terms, loss=loss, **settings)


def problem_for(terms, loss, X, y, weights=None):
    """Also give the mask to train with."""
    settings = settings_of(estimator(terms, loss))
    rows = Checked.of(settings, X, y, weights, None).intake(settings).rows
    return checked_problem(rows, None), rows.design.identified(rows.n_outputs, rows.loss.is_categorical)
