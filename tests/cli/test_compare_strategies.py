import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def compare(modelsel, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc")).assign(
        kind=rng.choice(list("xyz"), 120)
    )
    table.assign(y=100 * table["a"] + 10 * rng.normal(size=120)).to_csv(tmp_path / "t.csv", index=False)
    return lambda *options: modelsel("compare", tmp_path / "t.csv", "--target", "y", "--repeats", 3, *options)


@pytest.mark.ci
@pytest.mark.parametrize("model", ["linear", "mlp:hidden=1"])
def test_errors_are_in_the_units_of_the_target(compare, model):
    strategies = ["--strategy", "lbfgs:max_steps=3", "--strategy", "lbfgs:tol=1e+0+vobs:keep=kind"]
    summary = json.loads(compare(*strategies, "--model", model, "--json").out)
    assert list(summary) == strategies[1::2]
    assert all(60 < row["test_error"] < 200 for row in summary.values())  # the noise has variance 100


def test_the_table_has_a_line_per_strategy(compare):
    ran = compare("--strategy", "obs", "--strategy", "vobs", "--baseline", "obs")
    assert "against obs" in ran.out
    assert [line.split()[0] for line in ran.out.splitlines()[2:5]] == ["strategy", "obs", "vobs"]


def test_a_strategy_that_does_not_apply_is_refused(compare):
    ran = compare("--strategy", "obs", "--strategy", "vobs:unit=hidden")
    assert (ran.status, ran.out) == (2, "")
    assert "needs hidden units" in ran.err


def test_an_offset_and_a_column_kind_reach_the_model(compare, tmp_path):
    def summary(*options):
        return json.loads(compare("--strategy", "lbfgs", "--json", *options).out)["lbfgs"]

    table = pd.read_csv(tmp_path / "t.csv")
    table.assign(known=100 * table["a"]).drop(columns="a").to_csv(tmp_path / "t.csv", index=False)
    assert summary("--column", "KNOWN=ignore")["test_error"] > 5000
    with_offset = summary("--offset", "known")
    assert with_offset["test_error"] < 200
    assert with_offset["weights"] == summary()["weights"] - 1
    assert "(--exposure)" in compare("--strategy", "lbfgs", "--exposure", "years").refusal


def test_json_keeps_all_digits_of_a_small_error(compare, tmp_path):
    def error():
        return json.loads(compare("--strategy", "obs", "--json").out)["obs"]["test_error"]

    usual, table = error(), pd.read_csv(tmp_path / "t.csv")
    table.assign(y=table["y"] * 1e-8).to_csv(tmp_path / "t.csv", index=False)
    assert error() * 1e16 == pytest.approx(usual, rel=1e-9)
