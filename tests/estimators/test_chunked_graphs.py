"""Dask frames that are not persisted give the right model, or are refused."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback

import modelsel as ms

N = 1200


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"key": rng.permutation(N), "a": rng.normal(size=N), "unused": rng.normal(size=N)})
    return table.assign(z=2 * table["a"] + rng.normal(0, 0.01, N))


def merged(rows, **options):
    left, right = rows[["key", "a", "unused"]], rows[["key", "z"]].sort_values("key")
    return dd.from_pandas(left, 5).merge(dd.from_pandas(right, 4, sort=False), on="key", **options)


def fitted(X, y):
    return ms.AdaptiveRegressor(ms.Linear(), random_state=0).fit(X, y)


@pytest.mark.ci
@pytest.mark.parametrize(
    "make",
    [
        lambda rows: merged(rows).query("unused > 0").dropna(),
        lambda rows: dd.from_pandas(rows, 5).shuffle("key", ignore_index=True),
        lambda rows: dd.from_pandas(rows.assign(key=rows["key"] % 20), 5).set_index("key"),
        lambda rows: dd.from_pandas(rows.assign(key=rows["key"] % 20), 5).sort_values("key"),
        lambda rows: dd.from_pandas(rows, 5).sample(frac=0.5),
        lambda rows: dd.from_pandas(pd.concat([rows, rows]), 5).drop_duplicates("key"),
        lambda rows: dd.from_pandas(rows, 5).groupby("key").mean(split_out=3),
    ],
)
def test_rows_stay_beside_their_targets_after_a_shuffle(rows, make):
    frame = make(rows)
    model = fitted(frame[["a"]], frame["z"])
    assert model.coef_["a"] == pytest.approx(2, abs=0.002)
    assert model.score(frame[["a"]], frame["z"]) > 0.9999


def test_rows_stay_beside_their_targets_after_a_merge(rows):
    frame = merged(rows)
    assert fitted(frame[["a"]], frame["z"]).coef_["a"] == pytest.approx(2, abs=0.002)


def test_a_shuffle_in_order_of_arrival_is_still_shared_within_a_pass(rows):
    frame = merged(rows, shuffle_method="disk")
    assert fitted(rows[["a"]], rows["z"]).score(frame[["a"]], frame["z"]) > 0.9999


@pytest.mark.parametrize(
    "take",
    [
        lambda frame: (frame[["a"]].to_dask_array(), frame["z"].to_dask_array()),
        lambda frame: (frame[["a"]].persist(), frame["z"]),
        lambda frame: (frame[["a"]], frame.shuffle("unused", ignore_index=True)["z"]),
    ],
)
def test_columns_from_different_shuffles_are_refused(rows, take):
    with pytest.raises(ms.InputError, match="X and y come from different shuffles"):
        fitted(*take(merged(rows)))


@pytest.mark.parametrize("share", [1, 0.5])
def test_rows_that_change_between_passes_are_refused(rows, share):
    frame = dd.from_pandas(rows, 3).map_partitions(lambda part: part.sample(frac=share))
    array = da.from_array(rows.to_numpy(), (400, 4)).map_blocks(
        lambda x: np.random.default_rng().permutation(x)
    )
    for X, y in ((frame[["a"]], frame["z"]), (array[:, 1:2], array[:, 3])):
        with pytest.raises(ms.InputError, match=r" 0: The rows, or their order, differ from one pass"):
            fitted(X, y)


@pytest.mark.parametrize("is_filtered", [False, True])
def test_only_the_columns_in_use_are_read_from_parquet(rows, tmp_path, is_filtered):
    dd.from_pandas(rows, 3).to_parquet(tmp_path)
    frame, read = dd.read_parquet(tmp_path), set()
    frame = frame[frame["a"] > 0] if is_filtered else frame
    with Callback(posttask=lambda key, result, *_: read.update(getattr(result, "columns", ()))):
        model = fitted(frame[["a"]], frame.z)
        predictions = model.predict(frame[["a"]]).compute()
    assert read == {"a", "z"}
    assert predictions == pytest.approx(frame["z"].compute().to_numpy(), abs=0.05)
