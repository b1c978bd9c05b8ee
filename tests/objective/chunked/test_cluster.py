"""On a real cluster of two processes, against the same rows in memory."""

import logging
import os

import dask.array as da
import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from support.chunks import assert_alike, rows_for, trips

import modelsel as ms

pytestmark = pytest.mark.ci
N = 30_000


@pytest.fixture(scope="module")
def running():
    addresses = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": logging.CRITICAL}
    with LocalCluster(**options, **addresses) as cluster:
        yield cluster


@pytest.fixture
def client(running):
    with Client(running) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected


def problem(X, y, loss):
    return ms.Problem(X, y, regularizer=ms.WeightDecay("input"), loss=loss)


@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_any_chunking_gives_the_result_in_memory(client, loss):
    X, y = rows_for(loss, N)
    for chunks in (N, 2777, ((1, 0, N - 8, 7), 2)):
        assert_alike(problem(da.from_array(X, chunks), y, loss), problem(X, y, loss))


@pytest.mark.parametrize(("exact", "tolerance"), [(False, 1e-8), (True, 1e-4)])
def test_an_estimator_gives_the_result_in_memory(client, exact, tolerance):
    """The fixed point needs only sums. Under a link, a part of the exact gradient comes from the sample."""
    table, terms = trips(N), "s(km) + zone + re(driver) + exposure(hours)"
    estimator = ms.AdaptiveRegressor(
        terms=terms, loss="poisson", strategy=ms.strategy("evidence", exact=exact)
    )
    lazy = dd.from_pandas(table, 5)
    found, expected = (
        clone(estimator).fit(rows.drop(columns="claims"), rows["claims"]) for rows in (lazy, table)
    )
    assert found.predict(lazy).compute() == pytest.approx(expected.predict(table), rel=tolerance)


@pytest.mark.parametrize(("loss", "fatal_pass"), [("squared", 1), ("logistic", 3)])
def test_a_worker_that_is_lost_in_mid_pass_changes_nothing(client, tmp_path, loss, fatal_pass):
    def read(block, block_id=None):
        if block_id == (6, 0):
            with (tmp_path / "reads").open("a") as log:
                print(os.getpid(), file=log)
            if len((tmp_path / "reads").read_text().split()) == fatal_pass:
                os._exit(1)
        return block

    X, y = rows_for(loss, N)
    calm = da.from_array(X, (2500, 5))
    found, expected = (problem(each, y, loss).fit(0.01) for each in (calm.map_blocks(read, meta=X[:0]), calm))
    readers = (tmp_path / "reads").read_text().split()
    assert readers[fatal_pass] != readers[fatal_pass - 1]
    assert list(found.weights) == list(expected.weights)
    assert found.weights == pytest.approx(problem(X, y, loss).fit(0.01).weights, rel=1e-8)
