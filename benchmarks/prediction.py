"""How long the default estimators take to predict, against CatBoost with its defaults, on one thread.

Further tables are given as FILE:TARGET:TASK, as for tables.py.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from tables import CONCRETE, ours, theirs
from threadpoolctl import threadpool_limits
from timing import fastest

import modelsel as ms

MANY = 100_000


def read(table):
    path, target, task, *dates = table.split(":")
    X = pd.read_csv(path, parse_dates=dates)
    y = X.pop(target)
    return Path(path).stem, task, X, y


def sales(n_rows, rng):
    """Dates, categories of 4 and 40 levels, and a number with gaps, and what they add up to with noise."""
    days, shops, kinds = (rng.integers(count, size=n_rows) for count in (1000, 40, 4))
    price = rng.lognormal(size=n_rows)
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "shop": [f"shop {shop}" for shop in shops],
            "kind": np.array(["food", "drink", "tools", "toys"])[kinds],
            "price": np.where(rng.random(n_rows) < 0.05, np.nan, price),
        }
    )
    effects = np.sin(days / 58) + (days % 7 > 4) * rng.normal(size=40)[shops] - kinds * np.log(price) / 3
    return X, effects + rng.normal(0, 0.5, n_rows)


def built_in():
    rng = np.random.default_rng(0)
    yield read(CONCRETE)
    X, y = datasets.make_friedman1(5000, noise=1, random_state=0)
    yield "friedman", "regression", pd.DataFrame(X).add_prefix("x"), y
    X, y = datasets.make_classification(3000, 30, n_informative=8, n_classes=3, random_state=0)
    yield "three classes", "classification", pd.DataFrame(X).add_prefix("x"), y
    X, y = sales(8000, rng)
    yield "sold out", "classification", X, y > 0
    yield "sales", "regression", *sales(20_000, rng)


def seconds(task, estimator, X, y, **options):
    """The least processor time for one row and for many."""
    estimator.fit(X, y)
    predict = partial(estimator.predict_proba if task == "classification" else estimator.predict, **options)
    many = X.sample(MANY, replace=True, random_state=0, ignore_index=True)
    return [
        min(timeit.repeat(partial(predict, rows), timer=time.process_time, repeat=repeats, number=1))
        for rows, repeats in ((X[:1], 200), (many, 3))
    ]


def measure(name, task, X, y):
    one, many = seconds(task, *ours(task, X, None), y)
    their_one, their_many = seconds(task, *theirs(task, X), y, thread_count=1)
    found = {"one row, ms": 1000 * one, "CatBoost, ms": 1000 * their_one, "one row, ratio": one / their_one}
    found |= {"many rows, s": many, "CatBoost, s": their_many, "many rows, ratio": many / their_many}
    return pd.Series(found, name=name)


def command_seconds():
    """The least time of `modelsel predict` on the concrete table, and of importing pandas."""
    _, task, X, y = read(CONCRETE)
    with tempfile.TemporaryDirectory() as folder:
        ms.save(ours(task, X, None)[0].fit(X, y), model := Path(folder) / "model.json")
        commands = (
            [Path(sys.executable).with_name("modelsel"), "predict", model, CONCRETE.split(":")[0]],
            [sys.executable, "-c", "import pandas"],
        )
        return fastest(*(partial(subprocess.run, each, check=True, capture_output=True) for each in commands))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    tables = [*built_in(), *map(read, parser.parse_args().tables)]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        found = pd.DataFrame([measure(*table) for table in tables])
        command, pandas = command_seconds()
    print(found.to_string(float_format="{:.3g}".format))
    for label, column in (("one row", "one row, ratio"), (f"{MANY:,} rows", "many rows, ratio")):
        ratios = found[column]
        print(
            f"{label}: {np.exp(np.log(ratios).mean()):.2f} of CatBoost's time, and at worst {ratios.max():.2f}"
        )
    print(f"modelsel predict: {command:.2f} s, {command / pandas:.2f} times the import of pandas")
