"""A problem on Dask's rows, against the same rows in memory."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.chunks import assert_alike, counted_passes, rows_for
from support.differences import assert_close

import modelsel as ms
from modelsel._data.chunks import census
from modelsel._problem.problem import task_of
from modelsel._solvers.choice import Form, form_of

pytestmark = pytest.mark.usefixtures("small_samples")
N = 900


def both(X, y, chunks=250, **options):
    lazy = {name: da.from_array(each, 170) for name, each in options.items() if isinstance(each, np.ndarray)}
    options = {"regularizer": ms.WeightDecay("input")} | options
    on_dask = ms.Problem(da.from_array(X, (chunks, 3)), da.from_array(y, 400), **options | lazy)
    assert len(task_of(on_dask).data.rows) < len(y) / 4, "the sample alone would give the right result"
    return on_dask, ms.Problem(X, y, **options)


@pytest.mark.parametrize(
    "loss", ["squared", "logistic", "softmax", "poisson", "gamma", ms.Tweedie(1.5)], ids=str
)
@pytest.mark.parametrize("bias", [True, False])
def test_every_loss_gives_what_it_gives_in_memory(loss, bias):
    X, y = rows_for(loss, N)
    assert_alike(*both(X + 50 * bias, y, loss=loss, model=ms.Linear(bias)))


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("validation", [4, ms.Holdout(0.3)])
def test_weights_groups_and_offsets(loss, validation):
    (X, y), rng = rows_for(loss, N), np.random.default_rng(1)
    weights, groups = rng.integers(0, 4, N) * 1.5, rng.choice(list("abcdefghijkl"), N)
    options = {"sample_weight": weights, "groups": groups, "offset": rng.normal(size=N) / 4}
    on_dask, in_memory = both(X, y, loss=loss, validation=validation, absolute_weights=True, **options)
    assert_alike(on_dask, in_memory)
    assert on_dask.total_weight == pytest.approx(weights.sum())


@settings(max_examples=8)
@given(st.lists(st.integers(0, N), max_size=12), st.sampled_from(["squared", "softmax"]))
def test_any_chunking(cuts, loss):
    """Chunks may be empty, and in sorted rows they lack classes."""
    X, y = rows_for(loss, N)
    order = np.argsort(y, kind="stable")
    assert_alike(*both(X[order], y[order], tuple(np.diff([0, *sorted(cuts), N]).tolist()), loss=loss))


@pytest.mark.parametrize("n_groups", [None, 7, 300])
def test_the_folds_of_many_rows_are_even_and_keep_groups_whole_in_any_chunks(monkeypatch, n_groups):
    monkeypatch.setattr(census, "MOST_LISTED_ROWS", 100)
    monkeypatch.setattr(census, "MOST_LISTED_GROUPS", 50)
    X, y = rows_for("logistic", 3000)
    groups = None if n_groups is None else np.arange(3000) % n_groups
    one, other = (both(X, y, size, loss="logistic", groups=groups)[0] for size in (3000, 410))
    assert_alike(one, other)
    assert all(300 < fold.n_validation_rows < 900 for fold in one.outer_folds())
    data = task_of(one).data
    if groups is not None:
        assert (pd.Series(data.parts).groupby(data.group_labels).nunique() == 1).all()
    # Only sums over the folds that the sample shows can give this error.
    parts = data.reader.parting.parts_of(census.Chunk(y=y, groups=groups))
    folds = [(parts != part, parts == part) for part in range(5)]
    in_memory = ms.Problem(X, y, regularizer=one.regularizer, loss="logistic", validation=folds)
    assert_alike(one, in_memory, from_hessians=1e-4)


def test_of_many_rows_a_small_change_of_kappa_takes_no_pass_unless_it_moves_a_rare_level(monkeypatch):
    monkeypatch.setattr(census, "MOST_LISTED_ROWS", 100)
    X, y = rows_for("logistic", 20_000)
    X[:, 4], y[:4] = np.arange(20_000) < 4, [1, 1, 1, 0]
    on_dask, in_memory = both(X, y, 20_000, loss="logistic", validation=None)
    first = on_dask.fit(1e-5)
    # Each moves the outputs by under 1e-4 as a mean over the rows. The second moves four of them by 5e-3.
    for kappa, is_near in (([1.05e-5] * 4 + [1e-5], True), ([1e-5] * 4 + [1.01e-5], False)):
        with counted_passes() as passes:
            found = on_dask.fit(kappa, start=first)
        assert (not passes) == is_near
        assert found.weights == pytest.approx(in_memory.fit(kappa).weights, abs=1e-7)


def test_data_frames_whose_lengths_are_unknown():
    X, y = rows_for("softmax", N)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=np.array(["ash", "elm", "oak"])[y])
    lazy, frame = (each[each["x0"] > -1] for each in (dd.from_pandas(frame, 4), frame))
    assert_alike(*(ms.Problem(each.drop(columns="y"), each["y"], loss="softmax") for each in (lazy, frame)))


@pytest.mark.parametrize(
    ("strategy", "regularizer"),
    [
        ("auto", None),
        ("evidence", None),
        ("vobs", None),
        ("obs", None),
        ("mean-field", None),
        ("lbfgs", "lasso"),
    ],
)
def test_least_squares_takes_one_pass_whatever_the_strategy(strategy, regularizer):
    X, y = rows_for("squared", N)
    with counted_passes() as passes:
        on_dask, in_memory = both(X, y, regularizer=regularizer or ms.WeightDecay("input"))
        found, expected = ms.select(on_dask, strategy), ms.select(in_memory, strategy)
    assert len(passes) == 1
    assert found.weights == pytest.approx(expected.weights, abs=1e-7)
    assert found.validation_error == pytest.approx(expected.validation_error, rel=1e-8)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_subset_finds_the_true_columns(loss):
    with counted_passes() as passes:
        result = ms.select(both(*rows_for(loss, N), chunks=N, loss=loss, validation=2)[0], "subset")
    assert result.mask[:2].all()
    assert not result.mask[3:5].any()
    assert loss != "squared" or len(passes) == 1


def test_the_folds_share_each_pass_and_a_gradient_needs_none():
    problem = both(*rows_for("logistic", N), loss="logistic", validation=10)[0]
    with counted_passes() as cold:
        first = problem.evaluate(0.01)
    with counted_passes() as warm:
        second = problem.evaluate(0.011, start=first)
    with counted_passes() as later:
        assert np.isfinite([second.error, second.standard_error, *second.gradient]).all()
    assert len(cold) <= 7
    assert len(warm) <= 4
    assert not later


@pytest.mark.parametrize(("loss", "n_passes"), [("squared", 0), ("logistic", 1)])
def test_second_derivatives_are_those_of_all_rows_and_the_folds_share_their_pass(loss, n_passes):
    on_dask, in_memory = (each.evaluate(0.01) for each in both(*rows_for(loss, N), loss=loss))
    with counted_passes() as passes:
        assert_close(on_dask.hessian, in_memory.hessian, 1e-4)
    assert len(passes) == n_passes


def test_many_rows_take_no_pass_for_second_derivatives(monkeypatch):
    monkeypatch.setattr(census, "MOST_LISTED_ROWS", 100)
    assert both(*rows_for("logistic", N), loss="logistic")[0].evaluate(0.01).hessian is None


def test_many_classes_are_summed_over_all_rows():
    X = rows_for("squared", 2000)[0]
    y = (3 * X[:, 0] + np.random.default_rng(1).normal(size=2000)).astype(int) % 15
    on_dask, in_memory = both(X, y, 2000, loss="softmax", validation=None)
    assert form_of(task_of(in_memory)) is Form.MATRIX_FREE
    assert_close(on_dask.fit(0.01).weights, in_memory.fit(0.01).weights)


def test_the_standard_error_is_that_of_all_rows():
    on_dask, in_memory = both(*rows_for("squared", 4000))
    assert on_dask.evaluate(0.1).standard_error == pytest.approx(
        in_memory.evaluate(0.1).standard_error, rel=0.25
    )


def test_a_perfect_fit_with_a_constant_column():
    X = np.column_stack([rows_for("squared", N)[0], np.full(N, 0.1)])
    result = ms.select(both(X, X[:, 0] + 3)[0], "auto")
    assert result.weights == pytest.approx([1, 0, 0, 0, 0, 0, 3], abs=1e-5)
    assert 0 <= result.validation_error < 1e-10


def test_counts_that_are_0_in_whole_chunks():
    X, y = rows_for("poisson", N)
    assert_alike(*both(X, y * (np.arange(N) > 860), loss="poisson"))


def test_predictions_stay_lazy():
    (X, y), offset = rows_for("poisson", N), np.linspace(0, 1, N)
    result = ms.select(both(X, y, loss="poisson", offset=offset)[0], "evidence")
    for given_offset in (offset, 0.0):
        with counted_passes() as passes:
            lazy = result.predict(da.from_array(X, 200), offset=given_offset)
        assert (lazy.shape, passes) == ((N,), [])
        assert lazy.compute() == pytest.approx(result.predict(X, offset=given_offset))
    frame = dd.from_pandas(pd.DataFrame(X), 3)
    assert result.predict(frame, offset=0).compute() == pytest.approx(result.predict(X, offset=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation": "loo"}, "Leave-one-out needs all rows in one place.*number of folds"),
        ({"validation": [(np.arange(5), np.arange(5, 9))]}, "This validation needs all rows"),
        ({"model": ms.MLP()}, "needs all rows in one place.*Linear"),
        ({"model": ms.Kernel()}, "needs all rows in one place.*sample"),
        ({"max_memory": 1000}, "matrices over all 6 weights"),
        ({"sample_weight": np.ones(3)}, "X has 900 rows, but sample_weight has 3"),
    ],
)
def test_what_cannot_be_summed_is_refused_before_any_pass(options, message):
    X, y = rows_for("squared", N)
    with counted_passes() as passes, pytest.raises(ms.InputError, match=message):
        ms.Problem(da.from_array(X, 300), y, **options)
    assert not passes


def test_resampling_is_refused():
    with pytest.raises(ms.InputError, match="resample needs all rows in one place"):
        ms.resample(both(*rows_for("squared", N))[0])


def test_compare_gathers_no_test_rows():
    X, y = rows_for("squared", N)
    with pytest.raises(ms.InputError, match="test rows of problem 0 must be in memory"):
        ms.compare([(ms.Problem(X, y), (da.from_array(X), da.from_array(y)))], {"tuned": "auto"})


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (1, np.nan, "In chunk 2: X must be finite.*row 10, column 1 is nan"),
        (1, 1e90, "In chunk 2: X must stay within"),
        (5, np.inf, "In chunk 2: y must be finite.*row 10"),
    ],
)
def test_a_bad_cell_is_named_with_its_chunk(column, value, message):
    table = np.column_stack(rows_for("squared", N))
    table[[510, 800], column] = value
    lazy = da.from_array(table, (250, 6))
    with pytest.raises(ms.InputError, match=message):
        ms.Problem(lazy[:, :5], lazy[:, 5])


def test_rows_that_are_cut_differently_are_refused():
    frame = pd.DataFrame(np.column_stack(rows_for("squared", N))).add_prefix("x")
    X, y = dd.from_pandas(frame, 3), dd.from_pandas(frame["x5"], 4)
    with pytest.raises(ms.InputError, match=r"y must be a Dask series.*same 3 chunks"):
        ms.Problem(X, y)
    with pytest.raises(ms.InputError, match=r"In partition 0: X has [0-9]+ rows, but y has 300"):
        ms.Problem(X[X["x0"] > 0], X["x5"])
