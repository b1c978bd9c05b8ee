"""A smooth mean and a smooth scale, beside mgcv's gaulss.

    uv run python benchmarks/distributions.py

The errors are root mean squared ones against the true mean and the true log of the scale, on new rows. The coverage
is that of the 95% bands of all terms, over their grids. It needs R with mgcv and jsonlite.
"""

import time
import warnings

import numpy as np
import pandas as pd
from r import run_r

import modelsel as ms

DRAWS = 20
CURVES = {
    "waves": ({"x": lambda x: np.sin(6 * x)}, {"x": lambda x: np.cos(4 * x)}),
    "additive": (
        {"x": lambda x: 2 * np.sin(np.pi * x), "z": lambda z: np.exp(2 * z) / 2, "w": lambda w: 0 * w},
        {"z": lambda z: 1.5 * z, "w": lambda w: 4 * np.square(w - 0.5)},
    ),
    "bump": (
        {"x": lambda x: 0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** 10},
        {"z": lambda z: np.sin(np.pi * z)},
    ),
}
GAULSS = """
suppressMessages(library(mgcv))
answer <- lapply(split(rows, rows$draw), function(own) {{
  began <- Sys.time()
  fit <- gam(list(y ~ {mean}, ~ {scale}), family=gaulss(), data=own)
  seconds <- as.numeric(Sys.time() - began, units="secs")
  found <- predict(fit, new, type="response")
  list(seconds=seconds, mean=as.vector(found[, 1]), scale=as.vector(-log(found[, 2])))
}})
"""


def truth(curves, X):
    mean, scale = (sum(curve(X[name]) for name, curve in each.items()) for each in curves)
    return np.array([mean, scale - 1])


def covered(model, curves, X):
    for predictor, own in zip(("mean", "scale"), curves, strict=True):
        for name, curve in own.items():
            band = model.effect(f"{predictor}: s({name})")
            true = curve(band.index.to_numpy()) - curve(X[name]).mean()
            yield predictor, np.mean((band["lower"] <= true) & (true <= band["upper"]))


def case(name, n_rows):
    curves, rng = CURVES[name], np.random.default_rng(n_rows)
    new, *tables = (pd.DataFrame(rng.random((n, 3)), columns=list("xzw")) for n in [1000] + [n_rows] * DRAWS)
    for draw, X in enumerate(tables):
        mean, scale = truth(curves, X)
        X["y"], X["draw"] = rng.normal(mean, np.exp(scale)), draw
    terms = {
        key: " + ".join(f"s({each})" for each in own)
        for key, own in zip(("mean", "scale"), curves, strict=True)
    }
    theirs, rows, bands = run_r(GAULSS.format(**terms), rows=pd.concat(tables), new=new), [], []
    for X, other in zip(tables, theirs.values(), strict=True):
        began = time.perf_counter()
        model = ms.AdaptiveRegressor(terms=terms, loss="normal", n_jobs=1).fit(X[list("xzw")], X["y"])
        seconds, found = time.perf_counter() - began, model.predict_distribution(new)
        both = np.array([[found.mean(), np.log(found.std())], [other["mean"], other["scale"]]])
        rows.append(
            [*np.sqrt(np.square(both - truth(curves, new)).mean(axis=2)).ravel(), seconds, other["seconds"]]
        )
        bands += covered(model, curves, X)
    rows, coverage = np.array(rows), pd.DataFrame(bands).groupby(0)[1].mean()
    means, seconds = rows.mean(axis=0), np.median(rows[:, 4:], axis=0)
    return {
        "mean's error": means[0] / means[2],
        "scale's error": means[1] / means[3],
        "worst draw": np.max(rows[:, :2] / rows[:, 2:4]),
        "mean's band": coverage["mean"],
        "scale's band": coverage["scale"],
        "seconds": seconds[0],
        "time": seconds[0] / seconds[1],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = {(name, n_rows): case(name, n_rows) for name in CURVES for n_rows in (300, 2000, 10_000)}
    print("Errors and time are over gaulss's.", pd.DataFrame(cases).T.round(3).to_string(), sep="\n")
