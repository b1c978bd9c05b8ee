"""The linear experiment of Larsen, Hansen, Svarer and Ohlsson (1996): ten inputs, three of them true."""

import argparse
from collections.abc import Callable

import attrs
import numpy as np
import pandas as pd

import modelsel as ms

TRUE_WEIGHTS = np.array([0.0] * 7 + [1.0] * 3)
DataSet = tuple[np.ndarray, np.ndarray, Callable[[ms.Result], float]]


def data_set(draw: int, number: int) -> DataSet:
    """X, y and a result's true error. `draw` fixes the inputs' covariance, and `number` the 60 rows."""
    mixing = np.vander(np.random.default_rng(draw).uniform(-1, 1, 10))
    noise = 0.2 * np.sum((TRUE_WEIGHTS @ mixing) ** 2)
    rng = np.random.default_rng([draw, number, 1])
    X = rng.normal(size=(60, 10)) @ mixing.T
    y = X @ TRUE_WEIGHTS + rng.normal(scale=np.sqrt(noise), size=60)
    return X, y, lambda result: noise + np.sum(((result.weights - TRUE_WEIGHTS) @ mixing) ** 2)


@attrs.frozen
class Fixed(ms.SelectionStrategy):
    """Take one kappa. First in a list, it is where the next strategy starts."""

    kappa: float

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        run.record(problem.evaluate(self.kappa))
        return ms.Status.CONVERGED


EARLY_STOP = ms.strategy(
    "gradient-descent", space="linear", step_size=1e-5, tol=2e-4, patience=1, max_factor=None
)
START = Fixed(0.01)
PRUNERS = {name: name for name in ("vobd", "vobs", "obd")} | {
    "mean field": ms.strategy("mean-field", restarts=0)
}
# The grouping of the decays, the validation scheme, and the strategies that meet those problems.
SETUPS = [
    *[("shared", ms.Holdout(r), {f"one decay, {r}": "conjugate-gradient"}) for r in (0.4, 0.5, 0.6, 0.7)],
    ("shared", ms.Holdout(0.5), {"one decay, early stop": [START, EARLY_STOP], "untuned": START}),
    ("weight", ms.Holdout(0.5), {f"per weight from {k}": [Fixed(k), EARLY_STOP] for k in (1e-10, 0.01)}),
    ("weight", "loo", {"per weight, leave-one-out": ms.strategy("conjugate-gradient", shrink=0.5)}),
    ("shared", ms.Holdout(0.7), {label: [Fixed(0), pruner] for label, pruner in PRUNERS.items()}),
]


def experiment(draw: int, repeats: int, n_jobs: int) -> pd.DataFrame:
    """A row per strategy, measured against the unregularized fit."""
    data = [data_set(draw, number) for number in range(repeats)]
    summaries = []
    for by, validation, strategies in SETUPS:
        parts = ms.Linear(bias=False), ms.WeightDecay(by)
        problems = [(ms.Problem(X, y, *parts, validation=validation), error) for X, y, error in data]
        summaries.append(ms.compare(problems, strategies, n_jobs=n_jobs).summary())
    return pd.concat(summaries)


def pooled(draws: pd.DataFrame) -> pd.DataFrame:
    """The figures of equally large draws taken together. `rgi` is a mean over the improved cases alone."""
    means = draws.assign(rgi=draws.rgi * draws.p_improve).fillna(0).groupby("strategy", sort=False).mean()
    return means.assign(rgi=means.rgi / means.p_improve)


def show(title: str, table: pd.DataFrame) -> None:
    print(title, table.round(3).to_string(index_names=False), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="5 data sets a draw, not 1,000")
    repeats, n_jobs = (5, 1) if parser.parse_args().quick else (1000, 2)
    columns = ["p_improve", "ties", "rgi", "gain", "evaluations", "failed"]
    tables = []
    for draw in range(3):
        tables.append(experiment(draw, repeats, n_jobs)[columns])
        show(f"draw {draw}", tables[-1])
    show("pooled", pooled(pd.concat(tables)))
