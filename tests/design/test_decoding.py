import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from modelsel._design.columns.kinds import learn_columns
from modelsel._design.encoding import Encoding


@pytest.mark.parametrize("n_levels", [3, 120])
def test_decoding_gives_back_each_cell(n_levels):
    rng, codes = np.random.default_rng(0), np.arange(400) % n_levels
    amount = np.where(codes == 1, np.nan, rng.normal(50, 9, 400))
    when = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(900, size=400), "D")
    frame = pd.DataFrame(
        {"same": 1.0, "amount": amount, "shop": [f"s{each:03}" for each in codes], "when": when}
    )
    encoding = Encoding.of(learn_columns(frame, np.ones(400), True, {}), (), 400, True)
    frame.loc[0, "shop"] = "new"
    decoded = encoding.decoded(encoding.read(frame)[0], {}).T
    back = pd.DataFrame(
        {each.name: each.as_cells(cells) for each, cells in zip(encoding.used, decoded, strict=True)}
    )
    assert encoding.is_sparse == (n_levels > 100)
    assert_allclose(back["amount"], (amount - np.nanmean(amount)) / encoding.columns[1].scale)
    assert_array_equal(back["shop"].cat.codes, [-1, *codes[1:]])
    assert_array_equal(back["when"], when)
