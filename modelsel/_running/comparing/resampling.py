"""Many problems with test rows, from one data set."""

import uuid
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Floats, as_count
from modelsel._interfaces.errors import InputError
from modelsel._parts.validation import Holdout
from modelsel._service.problem import Problem


@attrs.frozen(eq=False)
class TestRows:
    """Rows kept from a problem. It unpacks as `(X_test, y_test)`.

    Attributes:
        source: The same for all test rows of one `resample` call, whose problems share rows.
        overlap: The number of these rows over the number that the problem has.
    """

    X: Floats
    y: NDArray[Any]
    weights: Floats | None = None
    source: str = ""
    overlap: float = 0.0

    def __getitem__(self, index: int) -> NDArray[Any]:
        return (self.X, self.y)[index]

    def __len__(self) -> int:
        return 2


def resample(problem: Problem, repeats: int = 20, test_size: float = 0.25) -> list[tuple[Problem, TestRows]]:
    """Split a problem's rows at random into smaller problems and their test rows, for `compare`.

    Classes keep their proportions, groups stay whole, and test errors use the sample weights.

    Args:
        problem: Its model, regularizer, loss and validation are kept, and its seed fixes the splits.
        repeats: How many splits to make.
        test_size: The share of the rows to test on.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a Problem, not {type(problem).__name__}.")
    try:
        split = Holdout(test_size)
    except InputError:
        raise InputError(f"test_size must lie between 0 and 1, not {test_size!r}.") from None
    task, source, pairs = problem._task, uuid.uuid4().hex, []
    seeds = np.random.default_rng([task.seed, 3]).integers(2**31, size=(as_count(repeats, "repeats", 1), 2))
    for split_seed, seed in seeds.tolist():
        ((kept, held),) = problem._splits_by(split, split_seed)
        test = TestRows(task.X[held], problem._y[held], task.row_weights[held], source, len(held) / len(kept))
        pairs.append((problem._on_rows(kept, seed), test))
    return pairs
