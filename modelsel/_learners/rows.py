"""The rows that learners get."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._data.splits import Split, Splits, Validation
from modelsel._interfaces import predictors
from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._problem.problem import Problem
from modelsel._runtime import deadline
from modelsel._runtime.progress import Show, silent
from modelsel._runtime.threads import lending_the_core

if TYPE_CHECKING:
    from modelsel._design.design import Design

_Shared = TypeVar("_Shared")

_rivals: ContextVar[Callable[[], list[Floats]]] = ContextVar("rivals", default=list)


def _design_of(rows: TrainingRows) -> Design:
    from modelsel._design.encoding import Encoding  # it imports pandas, which is slow

    return Encoding.of_numbers(rows.X.shape[1])


@attrs.frozen(eq=False, kw_only=True, slots=False, repr=False)
class TrainingRows:
    """What a `Candidate` learns from. The estimators make these, and a candidate changes none of the arrays.

    Attributes
    ----------
    X : ndarray of shape (rows, columns)
        Numbers of about unit size, with no gaps. A small category has a column for each level, and a large one
        has its level's effect, from a linear model that did not see that row. A candidate can ask for other forms.
    y : ndarray of shape (rows,) or (rows, columns)
        As the user gave it, which is how `Problem` takes it.
    targets : ndarray of shape (rows, outputs)
        `y` as the loss encodes it. If the loss names its predictors, the columns need not be the outputs.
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
    offset : ndarray of shape (rows, 1) or (rows, outputs), or None
        What modelsel adds to a candidate's outputs before the loss reads them, such as the log of an exposure.
    design : callable
        It turns the X of a candidate that `reads_values` into the X of one that `accepts_sparse`.
    n_jobs : int or None
        The estimator's setting.
    """

    X: Matrix
    y: NDArray[Any]
    targets: Floats
    weights: Floats
    groups: Ints | None
    loss: Loss
    folds: Sequence[Split]
    seed: int
    offset: Floats | None = None
    design: Design = attrs.field(default=attrs.Factory(_design_of, takes_self=True))
    n_jobs: int | None = None
    # From the intake: the setting `validation`, how many observations a weight of 1 stands for, the way to report
    # progress, and the maker of problems, which may put other rows behind these.
    _validation: Validation | None = None
    _unit: float = 1.0
    _show: Show = attrs.Factory(lambda: silent)
    _new_problem: Callable[..., Problem] = attrs.Factory(lambda: Problem)
    _shared: dict[object, Any] = attrs.field(factory=dict, init=False)
    _locks: dict[object, Any] = attrs.field(factory=dict, init=False)

    @property
    def n_outputs(self) -> int:
        """The number of outputs for each row."""
        return predictors.n_outputs(self.loss, self.targets)

    @property
    def rivals(self) -> list[Floats]:
        """The outputs for the validation rows of each variant of the candidates that are listed before this one."""
        return _rivals.get()()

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
        folds = [(positions[a], positions[b]) for a, b in Splits(None, self.folds).within(rows).pairs]
        arrays = {name: getattr(self, name) for name in ("X", "y", "targets", "weights", "groups", "offset")}
        taken: dict[str, Any] = {name: None if each is None else each[rows] for name, each in arrays.items()}
        return attrs.evolve(self, **taken, folds=folds, validation=folds or None)

    def shared(self, work: Callable[[TrainingRows], _Shared]) -> _Shared:
        """Do some work on these rows once, however many methods or candidates ask for it.

        Parameters
        ----------
        work : callable
            A function of the rows.

        Returns
        -------
        object
            What it returned the first time.
        """
        if work not in self._shared:
            lock = self._locks.setdefault(work, Lock())
            if not lock.acquire(blocking=False):
                with lending_the_core():
                    lock.acquire()
            try:
                if work not in self._shared:
                    self._shared[work] = work(self)
                    del self._locks[work]  # it could not be pickled
            finally:
                lock.release()
        answer: _Shared = self._shared[work]
        return answer


@contextmanager
def with_rivals(find: Callable[[], list[Floats]]) -> Iterator[None]:
    """`find` may wait for candidates on other threads."""
    token = _rivals.set(find)
    try:
        yield
    finally:
        _rivals.reset(token)


def shared_work(rows: TrainingRows) -> dict[object, Any]:
    return rows._shared


def validation_of(rows: TrainingRows) -> Validation | None:
    return rows._validation


def has_all_rows(rows: TrainingRows) -> bool:
    """Tell whether these are all rows, and not a sample whose problems have others behind it."""
    return rows._new_problem is Problem


def show(rows: TrainingRows, text: str, done: float | None = None) -> None:
    rows._show(text, done)


def problem_of(
    rows: TrainingRows,
    X: Matrix,
    model: Model,
    at: Ints | slice = slice(None),
    **options: Any,
) -> Problem:
    """Make the problem of the rows `at`, whose inputs are X."""
    validation = options.setdefault("validation", None)
    given = {
        "y": rows.y[at],
        "loss": rows.loss,
        "sample_weight": weights_as_counted(rows)[at],
        "absolute_weights": rows.design.counts_weights,
        "groups": None if rows.groups is None or isinstance(validation, list | None) else rows.groups[at],
        "offset": None
        if rows.offset is None
        else rows.offset[at] * np.ones(rows.n_outputs) * predictors.units(rows.loss),
    }
    return rows._new_problem(X, model=model, seed=rows.seed, **given | options)


def weights_as_counted(rows: TrainingRows) -> Floats:
    return rows.weights * rows._unit if rows.design.counts_weights else rows.weights


def no_outputs(rows: TrainingRows) -> Floats:
    return np.zeros((len(rows.y), rows.n_outputs))


def gain_unit(rows: TrainingRows, error: float) -> float:
    """Give what a fall in a mean loss is to be set against. That of named predictors has no meaningful 0."""
    return rows.shared(_half_of_what_a_row_tells) if rows.loss.predictors else error


def _half_of_what_a_row_tells(rows: TrainingRows) -> float:
    if not predictors.is_coupled(rows.loss):
        return 0.5
    return float(rows.loss.hessian(no_outputs(rows), rows.targets).mean()) / 2


def with_offset(rows: TrainingRows, outputs: Floats, at: Ints, sign: int = 1) -> Floats:
    return outputs if rows.offset is None else outputs + sign * rows.offset[at]


def counted(rows: TrainingRows) -> Ints:
    """Give the positions of the rows that have weight."""
    return np.flatnonzero(rows.weights)


def held_out(rows: TrainingRows) -> Ints:
    """Give the validation rows of one fold after another."""
    return np.concatenate([own for _, own in rows.folds])


def sample_of(rows: TrainingRows, most: float, among: Ints | None = None) -> Ints:
    """Draw about so many of the rows that count, in order, with one of each class."""
    among = counted(rows) if among is None else among
    if len(among) <= most:
        return among
    drawn = np.random.default_rng([rows.seed, 4]).choice(among, int(most), replace=False)
    ends = np.concatenate([rows.targets[among].argmax(axis=0), rows.targets[among].argmin(axis=0)])
    return np.union1d(drawn, among[ends])
