"""The interface of the default model's candidates."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.extension import Extension
from modelsel._interfaces.loss import Loss
from modelsel._learners.rows import TrainingRows
from modelsel._runtime import deadline

Trial = tuple[Floats, Callable[[], Any]]

_LAST_FIT = 1.5  # the time of a fit to all rows, over that of a fold


class Candidate(Extension, kind="candidate"):
    """A way to learn from a table, which the default model tries and gives a share of its blend.

    A candidate holds settings, never what it has learnt. The three abstract methods are enough. If one
    of them raises an exception, the candidate is dropped with a note, and the others go on.

    Attributes
    ----------
    accepts_sparse : bool, default False
        Whether X is to have a column for every level of every category. It is then a SciPy CSR array if the
        levels are many or if the user's X was a large sparse matrix, and it may have rows of weight 0.
    reads_values : bool, default False
        Whether X is to have one value for each input instead: a number as it is, a date in days since 1970, or
        the position of a level. An empty cell and a new level are NaN, and there may be rows of weight 0.
    accepts_offset : bool, default False
        Whether it allows for `TrainingRows.offset`. If not, it is left out of a fit with an exposure or offset.

    Examples
    --------
    A candidate that predicts the mean:

    >>> import numpy as np
    >>> import modelsel as ms
    >>> class Mean(ms.Candidate):
    ...     def cost(self, rows):
    ...         return 1e-8 * len(rows.y)
    ...     def fit(self, rows):
    ...         return {"mean": np.average(rows.targets, axis=0, weights=rows.weights)}
    ...     def outputs(self, learnt, X, loss):
    ...         return loss.link(np.tile(learnt["mean"], (len(X), 1)))
    >>> X = np.arange(30.0)[:, None]
    >>> ms.AdaptiveRegressor(candidates=["linear", Mean()]).fit(X, X[:, 0] + np.cos(X[:, 0])).shares_.to_dict()
    {'linear': 1.0, 'Mean': 0.0}
    """

    accepts_sparse: ClassVar[bool] = False
    reads_values: ClassVar[bool] = False
    accepts_offset: ClassVar[bool] = False

    @abstractmethod
    def cost(self, rows: TrainingRows) -> float:
        """Estimate the seconds that validating and fitting will take on one core.

        The estimates divide `max_seconds` among the candidates, and drive the progress bar.

        Parameters
        ----------
        rows : TrainingRows

        Returns
        -------
        float
            It need only be right within a factor of three. `math.inf` says that the candidate does not
            suit these rows or this loss, and it is then left out.
        """

    @abstractmethod
    def fit(self, rows: TrainingRows) -> Any:
        """Learn from all of these rows.

        Parameters
        ----------
        rows : TrainingRows

        Returns
        -------
        dict or Learnt
            What was learnt, as plain data that can be saved: numbers, text, NumPy arrays, and lists,
            tuples and dicts of those. For a model that `select` trained, return `Learnt.of(result)`.
        """

    @abstractmethod
    def outputs(self, learnt: Any, X: Floats, loss: Loss) -> Floats:
        """Predict, on the scale of the loss's link and without any offset.

        Parameters
        ----------
        learnt : dict or Learnt
            What `fit` gave. It may come from a saved model, so keep reading what earlier releases gave.
        X : ndarray of shape (rows, columns)
            Like `TrainingRows.X`.
        loss : Loss
            That of the training rows. Its `link` turns means into outputs.

        Returns
        -------
        ndarray of shape (rows, outputs)
        """

    def cross_validate(self, rows: TrainingRows) -> Iterator[tuple[Floats, Callable[[], Any]]]:
        """Predict each fold's validation rows without their targets. The default calls `fit` for each fold.

        Override it to share work among the folds, or to offer several variants that each get a share.

        Parameters
        ----------
        rows : TrainingRows

        Yields
        ------
        outputs : ndarray of shape (validation rows, outputs)
            For the validation rows of one fold after another.
        finish : callable
            It takes no arguments, and gives what `fit` would. It is called only if the variant earns a share.
        """
        outputs, began = [], time.perf_counter()
        for training, held_out in rows.folds:
            deadline.check_time()
            learnt = self.fit(rows.take(training))
            outputs.append(self.outputs(learnt, rows.X[held_out], rows.loss))
        needed = _LAST_FIT * (time.perf_counter() - began) / len(rows.folds)
        yield np.concatenate(outputs), lambda: self.fit(rows) if rows.seconds_left > needed else learnt
