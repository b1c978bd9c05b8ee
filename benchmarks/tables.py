"""The default estimators against a grid-searched scikit-learn net, on your own tables.

Each argument is FILE:TARGET:TASK, where the task is regression, counts or classification.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import modelsel as ms

CONCRETE = f"{Path(__file__).parents[1]}/examples/data/concrete.csv:compressive_strength:regression"
SCORINGS = {
    "regression": "neg_mean_squared_error",
    "counts": "neg_mean_poisson_deviance",
    "classification": "neg_log_loss",
}


def ours(task):
    if task == "classification":
        return ms.AdaptiveClassifier(random_state=0)
    return ms.AdaptiveRegressor(loss="poisson" if task == "counts" else "squared", random_state=0)


def grid_searched_net(task):
    """Two widths and five decays, by five folds."""
    if task == "classification":
        net, folds = MLPClassifier(), StratifiedKFold
    else:
        net, folds = MLPRegressor(loss="poisson" if task == "counts" else "squared_error"), KFold
    net.set_params(activation="tanh", solver="lbfgs", max_iter=300, random_state=0)
    grid = {"hidden_layer_sizes": [8, 24], "alpha": np.logspace(-2, 2, 5)}
    search = GridSearchCV(net, grid, scoring=SCORINGS[task], cv=folds(5, shuffle=True, random_state=0))
    if task == "regression":
        search = TransformedTargetRegressor(search, transformer=StandardScaler())
    levels = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    text = make_column_selector(dtype_exclude="number")
    return make_pipeline(
        make_column_transformer((levels, text), remainder="passthrough"), StandardScaler(), search
    )


def measure(argument):
    warnings.simplefilter("ignore")
    path, target, task = argument.rsplit(":", 2)
    X = pd.read_csv(path)
    y = X.pop(target)
    classes = y if task == "classification" else None
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=0, stratify=classes)
    row = {}
    for label, estimator in (("modelsel", ours(task)), ("grid", grid_searched_net(task))):
        began = time.perf_counter()
        estimator.fit(X, y)
        row[f"{label} seconds"] = time.perf_counter() - began
        row[f"{label} error"] = -metrics.get_scorer(SCORINGS[task])(estimator, X_test, y_test)
    return pd.Series(row, name=Path(path).stem)


if __name__ == "__main__":
    with threadpool_limits(1):
        table = pd.DataFrame([measure(argument) for argument in sys.argv[1:] or [CONCRETE]])
    print(table.to_string(float_format="{:.4g}".format))
    print(f"time: {table['modelsel seconds'].sum() / table['grid seconds'].sum():.2f} of the grid search's")
    print(f"error: {np.exp(np.log(table['modelsel error'] / table['grid error']).mean()):.2f} of its")
