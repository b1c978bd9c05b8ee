"""The net experiment of Larsen, Hansen, Svarer and Ohlsson (1996): predict a chaotic series 100 steps ahead."""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import modelsel as ms

LAGS, HORIZON, N_ROWS, N_TEST = np.array([0, 6, 12, 18]), 100, 500, 8500
FIRST_KAPPA = 4e-8
DESCENT = ms.strategy(
    "gradient-descent", space="linear", step_size=1e-3, tol=2e-4, patience=1, max_factor=None
)


class Method(NamedTuple):
    strategy: ms.SelectionStrategy | str
    units: int
    nets: int
    evaluations: int
    hessian: str = "gauss-newton"
    final_steps: int = 2000  # with so small a decay, the usual 500 often end short of a minimum


METHODS = {
    "gradient descent": Method(DESCENT, units=15, nets=5, evaluations=40),
    "obd": Method(ms.strategy("obd", fraction=0.1), units=25, nets=11, evaluations=12, final_steps=0),
    "untuned": Method(DESCENT, units=15, nets=5, evaluations=1),
    "conjugate gradient": Method("conjugate-gradient", units=15, nets=5, evaluations=20, hessian="exact"),
}


def series(length: int) -> np.ndarray:
    """dx/dt = 0.2 x(t - 17) / (1 + x(t - 17)^10) - 0.1 x(t) at whole times, by the trapezoidal rule."""
    per_unit, transient = 10, 1000
    delay, half_step = 17 * per_unit, 0.5 / per_unit
    x = [1.2] * (delay + 1)
    for _ in range((transient + length) * per_unit):
        inflow = sum(0.2 * past / (1 + past**10) for past in (x[-delay - 1], x[-delay]))
        x.append((x[-1] + half_step * (inflow - 0.1 * x[-1])) / (1 + 0.1 * half_step))
    return np.array(x[-length * per_unit :: per_unit])


def data_set(stretch: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """X, y, X_test and y_test. Each `stretch` begins where the one before ends."""
    times = LAGS.max() + stretch * (N_ROWS + N_TEST) + np.arange(N_ROWS + N_TEST)
    x = series(times[-1] + HORIZON + 1)
    X, y = x[times[:, None] - LAGS], x[times + HORIZON]
    return X[:N_ROWS], y[:N_ROWS], X[N_ROWS:], y[N_ROWS:]


def one_net(method: Method, seed: int, kappa: float = FIRST_KAPPA) -> dict[str, float]:
    """`seed` draws the starting weights and the split. Errors are shares of the series' variance."""
    X, y, X_test, y_test = data_set()
    parts = ms.MLP(hidden=(method.units,)), ms.WeightDecay("weight")
    problem = ms.Problem(X, y, *parts, validation=ms.Holdout(0.5), hessian=method.hessian, seed=seed)
    result = ms.select(problem, method.strategy, kappa=kappa, max_evaluations=method.evaluations)
    final = problem.fit(result.kappa, result.mask, result.weights, max_steps=method.final_steps)
    predictions = ms.ForwardPass(problem.model, final.weights, X_test).outputs().ravel()
    return {
        "test_error": np.mean((predictions - y_test) ** 2) / y_test.var(),
        "training_error": final.training_error / y_test.var(),
        "effective_parameters": final.effective_parameters,
        "weights": result.mask.sum(),
        "evaluations": result.evaluations,
        "converged": float(final.converged),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="by default all")
    parser.add_argument("--kappa", type=float, default=FIRST_KAPPA, help="where every decay starts")
    parser.add_argument("--nets", type=int, help="how many for each method, in place of the paper's numbers")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--quick", action="store_true", help="one net of three units for each method")
    options = parser.parse_args()
    for label in options.methods:
        method = METHODS[label]
        if options.quick:
            method = method._replace(units=3, nets=1, evaluations=min(method.evaluations, 15))
        runs = (delayed(one_net)(method, seed, options.kappa) for seed in range(options.nets or method.nets))
        nets = pd.DataFrame(Parallel(options.jobs)(runs))
        table = pd.concat([nets, nets.agg(["mean", "min", "max"])])
        print(label, table.to_string(float_format="{:.3g}".format), sep="\n", end="\n\n", flush=True)
