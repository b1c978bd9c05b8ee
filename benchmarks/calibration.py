"""How often the 95% intervals of terms hold the truth, and how often their tests reject a true null at the 5% level."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import modelsel as ms

DRAWS = 600


def grouped(rng, n_groups, size):
    g = np.arange(n_groups).repeat(size)
    numbers = {name: rng.normal(size=len(g)) for name in ("x", "z")}
    arms = {"arm": np.array(["a", "b"])[g % 2], "dose": np.array(["a", "b", "c"])[g % 3]}
    return pd.DataFrame(
        {"g": g, "t": np.arange(len(g)) % size, "h": rng.integers(15, size=len(g)), **numbers, **arms}
    )


def covers(table, **truths):
    names = {"sd": "sd(Intercept | g)", "slope": "sd(x | g)", "cor": "cor(Intercept, x | g)", "arm": "arm[b]"}
    names |= {"noise": "sd(residual)", "ar1": "cor(ar1)"}
    rows = {key: table.loc[names.get(key, key)] for key in truths}
    return {f"covers {key}": row["lower"] <= truths[key] <= row["upper"] for key, row in rows.items()}


def rejects(**p_values):
    return {f"rejects {name}": value < 0.05 for name, value in p_values.items()}


def estimates(model):
    return pd.concat([model.coefficients(), model.variance_components()])


def classifier(terms):
    return ms.AdaptiveClassifier(terms=terms)


def regressor(terms, **settings):
    return ms.AdaptiveRegressor(terms=terms, **settings)


def small_binary_groups(rng):
    X = grouped(rng, 300, 4)
    y = rng.binomial(1, expit(X.x + 0.5 * (X.arm == "b") + rng.normal(0, 2.5, 300)[X.g]))
    model = classifier("x + z + arm + (1 | g)").fit(X, y)
    tests = ms.anova({terms: classifier(terms) for terms in ("x + arm + (1 | g)", model.terms)}, X, y)
    found = rejects(coefficient=model.coefficients().p_value["z"], anova=tests.p_value.iloc[1])
    return covers(estimates(model), x=1, arm=0.5, sd=2.5) | found


def six_groups(rng, is_binary=False):
    X = grouped(rng, 6, 20)
    link = 0.5 * X.x + rng.normal(0, 1, 6)[X.g]
    make, y = (classifier, rng.binomial(1, expit(link))) if is_binary else (regressor, rng.normal(link))
    model = make("x + arm + (1 | g)").fit(X, y)
    pair = model.marginal_means("arm", pairs=True).p_value.iloc[0]
    alike = make("x + (1 | g)").fit(X, rng.permutation(y)).terms_.p_value["(1 | g)"]
    found = rejects(term=model.terms_.p_value["arm"], pair=pair, intercepts=alike)
    return covers(estimates(model), x=0.5, arm=0, sd=1) | found


def correlated_slopes(rng):
    X, (first, second) = grouped(rng, 30, 10), rng.normal(size=(2, 30))
    y = rng.normal(first[X.g] + X.x * (1 + 0.5 * (0.6 * first + 0.8 * second)[X.g]))
    model = regressor("x + dose + (x | g) + (1 | h)").fit(X, y)
    p, pairs = model.terms_.p_value, model.marginal_means("dose", pairs=True)
    found = rejects(category=p["dose"], intercepts=p["(1 | h)"], pairs=pairs.adjusted_p_value.min())
    return covers(estimates(model), x=1, sd=1, slope=0.5, cor=0.6, noise=1) | found


def null_terms(rng, is_binary=False):
    X = grouped(rng, 40, 10)
    make, y = (
        (classifier, rng.binomial(1, expit(np.sin(X.x))))
        if is_binary
        else (regressor, rng.normal(np.sin(X.x)))
    )
    p = make("s(x) + s(z) + (1 | g)").fit(X, y).terms_.p_value
    tests = ms.anova(
        {terms: make(terms) for terms in ("s(x)", "s(x) + s(z)", "s(x) + s(z) + (1 | g)")}, X, y
    ).p_value
    found = rejects(
        curve=p["s(z)"], intercepts=p["(1 | g)"], anova_curve=tests.iloc[1], anova_intercepts=tests.iloc[2]
    )
    y = rng.binomial(1, 0.5, 400) if is_binary else rng.normal(size=400)
    terms = ("x + (x | g)", "ar1(t, by=g)", "te(x, z, k=5)")
    p = [make(each).fit(X, y).terms_.p_value.iloc[-1] for each in terms]
    return found | rejects(slopes=p[0], series=p[1], surface=p[2])


def null_slope(rng):
    X = grouped(rng, 40, 10)
    y = rng.normal(X.x + rng.normal(size=40)[X.g])
    tests = ms.anova({terms: regressor(terms) for terms in ("x + (1 | g)", "x + (x | g)")}, X, y)
    return rejects(anova=tests.p_value.iloc[1])


def band(model, X, truth):
    lower, upper = model.predict_interval(X, 0.95, of="mean").T
    return np.mean((lower <= truth) & (truth <= upper))


def faint_curve(rng):
    X = pd.DataFrame({"x": rng.random(200)})
    truth = 0.15 * np.sin(5 * X.x + rng.uniform(0, 6))
    return {"band": band(regressor("s(x)").fit(X, rng.normal(truth)), X, truth)}


def correlated_noise(rng):
    X = pd.DataFrame({"t": np.arange(98.0)})
    truth = np.sin(X.t / 20)
    y = truth + lfilter([0.6], [1, -0.8], rng.normal(size=198))[100:]
    plain, model = regressor("s(t)").fit(X, y).summary(), regressor("s(t) + ar1(t)").fit(X, y)
    curve = model.effect("s(t)")
    heights = np.sin(curve.index / 20) - truth.mean()
    found = {"band": np.mean((curve["lower"] <= heights) & (heights <= curve["upper"]))}
    return found | {"names ar1": "ar1(t)" in plain, "names k": "k=" in plain}


def uneven_noise(rng, loss="squared"):
    X = pd.DataFrame({"x": rng.normal(size=300), "u": rng.random(300)})
    y = rng.normal(X.x + np.sin(4 * X.u), np.clip(0.5 + np.abs(X.x), 0.5, 3))
    model = regressor("x + s(u)", loss=loss).fit(X, y)
    return covers(model.coefficients(), x=1) | {"band": band(model, X, X.x + np.sin(4 * X.u))}


CASES = {
    "300 binary groups of four": small_binary_groups,
    "six groups": six_groups,
    "six binary groups": partial(six_groups, is_binary=True),
    "correlated slopes": correlated_slopes,
    "terms without an effect": null_terms,
    "binary terms without an effect": partial(null_terms, is_binary=True),
    "a slope that does not vary": null_slope,
    "a faint curve": faint_curve,
    "correlated noise": correlated_noise,
    "uneven noise": uneven_noise,
    "uneven noise, median": partial(uneven_noise, loss="quantile"),
}

if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for label in sys.argv[1:] or CASES:
            draws = pool.map(CASES[label], map(np.random.default_rng, range(DRAWS)), chunksize=10)
            shares = ", ".join(f"{name} {share:.1%}" for name, share in pd.DataFrame(draws).mean().items())
            print(f"{label}: {shares}", flush=True)
