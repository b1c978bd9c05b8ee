import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CONCRETE = Path(__file__).parents[2] / "examples" / "data" / "concrete.csv"


def test_the_readme_command_halves_the_baseline_error(modelsel):
    ran = modelsel("fit", CONCRETE, "--target", "compressive_strength", "--json")
    answer = json.loads(ran.out)
    assert (ran.status, answer["rows"]) == (0, 1030)
    assert answer["test_error"] < answer["baseline_test_error"] / 2
    assert sum(answer["relevance"].values()) == pytest.approx(1)
    assert {"cement", "age"} <= set(list(answer["relevance"])[:3])


def test_the_verdict_goes_to_standard_output_and_progress_to_standard_error(modelsel):
    ran = modelsel("fit", CONCRETE, "--target", "compressive_strength", "--model", "linear")
    # A fifth of the 1,005 rows that are no copies
    for part in ("Test error on 201 rows", "baseline", "Status: converged", "Inputs by relevance"):
        assert part in ran.out
    assert "evaluations" in ran.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--target", "strength"], "Did you mean 'compressive_strength'?"),
        (["--target", "age", "--strategy", "lbgs"], "Did you mean 'lbfgs'?"),
        (["--target", "age", "--strategy", "lbfgs:toll=1"], "Did you mean 'tol'?"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(modelsel, arguments, cause):
    ran = modelsel("fit", CONCRETE, *arguments)
    assert (ran.status, ran.out) == (2, "")
    assert len(ran.err.splitlines()) == 1
    assert cause in ran.err


@pytest.mark.ci
def test_pruning_names_the_columns_that_it_kept(modelsel, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=150), "town": rng.choice(list("abc"), 150)})
    table["price"] = table["size"] + 3 * (table["town"] == "a") + 0.3 * rng.normal(size=150)
    table.assign(noise=rng.normal(size=150), colour=rng.choice(list("rgb"), 150)).to_csv(
        tmp_path / "t.csv", index=False
    )
    ran = modelsel(
        "fit",
        tmp_path / "t.csv",
        "--target",
        "price",
        "--model",
        "mlp:hidden=2",
        "--strategy",
        "conjugate-gradient",
        "--strategy",
        "vobs",
    )
    assert "Kept 2 of 4 inputs: size, town" in ran.out


def test_a_failed_fit_leaves_the_old_model_whole(fit, houses):
    fit(houses, "--out", "m.json")
    before = Path("m.json").read_bytes()
    assert fit(houses[:3], "--out", "m.json").refusal
    assert Path("m.json").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out table.csv", "same file as the table"),
        ("--out a --report a", "same file as --out"),
        ("--report nowhere/r.html", "no folder nowhere"),
        ("--out .", "not a regular file"),
    ],
)
def test_a_bad_destination_is_refused_before_the_fit(fit, houses, options, cause):
    ran = fit(houses, *options.split())
    assert cause in ran.refusal
    assert len(ran.err.splitlines()) == 1


@pytest.mark.parametrize("option", ["--out", "--report"])
def test_the_file_behind_standard_input_is_not_overwritten(fit, houses, monkeypatch, option):
    houses.to_csv("t.csv", index=False)
    with Path("t.csv").open() as table:
        monkeypatch.setattr(sys, "stdin", table)
        assert "same file as the table" in fit(None, option, "t.csv", name="-").refusal


def test_day_first_and_month_first_exclude_each_other(fit, houses):
    assert "not both" in fit(houses, "--day-first", "--month-first").refusal


@pytest.mark.parametrize(("spent", "left"), [(1, 4), (30, 3)])
def test_a_slow_start_takes_up_to_a_part_of_the_time_limit(fit, houses, monkeypatch, spent, left):
    limits, readings = [], iter([100, 100 + spent])
    monkeypatch.setattr("modelsel._cli.app.monotonic", lambda: next(readings))
    monkeypatch.setattr(
        "modelsel._cli.fit.run", lambda data, settings, *_: limits.append(settings.max_seconds)
    )
    fit(houses, "--max-seconds", 5)
    assert limits == [left]
