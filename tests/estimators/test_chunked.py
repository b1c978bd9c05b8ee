"""The estimators on Dask's rows, against the same rows in memory."""

import attrs
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support.chunks import counted_passes, trips

import modelsel as ms
from modelsel._design import digest

pytestmark = pytest.mark.usefixtures("small_samples")
INPUTS = ["km", "stops", "zone", "driver", "day", "hours"]
TERMS = "s(km) + stops + zone + re(driver)"
SUMS = ms.strategy("evidence", exact=False)  # under a link, the exact gradient also needs the sampled rows


def both(estimator, target, table=None, parts=3, **roles):
    table = trips(1200) if table is None else table
    return [
        clone(estimator).fit(rows[INPUTS], rows[target], **{role: rows[name] for role, name in roles.items()})
        for rows in (dd.from_pandas(table, parts), table)
    ]


def means(estimator, X):
    return getattr(estimator, "predict_proba", estimator.predict)(X)


@pytest.mark.parametrize(
    ("estimator", "target", "roles"),
    [
        (ms.AdaptiveRegressor(ms.Linear(), validation=5), "fare", {}),
        (ms.AdaptiveRegressor(ms.Linear()), "fare", {"sample_weight": "weight", "groups": "driver"}),
        (ms.AdaptiveRegressor(regularizer="lasso", validation=3), "fare", {}),
        (ms.AdaptiveClassifier(ms.Linear(), validation=2, class_weight="balanced"), "tipped", {}),
        (ms.AdaptiveRegressor(terms=TERMS), "fare", {"sample_weight": "weight"}),
        (ms.AdaptiveRegressor(terms="auto"), "fare", {"groups": "driver"}),
        (
            ms.AdaptiveRegressor(terms="s(km) + zone + exposure(hours)", loss="poisson", strategy=SUMS),
            "claims",
            {},
        ),
        (
            ms.AdaptiveClassifier(terms="s(km) + zone", class_weight={"no": 1, "yes": 3}, strategy=SUMS),
            "tipped",
            {},
        ),
        (ms.AdaptiveClassifier(terms="km + re(zone)", strategy=SUMS), "rating", {}),
    ],
)
def test_the_fit_is_that_in_memory(estimator, target, roles):
    (found, expected), X = both(estimator.set_params(random_state=0), target, **roles), trips(1200)[INPUTS]
    assert means(found, X) == pytest.approx(means(expected, X), rel=1e-8, abs=1e-8)
    assert list(found.feature_names_in_) == INPUTS
    table, other = found.coefficients(), expected.coefficients()
    assert list(table.index) == list(other.index)
    assert table["std_error"].to_numpy() == pytest.approx(
        other["std_error"].to_numpy(), rel=1e-6, nan_ok=True
    )


@pytest.mark.parametrize("terms", ["s(km) + zone", "km + (1 | driver)", "km + (km | driver)"])
def test_a_small_sample_moves_a_likelihoods_maximum_by_little(terms):
    found, expected = (
        each.coefficients() for each in both(ms.AdaptiveRegressor(terms=terms, loss="poisson"), "claims")
    )
    assert (np.abs(found["estimate"] - expected["estimate"]) < 0.1 * expected["std_error"]).all()


@pytest.mark.ci
@pytest.mark.parametrize("loss", ["negative-binomial", "tweedie", "quantile"])
@pytest.mark.parametrize("options", [{"terms": "km + zone"}, {"model": ms.Linear(), "validation": 2}])
def test_estimated_parameters_and_the_dispersion_are_those_of_all_rows(loss, options):
    table, rng = trips(1200), np.random.default_rng(0)
    table["claims"] = rng.poisson(np.exp(table["km"].fillna(3) / 4) * rng.gamma(0.5, 2, 1200))
    found, expected = both(
        ms.AdaptiveRegressor(loss=loss, random_state=0, **options), "claims", table, parts=2
    )
    # They begin at the sample's estimate, and both stop when a round changes the loss by under 3%.
    assert attrs.astuple(found.loss_) == pytest.approx(attrs.astuple(expected.loss_), rel=0.01)
    errors = [each.coefficients().loc["km", "std_error"] for each in (found, expected)]
    if (
        "uneven" in expected.summary()
    ):  # the errors then rest on single residuals, of which the sample has few
        assert (loss, "terms" in options) == ("quantile", True)
        errors = [np.sqrt(each.dispersion_) for each in (found, expected)]
    assert errors[0] == pytest.approx(errors[1], rel=0.01)


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        (ms.AdaptiveRegressor, "fare"),
        (ms.AdaptiveRegressor, ["fare", "hours"]),
        (ms.AdaptiveClassifier, "rating"),
    ],
)
def test_a_score_is_that_in_memory_and_takes_one_pass(kind, target):
    table = trips(300).sort_values("fare", ignore_index=True)
    model, lazy = kind(ms.Linear(), validation=2).fit(table[["km"]], table[target]), dd.from_pandas(table, 3)
    with counted_passes() as passes:
        found = model.score(lazy[["km"]], lazy[target], lazy["weight"])
    assert found == pytest.approx(model.score(table[["km"]], table[target], table["weight"]), rel=1e-12)
    assert len(passes) == 1


def test_a_file_that_lacks_a_column_is_named(tmp_path):
    for number in range(5):
        table = trips(30)[["km", "stops", "fare"]].drop(columns=["stops"] * (number == 3))
        table.to_csv(tmp_path / f"{number}.csv", index=False)
    lazy = dd.read_csv(tmp_path / "*.csv")
    with pytest.raises(ms.InputError, match=r"(?s)cannot read partition 3.*same columns.*stops"):
        ms.AdaptiveRegressor(ms.Linear()).fit(lazy[["km", "stops"]], lazy["fare"])


def test_targets_in_another_order_are_refused():
    lazy = dd.from_pandas(trips(90), 3)
    with pytest.raises(ms.InputError, match="In partition 0: X and y have the same rows in different orders"):
        ms.AdaptiveRegressor(ms.Linear()).fit(
            lazy[["km"]], lazy["fare"].map_partitions(lambda part: part[::-1])
        )


def test_an_array_with_two_targets_takes_two_passes():
    table = trips(1200)
    X, y = table[["km", "stops"]].to_numpy(), table[["fare", "hours"]].to_numpy()
    y = y / y.std(axis=0)  # which only rows in memory get by themselves
    estimator = ms.AdaptiveRegressor(ms.Linear(), validation=5, random_state=0)
    with counted_passes() as passes:
        found = clone(estimator).fit(da.from_array(X, 500), da.from_array(y, 500))
    assert len(passes) == 2
    assert found.coef_ == pytest.approx(estimator.fit(X, y).coef_, rel=1e-8)
    assert found.predict_interval(da.from_array(X, 500)).compute().shape == (1200, 2, 2)


@pytest.mark.parametrize("options", [{"model": ms.Linear()}, {"terms": "s(km) + stops + re(zone)"}])
def test_a_sample_misses_no_level_or_extreme_and_ignores_the_chunking(monkeypatch, options):
    monkeypatch.setattr(digest, "MOST_ROWS", 150)
    monkeypatch.setattr(digest, "MOST_LEVELS", 30)
    table = trips(1200)
    table.loc[[500, 1199], "zone"] = ["moon", "mars"]
    estimator = ms.AdaptiveRegressor(validation=5, random_state=0, **options)
    (one, expected), (other, _) = (both(estimator, "fare", table, parts) for parts in (1, 19))
    X = table[INPUTS]
    assert one.predict(X) == pytest.approx(other.predict(X), rel=1e-8)
    assert np.std(one.predict(X) - expected.predict(X)) < 0.1  # the noise is 1
    km, _, zone, *_ = one._fitted.predictor.design.columns
    assert (km.low, km.high) == (table["km"].min(), table["km"].max())
    assert {"moon", "mars"} < set(zone.levels)


def test_categories_that_each_partition_numbers_by_itself():
    table = trips(600).sort_values("zone", ignore_index=True)
    lazy = dd.from_pandas(table, 4).astype({"stops": "category", "zone": "category"})
    estimator = ms.AdaptiveRegressor(ms.Linear(), validation=5, random_state=0)
    found, expected = (clone(estimator).fit(rows[INPUTS], rows["fare"]) for rows in (lazy, lazy.compute()))
    pd.testing.assert_series_equal(found.coef_, expected.coef_, rtol=1e-8)


@pytest.mark.parametrize("options", [{"model": ms.Linear()}, {"terms": TERMS}])
def test_intervals_cover_and_a_saved_model_is_whole(tmp_path, options):
    coverages = []
    for seed in range(5):  # the sample has 600 rows, so one draw's coverage scatters by 0.012
        lazy, new = dd.from_pandas(trips(6000, seed), 3), trips(3000, seed + 100)
        fitted = ms.AdaptiveRegressor(random_state=seed, **options).fit(lazy[INPUTS], lazy["fare"])
        ms.save(fitted, tmp_path / "model.json")
        ends = ms.load(tmp_path / "model.json").predict_interval(new[INPUTS])
        assert np.array_equal(ends, fitted.predict_interval(new[INPUTS]))
        coverages.append(new["fare"].between(*ends.T).mean())
    assert coverages == pytest.approx([0.9] * 5, abs=0.04)
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.02)


def test_predictions_stay_lazy_and_outlast_another_fit():
    table = trips(300)
    X, lazy = table[INPUTS], dd.from_pandas(table[INPUTS], 3)
    classifier = ms.AdaptiveClassifier(terms="km").fit(X, table["rating"])
    regressor = ms.AdaptiveRegressor(terms="km").fit(X, table["fare"])
    methods = [classifier.predict, classifier.predict_proba, regressor.predict, regressor.predict_interval]
    with counted_passes() as passes:
        answers, expected = [each(lazy) for each in methods], [each(X) for each in methods]
    assert not passes
    regressor.fit(X, table["hours"])
    assert list(answers[0].compute()) == list(expected[0])
    for found, other in zip(answers[1:], expected[1:], strict=True):
        assert found.compute() == pytest.approx(other)


def test_gaps_are_counted_in_all_rows_and_placed(monkeypatch):
    monkeypatch.setattr(digest, "MOST_ROWS", 100)
    table = trips(1200)
    table.loc[500:1100:100, "hours"] = np.nan
    for options in ({"model": ms.Linear()}, {"terms": "hours"}):
        summary = both(ms.AdaptiveRegressor(**options), "fare", table)[0].summary()
        assert "hours (7, the first in partition 1)" in summary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"default model.*all rows in one place.*Linear\(\) or terms"),
        ({"model": ms.MLP()}, "all rows in one place"),
        ({"model": ms.Linear(), "validation": "loo"}, "Leave-one-out needs all rows"),
        ({"terms": "s(km"}, "terms"),
    ],
)
def test_refusals_come_before_any_pass(options, message):
    with counted_passes() as passes, pytest.raises(ms.InputError, match=message):
        both(ms.AdaptiveRegressor(**options), "fare")
    assert not passes


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("fare", np.nan, "In partition 1: y must be finite.*row 100"),
        ("km", np.inf, "In partition 1: X must be finite.*row 100, column 'km'"),
        ("hours", 0, r"exposure.*row 500 \(partition 1\)"),
    ],
)
def test_a_bad_cell_is_named_with_its_partition(column, value, message):
    table = trips(1200)
    table.loc[500, column] = value
    with pytest.raises(ms.InputError, match=message):
        both(ms.AdaptiveRegressor(terms="km + exposure(hours)"), "fare", table)


def test_a_partition_with_other_columns_is_named():
    table = trips(90)
    parts = [table[:30], table[30:].rename(columns={"km": "miles"})]
    X = dd.from_map(lambda part: parts[part].iloc[:, :2], [0, 1], enforce_metadata=False)
    y = dd.from_map(lambda part: parts[part]["fare"], [0, 1])
    with pytest.raises(ms.InputError, match=r"In partition 1: X has the columns \['miles'"):
        ms.AdaptiveRegressor(ms.Linear()).fit(X, y)


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(digest, "MOST_LEVELS", 10)
    with pytest.raises(ms.InputError, match=r"'driver' has more than [\d,]+ levels"):
        both(ms.AdaptiveRegressor(terms="re(driver)"), "fare")
