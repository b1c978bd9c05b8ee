"""The default model's time on one core over its time on several. Further tables are given as for tables.py."""

import argparse
import time
import warnings

import numpy as np
from prediction import built_in, read
from tables import ours

FEWEST_ROWS, REPEATS = 5000, 2


def measure(name, task, X, y, n_jobs):
    seconds, answers = {1: [], n_jobs: []}, []
    for count in [1, n_jobs] * REPEATS:
        estimator, began = ours(task, X, None)[0].set_params(n_jobs=count), time.perf_counter()
        estimator.fit(X, y)
        seconds[count].append(time.perf_counter() - began)
        answers.append(getattr(estimator, "predict_proba", estimator.predict)(X[:500]))
    one, several = map(min, seconds.values())
    is_same = all(np.array_equal(each, answers[0]) for each in answers)
    print(
        f"{name}: {one:.1f} s and {several:.1f} s, {one / several:.2f} times as fast, the same digits: {is_same}"
    )
    return one / several


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = [each for each in (*built_in(), *map(read, given.tables)) if len(each[2]) >= FEWEST_ROWS]
    ratios = [measure(*table, given.jobs) for table in tables]
    print(f"{np.exp(np.log(ratios).mean()):.2f} times as fast, and at worst {min(ratios):.2f}")
