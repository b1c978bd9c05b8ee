"""The default estimators against CatBoost with its defaults, on your own tables and on one core.

Each table is FILE:TARGET:TASK, where the task is regression, counts or classification. A further :COLUMN names dates.
"""

import argparse
import time
import warnings
from pathlib import Path

import catboost
import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import modelsel as ms

CONCRETE = f"{Path(__file__).parents[1]}/examples/data/concrete.csv:compressive_strength:regression"


def ours(task, X, candidates):
    if task == "classification":
        return ms.AdaptiveClassifier(random_state=0, candidates=candidates), X
    loss = "poisson" if task == "counts" else "squared"
    return ms.AdaptiveRegressor(loss=loss, random_state=0, candidates=candidates), X


def theirs(task, X):
    """CatBoost reads categories, but needs dates as numbers and text without gaps."""
    X = X.copy()
    for name in X.select_dtypes("datetime"):
        date = X.pop(name).dt
        X[f"{name} days"], X[f"{name} day"] = date.year * 365.25 + date.dayofyear, date.dayofyear
        X[f"{name} weekday"], X[f"{name} hour"] = date.weekday, date.hour
    text = list(X.select_dtypes(exclude="number"))
    X[text] = X[text].astype(object).fillna("empty").astype(str)
    options = {"cat_features": text, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    if task == "classification":
        return catboost.CatBoostClassifier(**options), X
    return catboost.CatBoostRegressor(loss_function="Poisson" if task == "counts" else None, **options), X


def test_error(task, estimator, X, y):
    if task == "classification":
        return metrics.log_loss(y, estimator.predict_proba(X), labels=estimator.classes_)
    error = metrics.mean_poisson_deviance if task == "counts" else metrics.mean_squared_error
    return error(y, estimator.predict(X))


def measure(table, n_splits, candidates):
    """Means over splits that keep 30% of the rows for testing."""
    path, target, task, *dates = table.split(":")
    X = pd.read_csv(path, parse_dates=dates)
    y, rows = X.pop(target), []
    for seed in range(n_splits):
        classes = y if task == "classification" else None
        training, test = train_test_split(X.index, test_size=0.3, random_state=seed, stratify=classes)
        rows.append({})
        for label, (estimator, read) in (("our", ours(task, X, candidates)), ("CatBoost", theirs(task, X))):
            began = time.perf_counter()
            estimator.fit(read.loc[training], y[training])
            rows[-1][f"{label} seconds"] = time.perf_counter() - began
            rows[-1][f"{label} error"] = test_error(task, estimator, read.loc[test], y[test])
    return pd.DataFrame(rows).mean().rename(Path(path).stem)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=[CONCRETE])
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--candidates", type=lambda names: names.split(","), help="by default all")
    given = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        found = pd.DataFrame([measure(table, given.splits, given.candidates) for table in given.tables])
    ratios = found["our error"] / found["CatBoost error"]
    print(found.assign(ratio=ratios).to_string(float_format="{:.5g}".format))
    print(f"error: {np.exp(np.log(ratios).mean()):.3f} of CatBoost's, and at worst {ratios.max():.3f}")
    print(f"time: {found['our seconds'].sum() / found['CatBoost seconds'].sum():.2f} of CatBoost's")
