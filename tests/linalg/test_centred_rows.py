import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from modelsel._linalg.centred_rows import CentredRows


@pytest.mark.parametrize("stored", [np.asarray, np.float32, csr_array])
@pytest.mark.parametrize(
    "rows", [None, np.array([4, 0, 4, 2]), np.arange(6), np.arange(1, 4), np.array([0, 2, 2, 3, 4, 5])]
)
@pytest.mark.parametrize("centre", [None, np.array([1.0, -2, 0.5])])
def test_it_acts_as_the_matrix_that_it_never_forms(stored, rows, centre):
    rng = np.random.default_rng(0)
    matrix = rng.integers(-2, 3, (6, 3)).astype(float)
    formed = matrix[slice(None) if rows is None else rows] - (0 if centre is None else centre)
    design, by_column, by_row = (
        CentredRows(stored(matrix), rows, centre),
        rng.normal(size=(3, 2)),
        rng.random((len(formed), 2)),
    )
    assert_allclose(design.times(by_column), formed @ by_column)
    assert_allclose(design.transposed_times(by_row), formed.T @ by_row)
    assert_allclose(design.square_sums(by_row), np.square(formed).T @ by_row)
    wide, weights = np.column_stack([formed, np.ones(len(formed))]), by_row.T - [[0], [0.5]]
    assert_allclose(design.grams(weights, ones=True), [wide.T * each @ wide for each in weights], atol=1e-12)
