"""The interface of the default model's candidates."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._data.splits import Split, Splits
from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.extension import Extension
from modelsel._interfaces.loss import Loss
from modelsel._runtime import deadline

Trial = tuple[Floats, Callable[[], Any]]

_LAST_FIT = 1.5  # the time of a fit to all rows, over that of a fold


@attrs.frozen(eq=False, kw_only=True, slots=False, repr=False)
class TrainingRows:
    """What a `Candidate` learns from. The default model makes these, and a candidate changes none of the arrays.

    Attributes
    ----------
    X : ndarray of shape (rows, columns)
        Numbers of about unit size, with no gaps. A small category has a column for each level, and a large one
        has its level's effect, from a linear model that did not see that row.
    y : ndarray of shape (rows,) or (rows, columns)
        As the user gave it, which is how `Problem` takes it.
    targets : ndarray of shape (rows, outputs)
        `y` as the loss encodes it.
    weights : ndarray of shape (rows,)
        Only their ratios matter.
    groups : ndarray of int, of shape (rows,), or None
        Rows with the same number must stay on one side of any split that the candidate makes by itself.
    loss : Loss
        The loss to minimize. None of its parameters is left open.
    folds : sequence of (ndarray of int, ndarray of int)
        Each fold's training rows and validation rows. All candidates get the same.
    seed : int
        The only source of random numbers to use.
    """

    X: Matrix
    y: NDArray[Any]
    targets: Floats
    weights: Floats
    groups: Ints | None
    loss: Loss
    folds: Sequence[Split]
    seed: int

    @property
    def seconds_left(self) -> float:
        """How long the call that is running may still take. It is infinite without `max_seconds`.

        `select` and the methods of `Problem` keep to it by themselves.
        """
        return deadline.seconds_left()

    def take(self, rows: Ints) -> TrainingRows:
        """Give some of the rows, with what is left of the folds among them.

        Parameters
        ----------
        rows : ndarray of int

        Returns
        -------
        TrainingRows
        """
        positions = np.zeros(len(self.y), dtype=np.intp)
        positions[rows] = np.arange(len(rows))
        pairs = Splits(None, self.folds).within(rows).pairs
        return TrainingRows(
            X=self.X[rows],
            y=self.y[rows],
            targets=self.targets[rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            loss=self.loss,
            folds=[(positions[training], positions[held_out]) for training, held_out in pairs],
            seed=self.seed,
        )


class Candidate(Extension, kind="candidate"):
    """A way to learn from a table, which the default model tries and gives a share of its blend.

    A candidate holds settings, never what it has learnt. The three abstract methods are enough. If one
    of them raises an exception, the candidate is dropped with a note, and the others go on.

    Attributes
    ----------
    accepts_sparse : bool, default False
        Whether X is to have a column for every level of every category. It is then a SciPy CSR array if the
        levels are many or if the user's X was a large sparse matrix, and it may have rows of weight 0.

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
        dict
            What was learnt, as plain data that can be saved: numbers, text, NumPy arrays, and lists,
            tuples and dicts of those.
        """

    @abstractmethod
    def outputs(self, learnt: Any, X: Floats, loss: Loss) -> Floats:
        """Predict, on the scale of the loss's link.

        Parameters
        ----------
        learnt : dict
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
