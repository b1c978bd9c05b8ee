"""Rows for the tests on Dask, and how those compare two problems."""

from contextlib import contextmanager

import dask
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


def rows_for(loss, n_rows):
    """Five columns, of which the first three matter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 5))
    signal = X @ [1, -0.6, 0.3, 0, 0]
    targets = {
        "squared": signal + rng.normal(size=n_rows),
        "logistic": rng.random(n_rows) < expit(2 * signal),
        "softmax": np.digitize(signal + rng.normal(size=n_rows), [-0.5, 0.8]),
        "gamma": rng.gamma(3, np.exp(signal / 2)),
    }
    return X, targets.get(loss, rng.poisson(np.exp(signal / 2)))


def trips(n_rows, seed=0):
    """A table with inputs of each kind, and then targets for each loss."""
    rng = np.random.default_rng(seed)
    km, hours, driver = rng.uniform(0, 6, n_rows), rng.uniform(0.5, 2, n_rows), rng.integers(20, size=n_rows)
    zone, stops = rng.integers(3, size=n_rows), rng.integers(4, size=n_rows)
    signal = np.sin(km) + zone / 2 + stops / 4 + np.cos(driver) / 2 - 1
    columns = {
        "km": np.where(rng.random(n_rows) < 0.02, np.nan, km),
        "stops": stops,
        "zone": np.array(["east", "north", "west"])[zone],
        "driver": [f"d{each}" for each in driver],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(60, size=n_rows), "D"),
        "hours": hours,
        "weight": rng.integers(3, size=n_rows) * 1.5,
        "fare": signal + rng.normal(size=n_rows),
        "claims": rng.poisson(hours * np.exp(signal)),
        "tipped": np.where(rng.random(n_rows) < expit(signal - 1), "yes", "no"),
        "rating": np.array(["bad", "fair", "good"])[np.digitize(signal + rng.normal(size=n_rows), [-1, 1])],
    }
    return pd.DataFrame(columns)


def assert_alike(problem, other, from_hessians=1e-8):
    assert (problem.n_rows, problem.n_validation_rows) == (other.n_rows, other.n_validation_rows)
    found, expected = problem.evaluate(0.03), other.evaluate(0.03)
    assert found.error == pytest.approx(expected.error, rel=1e-10)
    assert found.gradient == pytest.approx(expected.gradient, rel=from_hessians, abs=from_hessians / 100)
    found, expected = problem.fit(0.03), other.fit(0.03)
    assert found.converged
    assert found.weights == pytest.approx(expected.weights, rel=1e-8, abs=1e-10)
    assert found.effective_parameters == pytest.approx(expected.effective_parameters, rel=from_hessians)


@contextmanager
def counted_passes():
    """Gives a list, which gets an entry whenever Dask computes anything."""
    passes = []

    def scheduler(graph, keys, **options):
        passes.append(keys)
        return dask.get(graph, keys, **options)

    with dask.config.set(scheduler=scheduler):
        yield passes
