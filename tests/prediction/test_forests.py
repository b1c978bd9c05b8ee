import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import modelsel as ms
from modelsel._saving.document import VERSION
from modelsel._saving.forests import read_forest, write_forest

SAMPLE = Path(__file__).parents[1] / "saving" / f"version-{VERSION}" / "trees-orders.json"
# (x0 <= 0.5 ? (x1 in {0, 2} ? 1 : 2) : 3), then a single leaf, then (x0 <= 0.5 ? 100 : 200).
WRITTEN = {
    "start": [0.25],
    "sizes": [3, 1, 2],
    "leaves": [1.0, 2.0, 3.0, 10.0, 100.0, 200.0],
    "splits": [0, 1, 1],
    "firsts": [0, 0, 0],
    "columns": [1, 0],
    "tests": [[0, 2], 0.5],
    "gaps_go_left": [0, 1],
}


def test_a_forest_means_what_the_format_says():
    forest = read_forest(WRITTEN)
    X = np.array([[0.5, 2], [0, 1], [0.6, 0], [np.nan, np.nan]])
    assert_allclose(forest(X)[:, 0], [111.25, 112.25, 213.25, 112.25])
    assert write_forest(forest) == WRITTEN
    assert write_forest(read_forest(json.loads(json.dumps(WRITTEN), parse_int=float))) == WRITTEN


def test_a_forest_needs_no_split():
    stumps = {key: [] for key in WRITTEN} | {"start": [1.0, 2.0], "sizes": [1, 1], "leaves": [10.0, 20.0]}
    assert write_forest(read_forest(stumps)) == stumps
    assert read_forest(stumps)(np.zeros((1, 3))).tolist() == [[11, 22]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"start": [0, 0]}, "a tree for each output"),
        ({"sizes": [65, 1, 2]}, "1 to 64 leaves"),
        ({"sizes": [4, 0, 2]}, "1 to 64 leaves"),
        ({"sizes": [2.5, 1.5, 2]}, "sizes of a forest are not whole"),
        ({"leaves": [1.0]}, "a value for each leaf"),
        ({"leaves": [None] * 6}, "not finite"),
        ({"firsts": [0, 0]}, "one split less"),
        ({"firsts": [1, 0, 0]}, "no leaves on its left"),
        ({"firsts": [0, -1, 0]}, "not whole numbers of 0 or more"),
        ({"sizes": [4, 1, 1], "firsts": [0, 0, 1]}, "do not form a tree"),
        ({"splits": [0, 1, 2]}, "without a rule"),
        ({"splits": [0, 1, -1]}, "not whole numbers of 0 or more"),
        ({"columns": [1]}, "incomplete rule"),
        ({"columns": [1, -1]}, "not whole numbers of 0 or more"),
        ({"columns": [0, 0]}, "as a number too"),
        ({"tests": [[], 0.5]}, "no levels"),
        ({"tests": [[0], None]}, "no number"),
    ],
)
def test_inconsistent_arrays_are_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        read_forest(WRITTEN | change)


@pytest.mark.parametrize("n_rows", [1, 1000])
def test_absurd_levels_and_columns_take_no_memory(n_rows):
    X = np.tile([0.0, 2**52], (n_rows, 1))
    assert (read_forest(WRITTEN | {"tests": [[2**51, 2**52], 0.5]})(X) == 111.25).all()
    with pytest.raises(IndexError):
        read_forest(WRITTEN | {"columns": [2**52, 0]})(X)


def test_a_file_with_such_a_forest_is_damaged(tmp_path):
    path = tmp_path / "model.json"
    document = json.loads(SAMPLE.read_text())
    forest = next(
        each for each in document["model"]["predictor"]["members"][0]["features"] if "sizes" in each
    )
    forest["sizes"][0] = 65
    path.write_text(json.dumps(document))
    with pytest.raises(ms.InputError, match="is damaged: a forest has a tree without 1 to 64 leaves"):
        ms.load(path)


@pytest.mark.ci
def test_loading_trees_does_not_import_lightgbm():
    code = "import sys, modelsel; modelsel.load(sys.argv[1]); assert 'lightgbm' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, SAMPLE], check=True)
