"""How often the 95% interval of `modelsel fit --model linear` holds the saved model's true expected loss.

Each argument is CASE:ROWS, such as gaussian:200. Without any, all the cases in the manual are run.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, xlogy
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

import modelsel as ms
from modelsel._cli.app import app

DRAWS = 200
FRESH_ROWS = 1_000_000
INPUTS, SLOPES = ["a", "b", "c"], np.array([0.6, -0.4, 0.3])
ROWS_PER_GROUP = 4


def shared_noise(rng, n_rows):
    return np.repeat(rng.normal(size=n_rows // ROWS_PER_GROUP), ROWS_PER_GROUP)


# Each case has the options of `fit`, and draws y around the true linear function f.
CASES = {
    "gaussian": ("", lambda f, rng: f + rng.normal(size=len(f))),
    "lognormal-0.5": ("", lambda f, rng: f + rng.lognormal(0, 0.5, len(f))),
    "lognormal-1": ("", lambda f, rng: f + rng.lognormal(0, 1, len(f))),
    "lognormal-y": ("", lambda f, rng: rng.lognormal(f, 0.6)),
    "student-3": ("", lambda f, rng: f + rng.standard_t(3, len(f))),
    "exponential": ("", lambda f, rng: f + rng.exponential(size=len(f))),
    "counts": ("--loss poisson", lambda f, rng: rng.negative_binomial(2, 2 / (2 + np.exp(1 + f)))),
    "classes": ("--loss logistic", lambda f, rng: 1 * (rng.random(len(f)) < expit(3 * f))),
    "weights": ("--weight weight", lambda f, rng: f + rng.normal(size=len(f))),
    "groups": ("--group group", lambda f, rng: f + shared_noise(rng, len(f)) + rng.normal(0, 0.3, len(f))),
}
USUAL = [
    *(f"{case}:200" for case in CASES),
    *(f"{case}:{rows}" for rows in (50, 1000) for case in ("gaussian", "lognormal-1", "lognormal-y")),
]


def draw(case, n_rows, rng):
    table = pd.DataFrame(rng.normal(size=(n_rows, len(INPUTS))), columns=INPUTS)
    table["y"] = CASES[case][1](table.to_numpy() @ SLOPES, rng)
    if case == "weights":
        table["weight"] = rng.lognormal(size=n_rows)
    if case == "groups":
        table["group"] = np.arange(n_rows) // ROWS_PER_GROUP
    return table


def expected_loss(case, estimator, X, y):
    outputs = X @ np.ravel(estimator.coef_) + estimator.intercept_
    if case == "counts":
        return np.mean(xlogy(y, y) - y * outputs - y + np.exp(outputs))
    return np.mean(np.logaddexp(0, outputs) - y * outputs if case == "classes" else np.square(outputs - y))


def measure(argument, folder):
    case, n_rows = argument.split(":")
    rng, table, model = np.random.default_rng(2024), folder / "table.csv", folder / "model.json"
    fresh = draw(case, FRESH_ROWS, rng)
    X, y, runs = fresh[INPUTS].to_numpy(), fresh["y"].to_numpy(), []
    for _ in range(DRAWS):
        draw(case, int(n_rows), rng).to_csv(table, index=False)
        options = [
            "--target",
            "y",
            "--model",
            "linear",
            "--json",
            "--out",
            str(model),
            *CASES[case][0].split(),
        ]
        answer = json.loads(
            CliRunner().invoke(app, ["fit", str(table), *options], catch_exceptions=False).stdout
        )
        low, high = answer["test_error_interval"]
        covers = low <= expected_loss(case, ms.load(model), X, y) <= high
        warns = any("cannot tell" in warning for warning in answer["warnings"])
        runs.append((covers, (high - low) / answer["test_error"], warns))
    covers, widths, warns = np.transpose(runs)
    return (
        f"{argument:20} covers {covers.mean():.1%}, warns {warns.mean():.1%}, does either "
        f"{np.maximum(covers, warns).mean():.1%}; width over error: median {np.median(widths):.2f}, "
        f"mean {widths.mean():.2f}"
    )


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        for argument in sys.argv[1:] or USUAL:
            print(measure(argument, Path(folder)), flush=True)
