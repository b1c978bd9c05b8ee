import numpy as np
import pytest

import modelsel as ms

X, Y = np.arange(12.0).reshape(6, 2) ** 2, np.arange(6.0)


def spoiled(array, value, *places):
    array = array.copy()
    for place in places:
        array[place] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": spoiled(X, np.nan, (2, 1), (4, 0))}, "^X .*row 2, column 1 is nan"),
        ({"X": spoiled(X, -np.inf, (3, 0))}, "^X .*row 3, column 0 is -inf"),
        ({"X": spoiled(X.astype(object), "tall", (5, 1))}, "^X .*row 5, column 1 is 'tall'"),
        ({"X": [[1, 2], [3]]}, "^X .*different lengths"),
        ({"X": Y}, r"^X .*reshape\(-1, 1\)"),
        ({"X": X[:0], "y": Y[:0]}, "^X has no rows"),
        ({"X": [], "y": []}, "^X has no rows"),
        ({"y": spoiled(Y, np.inf, 4)}, "^y .*row 4 is inf"),
        ({"y": spoiled(X, np.nan, (1, 1))}, "^y .*row 1, column 1"),
        ({"y": Y[:5]}, "X has 6 rows, but y has 5"),
        ({"y": spoiled(Y, -1, 3), "loss": "poisson"}, "^y .*row 3 is -1"),
        ({"sample_weight": spoiled(Y, -1, 2)}, "^sample_weight .*row 2 is -1"),
        ({"sample_weight": spoiled(Y, np.nan, 1)}, "^sample_weight .*row 1 is nan"),
        ({"sample_weight": 0 * Y}, "^sample_weight is zero in every row"),
        ({"sample_weight": Y[:2]}, "sample_weight has 2"),
        ({"sample_weight": Y, "validation": [([1, 2], [0])]}, "^sample_weight .*fold 0"),
        ({"validation": [([0], [1]), ([0, 1], [])]}, "^validation fold 1 has no validation rows"),
        ({"validation": [([], [1])]}, "^validation fold 0 has no training rows"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"groups": spoiled(Y, np.nan, 5)}, "^groups .*row 5"),
        ({"groups": Y > 2}, "5 folds.*2 groups"),
        ({"model": ms.MLP}, r"^model .*MLP\(\)"),
        ({"loss": "sqared"}, "Did you mean 'squared'"),
        ({"hessian": "full"}, "^hessian"),
        ({"seed": -1}, "^seed"),
    ],
)
def test_a_bad_problem_is_refused_by_name(arguments, message):
    with pytest.raises(ms.InputError, match=message):
        ms.Problem(**{"X": X, "y": Y} | arguments)


@pytest.mark.parametrize("method", ["evaluate", "fit"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kappa": [1, 2, 3]}, "^kappa must be one number or 2"),
        ({"kappa": [1, np.nan]}, "^kappa .* 1 is nan"),
        ({"kappa": [1, -1]}, "^kappa .*entry 1 is -1"),
        ({"mask": [True, True]}, "^mask .*3 weights"),
        ({"mask": [0, 1, 2]}, "^mask .*entry 2"),
        ({"mask": [True, True, False]}, "^mask must keep the output bias"),
        ({"start": np.zeros(2)}, r"^start .*3 weights, but its shape is \(2,\)"),
        ({"start": [0, np.nan, 0]}, "^start must be finite"),
        ({"start": "zeros"}, "^start .*it is 'zeros'"),
    ],
)
def test_a_bad_request_is_refused_by_name(method, arguments, message):
    problem = ms.Problem(X, Y, regularizer=ms.WeightDecay("input"))
    with pytest.raises(ms.InputError, match=message):
        getattr(problem, method)(**{"kappa": 1} | arguments)
