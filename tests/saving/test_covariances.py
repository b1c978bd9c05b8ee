import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import hstack
from support.mixed_models import KINDS, mixed_design

import modelsel as ms
from modelsel._problem.covariance import covariance_of
from modelsel._saving.covariances import read_covariance, write_covariance

WRITTEN = {
    "outputs": 1,
    "crossed": False,
    "centre": [3.0],
    "starts": [0, 2, 3],
    "columns": [0, 1, 1],
    "precisions": [2, 1, 4],
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_covariance_gives_the_same_bits(kind):
    rng = np.random.default_rng(0)
    X, _ = mixed_design(rng, kind, 900, 120)
    saved = covariance_of(ms.Problem(X, rng.normal(size=900), validation=None).fit(0.1), 100)
    loaded = read_covariance(json.loads(json.dumps(write_covariance(saved))))
    rows = hstack([X, np.ones((900, 1))], format="csr")
    assert_array_equal(loaded.variances(rows), saved.variances(rows))
    assert_array_equal(loaded.diagonal(), saved.diagonal())


def test_the_fields_keep_their_meaning():
    uncentre = np.array([[1, 0], [-3, 1]])
    expected = uncentre @ np.linalg.inv([[2, 1], [1, 4]]) @ uncentre.T
    assert_allclose(read_covariance(WRITTEN).diagonal(), expected.diagonal())
    assert write_covariance(read_covariance(WRITTEN)) == WRITTEN


@pytest.mark.parametrize(
    "damage",
    [
        *(
            {"columns": each}
            for each in ([0, 1, 2], [0, 1, -1], [0, 1, 0], [1, 0, 1], [0, 0, 1], [0, 1, 1.5])
        ),
        *({"starts": each} for each in ([], [0, 4, 3], [0, 2, 2], [1, 2, 3], [0, 2, 10**30], [0, 2, 3, 3])),
        *({"outputs": each} for each in (0, 3, [1])),
        {"centre": [[3.0]]},
        {"precisions": [2, 1]},
    ],
    ids=str,
)
def test_damage_is_refused(damage):
    with pytest.raises(ValueError, match=r"covariance|ind"):
        read_covariance(WRITTEN | damage)
