"""The default estimators against CatBoost with its defaults or AutoGluon, on your own tables and on one core.

Each table is FILE:TARGET:TASK, where the task is regression, counts or classification. A further :COLUMN names dates.
A folder that public_tables.py wrote stands for all of its tables. AutoGluon needs the package autogluon.tabular.
"""

import argparse
import json
import tempfile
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


class AutoGluon:
    """Two LightGBMs, CatBoost, two forests and a net, each bagged over five folds, and their weighted mean."""

    def __init__(self, task):
        self.has_classes, self.has_negatives = task == "classification", task == "regression"

    def fit(self, X, y):
        from autogluon.tabular import TabularPredictor

        long = {"num_boost_round": 3000}
        models = {
            "GBM": [long, long | {"extra_trees": True}],
            "CAT": {"iterations": 1500, "learning_rate": 0.08},
        }
        models |= {"RF": {}, "XT": {}, "NN_TORCH": {"num_epochs": 60}}
        kind, measure = (None, "log_loss") if self.has_classes else ("regression", "mse")
        self.folder, self.classes_ = tempfile.TemporaryDirectory(), np.unique(y)
        self.predictor = TabularPredictor(y.name, kind, measure, path=self.folder.name, verbosity=0)
        in_turn = {"fold_fitting_strategy": "sequential_local"}
        self.predictor.fit(
            X.join(y), hyperparameters=models, num_bag_folds=5, num_cpus=1, ag_args_ensemble=in_turn
        )

    def predict(self, X):
        return self.predictor.predict(X).clip(None if self.has_negatives else 1e-6)

    def predict_proba(self, X):
        return self.predictor.predict_proba(X)[self.classes_]


def test_error(task, estimator, X, y):
    if task == "classification":
        return metrics.log_loss(y, estimator.predict_proba(X), labels=estimator.classes_)
    error = metrics.mean_poisson_deviance if task == "counts" else metrics.mean_squared_error
    return error(y, estimator.predict(X))


def listed(given, n_splits):
    """Give each table with its number of splits. A folder's index has its own."""
    if not Path(given).is_dir():
        return [(given, n_splits)]
    index = json.loads((Path(given) / "index.json").read_text())
    return [
        (":".join([f"{given}/{name}.csv", each["target"], each["task"], *each["dates"]]), each["splits"])
        for name, each in index.items()
    ]


def measure(table, n_splits, candidates, peer):
    """Means over splits that keep 30% of the rows for testing."""
    path, target, task, *dates = table.split(":")
    X = pd.read_csv(path, parse_dates=dates)
    y, rows = X.pop(target), []
    for seed in range(n_splits):
        classes = y if task == "classification" else None
        training, test = train_test_split(X.index, test_size=0.3, random_state=seed, stratify=classes)
        rows.append({})
        other = theirs(task, X) if peer == "CatBoost" else (AutoGluon(task), X)
        for label, (estimator, read) in (("our", ours(task, X, candidates)), ("their", other)):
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
    parser.add_argument("--peer", choices=["CatBoost", "AutoGluon"], default="CatBoost")
    given = parser.parse_args()
    tables = [each for table in given.tables for each in listed(table, given.splits)]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        ms.AdaptiveRegressor().fit(np.eye(30, 2), np.arange(30))  # imports are not timed
        found = pd.DataFrame([measure(*each, given.candidates, given.peer) for each in tables])
    ratios = pd.DataFrame(
        {name: found[f"our {name}"] / found[f"their {name}"] for name in ("error", "seconds")}
    )
    print(found.join(ratios).to_string(float_format="{:.5g}".format))
    for name, each in ratios.items():
        print(f"{name}: {np.exp(np.log(each).mean()):.3f} of {given.peer}'s, and at worst {each.max():.3f}")
