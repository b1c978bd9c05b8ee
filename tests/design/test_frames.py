"""polars and Arrow tables give what a pandas one gives."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import modelsel as ms


@pytest.fixture
def orders(table):
    X, y = table
    when = pd.Series(pd.date_range("2022-01-01", periods=90, freq="101h", tz="Europe/Paris"))
    some = np.arange(90) % 9 > 0
    more = {
        "town": X["town"].where(some),
        "size": pd.Categorical([1, 2, 3] * 30).rename_categories(str),
        "count": pd.Series(np.arange(90) % 4, dtype="Int64").where(some),
        "paid": pd.Series(np.arange(90) % 2 > 0, dtype="boolean").where(some),
        "price": [Decimal(each % 11) / 4 for each in range(90)],
        "when": when.where(some),
        "day": when[::-1].dt.date.to_numpy(),
        "at": when.dt.time,
        "took": pd.to_timedelta(np.arange(90) % 5, "min"),
    }
    return X.assign(**more), y


@pytest.mark.parametrize(
    "convert",
    [pa.table, pa.record_batch, lambda X: pl.from_arrow(pa.table(X))],
    ids=["arrow", "batch", "polars"],
)
def test_every_kind_of_column(orders, regressor, convert):
    X, y = orders
    strategy = ms.strategy("lbfgs", max_steps=1)
    fitted, expected = (regressor(strategy=strategy).fit(each, y) for each in (convert(X), X))
    assert list(fitted.feature_names_in_) == list(fitted.relevance_.index) == list(X)
    assert list(fitted.coef_.index) == list(expected.coef_.index)
    assert_allclose([fitted.predict(convert(X)), fitted.predict(X)], [expected.predict(X)] * 2)


def test_targets_weights_and_groups_may_be_polars_too(table, classifier):
    X, y = table[0].drop(columns="town"), np.where(table[1] > 8, "high", "low")
    weights, groups = 1 + np.arange(90) % 3, [f"g{row % 9}" for row in range(90)]
    fitted = classifier().fit(pl.DataFrame(X.to_dict("list")), *map(pl.Series, (y, weights, groups)))
    assert_allclose(fitted.predict_proba(X), classifier().fit(X, y, weights, groups).predict_proba(X))


def test_columns_may_have_any_order_and_a_lazy_table_is_refused(table, regressor):
    X = pl.DataFrame(table[0].to_dict("list"))
    fitted = regressor().fit(X, table[1])
    assert (fitted.predict(X.select(reversed(X.columns))) == fitted.predict(X)).all()
    with pytest.raises(ms.InputError, match=r"X.collect\(\)"):
        regressor().fit(X.lazy(), table[1])
