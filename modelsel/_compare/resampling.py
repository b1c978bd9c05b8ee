"""Many problems with test rows, from one data set."""

from __future__ import annotations

import uuid
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._data.splits import Holdout, Splits
from modelsel._interfaces.arrays import Floats, as_between, as_count
from modelsel._interfaces.errors import InputError
from modelsel._problem.nesting import on_rows
from modelsel._problem.problem import Problem, copy_of, task_of


@attrs.frozen(eq=False)
class TestRows:
    """Rows kept from a problem. It unpacks as `(X_test, y_test)`, and also holds their weights and offset.

    Attributes:
        source: The same for all test rows of one `resample` call, whose problems share rows.
        overlap: The number of these rows over the number that the problem has.
    """

    X: Floats
    y: NDArray[Any]
    weights: Floats | None = None
    source: str = ""
    overlap: float = 0.0
    offset: Floats | None = None

    def __getitem__(self, index: int) -> NDArray[Any]:
        return (self.X, self.y)[index]

    def __len__(self) -> int:
        return 2


def resample(problem: Problem, repeats: int = 20, test_size: float = 0.25) -> list[tuple[Problem, TestRows]]:
    """Split a problem's rows at random into smaller problems and their test rows, for `compare`.

    Classes keep their proportions, groups stay whole, and test errors use the sample weights and the offset.

    Parameters
    ----------
    problem : Problem
        Its model, regularizer, loss and validation are kept, and its seed fixes the splits.
    repeats : int, default 20
        How many splits to make.
    test_size : float, default 0.25
        The share of the rows to test on.

    Returns
    -------
    list of (Problem, (X_test, y_test))
    """
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a Problem, not {type(problem).__name__}.")
    if task_of(problem).data.is_sample:
        raise InputError(
            "resample needs all rows in one place. Compute a sample of Dask's rows to resample, or to test on."
        )
    split = Holdout(as_between(test_size, 0, 1, "test_size must lie between 0 and 1"))
    task, source, pairs = task_of(problem), uuid.uuid4().hex, []
    seeds = np.random.default_rng([task.seed, 3]).integers(2**31, size=(as_count(repeats, "repeats", 1), 2))
    for split_seed, seed in seeds.tolist():
        ((kept, held),) = Splits.of(split, task.data, task.loss.is_categorical, split_seed).pairs
        data = task.data
        offset = None if data.offset is None else data.offset[held]
        test = TestRows(data.X[held], data.y[held], data.weights[held], source, len(held) / len(kept), offset)
        own, splits = on_rows(task, kept, seed)
        pairs.append((copy_of(problem, data=own, splits=splits, seed=seed), test))
    return pairs
