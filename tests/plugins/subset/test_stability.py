import numpy as np
import pandas as pd
import pytest

import modelsel as ms
from modelsel import testing


def draw(seed, n_rows=120, n_columns=60, size=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, size * X[:, :3].sum(axis=1) + rng.normal(size=n_rows)


def stability(**options):
    return ms.strategy("stability", **{"pairs": 10} | options)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_it_keeps_the_true_inputs_whatever_their_units(loss):
    X, y = draw(0, 200)
    result = ms.select(
        ms.Problem(X * np.geomspace(1e-2, 1e2, 60), y > 0 if loss == "logistic" else y, loss=loss),
        stability(),
    )
    assert np.flatnonzero(result.mask).tolist() == [0, 1, 2, 60]
    assert result.selection_frequency[:-1].sum() == pytest.approx(5)
    assert "up to 5 of 60 inputs, so at most 0.83 of those kept" in result.summary()


@pytest.mark.ci
@pytest.mark.parametrize("size", [0, 0.4])
def test_it_keeps_its_bound(size):
    results = [ms.select(ms.Problem(*draw(seed, size=size)), stability()) for seed in range(40)]
    assert 0 < np.mean([each.mask[3:-1].sum() for each in results]) <= 5**2 / (0.5 * 60)


@pytest.mark.filterwarnings("ignore:stability left out")
def test_groups_are_halved_whole():
    """Halves of copied rows would all pick the same noise."""
    X, y = (np.repeat(each, 10, axis=0) for each in draw(1, 30, size=0))
    rows, groups = (
        ms.select(ms.Problem(X, y, groups=each), stability()) for each in (None, np.arange(300) // 10)
    )
    assert rows.mask[:-1].sum() >= 3
    assert groups.mask[:-1].sum() <= 1


def test_an_estimator_keeps_whole_columns_and_saves_how_often_each_was_picked(tmp_path):
    X, y = draw(0, n_columns=30)
    table = pd.DataFrame(X).add_prefix("x").assign(x0=pd.qcut(X[:, 0], 3, list("abc")))
    ms.save(
        ms.AdaptiveRegressor(ms.Linear(), strategy=stability(keep="x9")).fit(table, y), tmp_path / "m.json"
    )
    model = ms.load(tmp_path / "m.json")
    assert list(model.kept_.index[model.kept_]) == ["x0", "x1", "x2", "x9"]
    assert model.selection_frequency_["x9"] == 1
    assert model.coef_["x1"] == pytest.approx(1, abs=0.25)


@pytest.mark.filterwarnings("ignore:stability left out")
def test_it_passes_the_kit():
    testing.check_strategy(stability(pairs=2))


@pytest.mark.parametrize(
    ("options", "problem", "cause"),
    [
        ({"threshold": 0.5}, {}, "above 0.5"),
        ({"pairs": 0}, {}, "at least 1"),
        ({"false_selections": 0.01}, {}, "Raise it to 0.033"),
        ({}, {"model": ms.MLP()}, "linear in its weights"),
        ({}, {"groups": np.arange(120) % 3, "validation": 3}, "at least four"),
    ],
)
def test_bad_input_is_named(options, problem, cause):
    with pytest.raises(ms.InputError, match=cause):
        ms.select(ms.Problem(*draw(0), **problem), stability(**options))


def test_it_warns_when_the_true_inputs_split_the_picks():
    X, y = draw(0, 300, 5, size=10)
    with pytest.warns(UserWarning, match="left out inputs that help to predict. If more than 1 matter"):
        ms.select(ms.Problem(X, y), stability())
    assert ms.select(ms.Problem(X, y), stability(false_selections=4)).mask[:3].all()


def test_a_search_that_ends_before_the_first_count_removes_nothing():
    result = ms.select(ms.Problem(*draw(0)), "stability", max_evaluations=15)
    assert result.mask.all()
    assert "expected to be useless" not in result.summary()
