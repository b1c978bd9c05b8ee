"""The default model's forecasts from a date alone, beside repeating the last season.

Without `--folder`, the series are simulated. A folder has a file NAME.csv for each series, with the columns `when` and
`y`, and an index.json such as {"NAME": {"season": 12, "ahead": 24}}. Each series is cut at its last three horizons,
or at as many as its entry's "cuts" says.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import modelsel as ms

LEVEL = 0.9
# For each: the frequency, the rows, the season and the horizon.
CALENDARS = {
    "hourly": ("h", 2000, 168, 168),
    "daily": ("D", 1200, 7, 56),
    "weekly": ("W", 300, 52, 26),
    "monthly": ("MS", 200, 12, 18),
    "quarterly": ("QS", 100, 4, 8),
    "yearly": ("YS", 60, 1, 6),
}


def simulated():
    rng = np.random.default_rng(0)
    for name, (frequency, count, season, ahead) in CALENDARS.items():
        when, along = pd.date_range("1960-01-01", periods=count, freq=frequency), np.arange(count) / count
        turns = 2 * np.pi * np.arange(count) / {"hourly": 24, "weekly": 365.2425 / 7}.get(name, season)
        wave = (np.sin(turns) + np.cos(2 * turns) / 2) * (season > 1)
        levels = {
            "flat": 0 * along,
            "line": 6 * along,
            "walk": 0.3 * rng.normal(size=count).cumsum(),
            "bend": 12 * np.minimum(along, 0.6),
        }
        for kind, level in levels.items():
            y = level + 2 * wave + rng.normal(size=count)
            yield f"{name} {kind}", pd.DataFrame({"when": when, "y": y}), {"season": season, "ahead": ahead}


def in_folder(folder):
    for name, about in json.loads((folder / "index.json").read_text()).items():
        yield name, pd.read_csv(folder / f"{name}.csv", parse_dates=["when"]), about


def measure(table, about):
    """The squared error over the naive forecast's, the share that the intervals hold, and the seconds of a fit."""
    found, ahead = [], about["ahead"]
    for cut in len(table) - ahead * np.arange(1, about.get("cuts", 3) + 1):
        past, future, began = table[:cut], table[cut : cut + ahead], time.perf_counter()
        model = ms.AdaptiveRegressor(random_state=0).fit(past[["when"]], past["y"])
        seconds, naive = time.perf_counter() - began, np.resize(past["y"][-about["season"] :], ahead)
        errors = [np.mean((each - future["y"]) ** 2) for each in (model.predict(future[["when"]]), naive)]
        held = future["y"].between(*model.predict_interval(future[["when"]], LEVEL).T).mean()
        found.append([*errors, held, seconds])
    error, naive_error, held, seconds = np.mean(found, axis=0)
    return {"error": error / naive_error, "held": held, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    folder = parser.parse_args().folder
    series = in_folder(folder) if folder else simulated()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        table = pd.DataFrame({name: measure(rows, about) for name, rows, about in series}).T
    print(table.round(2).to_string())
    print(
        f"{len(table)} series: geometric mean error {np.exp(np.log(table['error']).mean()):.2f}, worst "
        f"{table['error'].max():.2f}, {(table['error'] > 1.3).sum()} above 1.3, held {table['held'].mean():.0%}"
    )


if __name__ == "__main__":
    main()
