"""The derivative service's front door."""

import copy
import math
from collections.abc import Callable
from typing import Literal, Protocol

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Bools, Floats, Ints, as_count, as_matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._parts.linear import Linear
from modelsel._parts.losses import class_codes
from modelsel._parts.mlp import MLP
from modelsel._parts.validation import Scheme, Split, Validation, make_splits
from modelsel._service import checks, plan
from modelsel._service.evaluation import Evaluation
from modelsel._service.fit import Fit
from modelsel._service.folds import Folds
from modelsel._service.left_out.evaluation import LeaveOneOutEvaluation
from modelsel._service.names import as_part
from modelsel._service.sample import Sample
from modelsel._service.task import Task
from modelsel._service.threads import blas_threads, over_folds
from modelsel._service.trainer import Limits, Solution, Trainer

_TRAINING_STEPS = 500


class Meter(Protocol):
    """What a search puts between its strategy and the problem, to count evaluations and end in time."""

    deadline: float

    def charge(self) -> None: ...


class Problem:
    """Data, a model, a regularizer and a way to validate: all that a strategy needs to try a kappa and mask.

    Args:
        X: One row per observation. It is used as given, with no scaling or encoding. It may be sparse.
            A memory-mapped or large float64 array is not copied, and must not change while the problem is in use.
        y: One target per row, or several for the squared loss.
        model: By default `Linear()`.
        regularizer: By default `WeightDecay("shared")`.
        loss: "squared", "logistic", "softmax", "poisson", a plugin's name or a `Loss`.
        validation: A number of shuffled folds, `Holdout(ratio)`, "loo", a scikit-learn splitter,
            or (training rows, validation rows) pairs.
        sample_weight: Each row's weight in every mean. Only the ratios matter.
        groups: A label per row. Rows of one label stay on one side of each split.
        hessian: "gauss-newton" leaves the model's second derivatives out of what strategies see.
        seed: Fixes the folds, the starting weights and the strategies' random numbers.
        input_groups: A label per column of X. Columns of one label, such as the levels of a category, are
            pruned as one input.
        max_memory: Roughly the bytes for Hessians, kernels and copies of X. It decides how they are held.
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        model: Model | str | None = None,
        regularizer: Regularizer | str | None = None,
        loss: Loss | str = "squared",
        validation: Validation = 5,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        hessian: Literal["exact", "gauss-newton"] = "exact",
        seed: int = 0,
        *,
        input_groups: ArrayLike | None = None,
        max_memory: float = 4e9,
    ) -> None:
        if hessian not in ("exact", "gauss-newton"):
            raise InputError(f"hessian must be 'exact' or 'gauss-newton', not {hessian!r}.")
        model = as_part("linear" if model is None else model, "model", Model)
        regularizer = as_part(
            "weight-decay" if regularizer is None else regularizer, "regularizer", Regularizer
        )
        loss = as_part(loss, "loss", Loss)
        inputs = checks.moderate(as_matrix(X, "X"), "X")
        self._y = checks.per_row(y, "y", inputs.shape[0], max_dimensions=2).copy()
        targets = checks.moderate(loss.targets(self._y), "y")
        self._task = Task(
            X=inputs,
            targets=targets,
            row_weights=checks.row_weights(sample_weight, inputs.shape[0]),
            model=model,
            loss=loss,
            regularizer=regularizer,
            layout=model.layout(inputs.shape[1], targets.shape[1]),
            exact=hessian == "exact",
            seed=as_count(seed, "seed", 0),
            max_memory=checks.memory(max_memory),
        )
        if self._task.is_sparse and type(model) not in (Linear, MLP):
            raise InputError(f"X is sparse, which only Linear and MLP can read, and not {model}.")
        if not self.n_weights:
            raise InputError("X has no columns and the model has no bias, so there is nothing to fit.")
        self._kappa_names = tuple(regularizer.kappa_names(self.layout))
        self._groups = checks.group_codes(groups, inputs.shape[0])
        self._input_groups = checks.input_codes(input_groups, inputs.shape[1])
        self._meter: Meter | None = None
        self._scheme = validation if isinstance(validation, Scheme) else None
        if self._scheme == "loo":
            checks.can_leave_one_out(self._task, self._groups)
        self._splits = [] if self._scheme == "loo" else self._splits_by(validation, self._task.seed)
        if loss.is_categorical:
            checks.every_class_trains(self._splits, *class_codes(self._y), self._task.rows)
        self._prepare()

    def __repr__(self) -> str:
        return (
            f"<Problem: {self.n_rows} rows, {self.model}, {self.loss}, {self.n_weights} weights, "
            f"{self.n_kappa} kappa>"
        )

    @property
    def model(self) -> Model:
        return self._task.model

    @property
    def loss(self) -> Loss:
        return self._task.loss

    @property
    def regularizer(self) -> Regularizer:
        return self._task.regularizer

    @property
    def layout(self) -> Layout:
        return self._task.layout

    @property
    def kappa_names(self) -> tuple[str, ...]:
        return self._kappa_names

    @property
    def input_groups(self) -> Ints:
        """For each column of X, the number of the input that it belongs to. By default each is its own."""
        return self._input_groups

    @property
    def n_kappa(self) -> int:
        return len(self._kappa_names)

    @property
    def n_weights(self) -> int:
        return len(self.layout.layer)

    @property
    def n_outputs(self) -> int:
        return self._task.n_outputs

    @property
    def n_rows(self) -> int:
        """The rows of X, less those of zero weight."""
        return len(self._task.rows)

    @property
    def n_validation_rows(self) -> int:
        """The rows that are validated on in at least one fold."""
        return self._folds.n_validation_rows

    @property
    def default_kappa(self) -> Floats:
        """Where a search starts unless told otherwise: a moderate penalty in the units of the data."""
        return self._folds.origin.kappa

    def evaluate(
        self,
        kappa: ArrayLike,
        mask: ArrayLike | None = None,
        start: Evaluation | Fit | None = None,
        *,
        max_steps: int | None = None,
    ) -> Evaluation:
        """Train on each fold, and score on its validation rows.

        Args:
            kappa: One value per name in `kappa_names`, or one for all.
            mask: True for each weight to keep. By default all are.
            start: An earlier evaluation or fit to train on from. A net then stays in the same minimum.
            max_steps: Stop training after so many Newton steps, at a minimum or not.
        """
        train = self._begin(kappa, mask, start, max_steps)
        with blas_threads(self._task):
            if not self._splits:
                return LeaveOneOutEvaluation(
                    [train(self._folds.whole, None, self._single(start))], self._folds.shares
                )
            starts: list[Solution | None]
            if isinstance(start, Evaluation) and len(start.fits) == len(self._folds.pairs):
                starts = [fit._solution for fit in start.fits]
            elif start is None and len(self._folds.pairs) > 1 and not self.model.is_linear:
                # From one common fit, a weight means the same in every fold.
                starts = [train(self._folds.whole, None, None)._solution] * len(self._folds.pairs)
            else:
                starts = [self._single(start)] * len(self._folds.pairs)
            jobs = [(*fold, begin) for fold, begin in zip(self._folds.pairs, starts, strict=True)]
            fits = over_folds(self._task, lambda job: train(*job), jobs)
            if (fits[0].kappa < 0).any():
                # Raises now if the final retraining would find no minimum.
                train(self._folds.whole, None, None)
        return Evaluation(fits, self._folds.shares)

    def fit(
        self,
        kappa: ArrayLike,
        mask: ArrayLike | None = None,
        start: Evaluation | Fit | None = None,
        *,
        max_steps: int | None = None,
    ) -> Fit:
        """Train on all rows. The arguments are those of `evaluate`."""
        train = self._begin(kappa, mask, start, max_steps)
        with blas_threads(self._task):
            return train(self._folds.whole, None, self._single(start))

    def require(self, method: Literal["dense", "inverse_diagonal", "log_determinant"], by: str) -> None:
        """Raise `InputError` unless a fit's `curvature` has the memory for that method. `by` names who needs it."""
        if method not in ("dense", "inverse_diagonal", "log_determinant"):
            raise InputError(
                f"method must be 'dense', 'inverse_diagonal' or 'log_determinant', not {method!r}."
            )
        if method == "dense" or plan.form_of(self._task) is plan.Form.MATRIX_FREE:
            plan.require_dense(
                self._task,
                by,
                "Tune a decay per input or per group with conjugate-gradient instead, and drop the inputs whose "
                "decays grow large. Or use a smaller model.",
            )

    def _metered(self, meter: Meter) -> "Problem":
        """The same problem, caches shared, with every evaluation charged to `meter`."""
        view = copy.copy(self)
        view._meter = meter
        return view

    def _checked(self, kappa: ArrayLike, mask: ArrayLike | None) -> tuple[Floats, Bools]:
        return checks.as_kappa(kappa, self.kappa_names, self._task), checks.as_mask(mask, self.layout)

    def _begin(
        self, kappa: ArrayLike, mask: ArrayLike | None, start: object, max_steps: int | None
    ) -> Callable[[Trainer, Sample | None, Solution | None], Fit]:
        """Check and charge one evaluation, and give the function that trains its fits."""
        where = self._checked(kappa, mask)
        if start is not None and not (
            isinstance(start, Evaluation | Fit) and len(start.mask) == self.n_weights
        ):
            raise InputError(
                f"start must be an evaluation or a fit with {self.n_weights} weights, not {start!r}."
            )
        steps = _TRAINING_STEPS if max_steps is None else as_count(max_steps, "max_steps", 0)
        if self._meter:
            self._meter.charge()
        limits = Limits(steps, self._meter.deadline if self._meter else math.inf)
        return lambda trainer, held_out, begin: Fit(
            trainer, held_out, *where, trainer.train(*where, begin, limits)
        )

    def _single(self, start: Evaluation | Fit | None) -> Solution | None:
        """One set of weights to start from: of a net's folds, the one that does best on all rows."""
        if not isinstance(start, Evaluation):
            return start._solution if start else None
        if self.model.is_linear or len(start.fits) == 1:
            return start.fits[0]._solution
        costs = [self._folds.whole.sample.at(fit.weights).error + fit._penalty.value() for fit in start.fits]
        return start.fits[np.argmin(costs)]._solution

    def _afresh(self, regularizer: Regularizer | None = None) -> "Problem":
        """The same data, folds and seed without any cache: fair to time, and light to send."""
        twin = copy.copy(self)
        twin._task = attrs.evolve(self._task, regularizer=regularizer or self.regularizer)
        twin._kappa_names = tuple(twin.regularizer.kappa_names(self.layout))
        twin._prepare()
        return twin

    def _within(self, rows: Ints, number: int) -> "Problem":
        """The same problem with no weight on the other rows, and the `number`th set of starting weights."""
        twin, task = copy.copy(self), self._task
        weights = np.where(np.isin(np.arange(len(task.targets)), rows), task.row_weights, 0.0)
        twin._task = attrs.evolve(task, row_weights=weights, seed=task.seed + 1000 * number)
        twin._splits = self._splits_within(rows)
        twin._prepare()
        return twin

    def _splits_within(self, rows: Ints) -> list[Split]:
        cut = [(train[np.isin(train, rows)], held[np.isin(held, rows)]) for train, held in self._splits]
        return [(train, held) for train, held in cut if train.size and held.size]

    def _on_rows(self, rows: Ints, seed: int) -> "Problem":
        """The like problem on some of the rows. Folds that were listed keep the rows that remain."""
        task = self._task
        listed = [
            (rows.searchsorted(train), rows.searchsorted(held)) for train, held in self._splits_within(rows)
        ]
        return Problem(
            task.X[rows],
            self._y[rows],
            task.model,
            task.regularizer,
            task.loss,
            self._scheme or listed,
            task.row_weights[rows],
            None if self._groups is None else self._groups[rows],
            "exact" if task.exact else "gauss-newton",
            seed,
            input_groups=self._input_groups,
            max_memory=task.max_memory,
        )

    def _splits_by(self, validation: Validation, seed: int) -> list[Split]:
        task = self._task
        codes = class_codes(self._y)[1] if task.loss.is_categorical else None
        splits = make_splits(validation, task.X, self._y, task.rows, codes, self._groups, seed)
        return checks.weighted_splits(splits, task.row_weights)

    def _prepare(self) -> None:
        self._task = attrs.evolve(self._task, n_fits=len(self._splits) + 1)
        self._folds = Folds(self._task, self._splits)
