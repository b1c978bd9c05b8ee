"""`Problem`: the door through which strategies and users reach the engine."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any, Literal, get_args

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._data.chunks.collections import as_chunks, is_dask
from modelsel._data.dataset import Dataset
from modelsel._data.splits import Splits, Validation, is_foreign
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Bools, Floats, Ints, as_between, as_count, refuse_where
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._objective import memory
from modelsel._objective.task import TRAINING_STEPS, Task
from modelsel._penalties import lengthened
from modelsel._problem import checks, laplace, nesting
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit
from modelsel._problem.folds import Folds, Start
from modelsel._problem.loss_parameters import with_provisional_loss
from modelsel._problem.marginal.criterion import is_restricted_by_default, obstacle
from modelsel._problem.marginal.likelihood import MarginalLikelihood, laplace_at
from modelsel._registry.registry import as_part
from modelsel._solvers import choice
from modelsel._solvers.banded.sizes import batches

Requirement = Literal[
    "evaluate",
    "dense",
    "inverse_diagonal",
    "log_determinant",
    "smooth",
    "laplace_gradient",
    "blocks",
    "marginal_likelihood",
    "linear",
    "per_output",
    "with_rows",
]
_REQUIREMENTS = get_args(Requirement)


class Problem:
    """Data, a model, a regularizer and a way to validate: all that is needed to try a kappa and a mask.

    Parameters
    ----------
    X : array-like, sparse matrix, or Dask array or data frame of shape (rows, inputs)
        It is used as given, with no scaling or encoding. A memory-mapped or large float64 X is not
        copied, and must not change while the problem is in use. Dask's rows stay on their workers, and
        take a linear model with folds, a hold-out split or no validation.
    y : array-like of shape (rows,) or (rows, outputs)
        One target per row, or several for the squared loss. Under `per_output`, a large y is not copied either.
    model : Model or str, default Linear()
    regularizer : Regularizer or str, default WeightDecay("shared")
    loss : Loss or str, default "squared"
        The built-in names are "squared", "logistic", "softmax", "poisson", "gamma", "tweedie",
        "negative-binomial", "quantile" and "cox". The last takes a y with the columns time, event and perhaps start.
    validation : int, Holdout, "loo", splitter, list of pairs or None, default 5
        A number of shuffled folds, one split, leave-one-out, a scikit-learn splitter, or pairs of
        (training rows, validation rows). With None there are no folds: `fit` works and `evaluate` raises.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight in every mean. Only the ratios matter, unless `absolute_weights` is set.
    groups : array-like of shape (rows,), optional
        Rows with the same label stay on one side of each split.
    hessian : {"exact", "gauss-newton"}, default "exact"
        "gauss-newton" leaves the model's second derivatives out of what strategies see.
    seed : int, default 0
        Fixes the folds, the initial weights and the strategies' random numbers.
    input_groups : array-like of shape (inputs,), optional
        Columns with the same label, such as the levels of a category, are pruned as one input, and
        count as one in a linear model's `default_kappa`.
    max_memory : float, default 4e9
        Roughly the bytes for Hessians, kernels and copies of X. It decides how they are held.
    offset : array-like of shape (rows,) or (rows, outputs), optional
        It is added to the model's outputs, on the scale of the loss's link. Under a log link, pass the
        logarithm of each row's exposure. Of a loss's named predictors, a single column moves the first.
    absolute_weights : bool, default False
        Whether a `sample_weight` of 2 counts as two observations in a likelihood, as in R's `glm`.
    max_steps : int, default 500
        The limit on the steps of each training: Newton steps, or the mini-batches of a model's own trainer.

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_diabetes
    >>> problem = ms.Problem(*load_diabetes(return_X_y=True), regularizer=ms.WeightDecay("input"))
    >>> problem.evaluate(problem.default_kappa).gradient.shape
    (10,)
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        model: Model | str | None = None,
        regularizer: Regularizer | str | None = None,
        loss: Loss | str = "squared",
        validation: Validation | None = 5,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        hessian: Literal["exact", "gauss-newton"] = "exact",
        seed: int = 0,
        *,
        input_groups: ArrayLike | None = None,
        max_memory: float = memory.USUAL_MEMORY,
        offset: ArrayLike | None = None,
        absolute_weights: bool = False,
        max_steps: int = TRAINING_STEPS,
    ) -> None:
        if hessian not in ("exact", "gauss-newton"):
            raise InputError(f"hessian must be 'exact' or 'gauss-newton', not {hessian!r}.")
        model = as_part("linear" if model is None else model, Model)
        regularizer = as_part("weight-decay" if regularizer is None else regularizer, Regularizer)
        loss, seed = as_part(loss, Loss), as_count(seed, "seed", 0)
        max_memory = as_between(max_memory, 0, math.inf, "max_memory must be a number of bytes above 0")
        data: Dataset
        if is_dask(X) or isinstance(X, Dataset):  # an estimator has read its chunks already
            checks.check_chunked(loss)
            from modelsel._objective.chunked import dataset  # it imports pandas, which is slow

            if not isinstance(X, dataset.ChunkedDataset):
                chunks = as_chunks(X, y, sample_weight=sample_weight, groups=groups, offset=offset)
                X = dataset.read_chunks(
                    chunks, model, loss, validation, seed, input_groups, absolute_weights, max_memory
                )
            data, splits = X, X.splits(loss.is_categorical)
        else:
            loss = predictors.for_targets(loss, y)
            data = Dataset.checked(
                X,
                y,
                loss,
                sample_weight,
                groups,
                input_groups,
                offset,
                absolute_weights,
                regularizer.per_output,
            )
            checks.check_rows(model, data)
            model = capabilities.for_rows(model, data.X, data.rows, data.input_groups, seed)
            splits = Splits.of(validation, data, loss.is_categorical, seed)
        task = Task(
            data=data,
            model=model,
            loss=loss,
            regularizer=lengthened.for_model(regularizer, model),
            layout=model.layout(data.X.shape[1], predictors.n_outputs(loss, data.targets)),
            exact=hessian == "exact",
            seed=seed,
            max_memory=max_memory,
            splits=splits,
            max_steps=as_count(max_steps, "max_steps", 0),
        )
        self._task = with_provisional_loss(task)
        checks.check_task(self._task)
        self._folds = Folds(self._task)
        self._charges: tuple[Callable[[], None], ...] = ()

    def __repr__(self) -> str:
        return (
            f"<Problem: {self.n_rows} rows, {self.model}, {self.loss}, {self.n_weights} weights, "
            f"{self.n_kappa} kappa>"
        )

    @property
    def model(self) -> Model:
        """The model, as an instance even if it was given by name. Its hyperparameters are those of the start."""
        return self._task.model

    @property
    def loss(self) -> Loss:
        """The loss, as an instance even if it was given by name.

        Parameters that were left open have provisional values here. `select` estimates them.
        """
        return self._task.loss

    @property
    def regularizer(self) -> Regularizer:
        """The regularizer, as an instance even if it was given by name."""
        return self._task.regularizer

    @property
    def layout(self) -> Layout:
        """Where each weight sits in the model."""
        return self._task.layout

    @property
    def kappa_names(self) -> tuple[str, ...]:
        """A name for each entry of kappa."""
        return self._task.kappa_names

    @property
    def input_groups(self) -> Ints:
        """For each column of X, the number of the input that it belongs to. By default each is its own."""
        return self._task.data.input_groups

    @property
    def n_kappa(self) -> int:
        """The number of entries of kappa: the regularizer's, and then the model's hyperparameters."""
        return len(self.kappa_names)

    @property
    def n_hyperparameters(self) -> int:
        """How many of the last entries of kappa are the model's own, such as a kernel's length scales.

        The methods of `regularizer` take the whole of kappa, and its derivatives in these entries are 0.
        """
        return len(self._task.hyperparameters)

    @property
    def n_weights(self) -> int:
        """The number of weights, with the biases."""
        return self._task.n_weights

    @property
    def n_outputs(self) -> int:
        """The number of outputs for each row."""
        return self._task.n_outputs

    @property
    def n_rows(self) -> int:
        """The number of rows of X, without those of zero weight."""
        return self._task.data.n_rows

    @property
    def n_rows_with_density(self) -> float:
        """The rows whose likelihood grows without end as the noise shrinks. A 0 under the Tweedie loss is not one."""
        data = self._task.data
        has_mass_at_zero = self.loss.support == "non-negative" and not self.loss.is_likelihood
        return self.n_rows * float(data.targets[data.rows].all(axis=1).mean() if has_mass_at_zero else 1)

    @property
    def total_weight(self) -> float:
        """The sum of `sample_weight` if `absolute_weights` is set, and otherwise `n_rows`."""
        return self._task.data.total_weight

    @property
    def n_validation_rows(self) -> int:
        """The number of rows that are validated on in at least one fold."""
        return self._folds.n_validation_rows

    @property
    def row_groups(self) -> Ints:
        """For each row of X, the number of its group, or its own position without `groups`. It is -1 at weight 0."""
        data = self._task.data
        return np.where(
            data.weights > 0, np.arange(len(data.weights)) if data.groups is None else data.groups, -1
        )

    @property
    def shuffles_rows(self) -> bool:
        """Whether single rows count as independent. They do not with `groups`, a splitter or listed folds."""
        scheme, pairs = self._task.splits.scheme, self._task.splits.pairs
        return self._task.data.groups is None and (not pairs if scheme is None else not is_foreign(scheme))

    @property
    def uses_mini_batches(self) -> bool:
        """Whether the model's own trainer is used. Its fits reach no minimum, and gradients in kappa are rough."""
        return choice.uses_mini_batches(self._task)

    @property
    def default_kappa(self) -> Floats:
        """Where a search starts unless told otherwise: a moderate penalty in the units of the data."""
        return self._folds.starts.kappa

    @property
    def zeroing_kappa(self) -> Floats:
        """For each entry of kappa, the least value that holds its weights at 0 if all penalized ones are 0.

        It is that of a fit on all rows. It is infinite for an entry that never does, such as a decay.
        """
        return self._folds.starts.zeroing_kappa

    def evaluate(
        self,
        kappa: ArrayLike,
        mask: ArrayLike | None = None,
        start: Evaluation | Fit | ArrayLike | None = None,
        *,
        max_steps: int | None = None,
    ) -> Evaluation:
        """Train on each fold, and score on its validation rows.

        Parameters
        ----------
        kappa : float or array-like of shape (kappa,)
            One value for each name in `kappa_names`, or one for all of the regularizer's. A model's
            hyperparameters then keep their starting values.
        mask : array-like of bool, of shape (weights,), optional
            True for each weight to keep. By default all are kept.
        start : Evaluation, Fit or array-like of shape (weights,), optional
            Where training starts. From an earlier evaluation or fit, a net stays in the same minimum.
            A vector of weights is used as given.
        max_steps : int, optional
            Stop training after so many steps, at a minimum or not. By default it is the problem's limit.

        Raises
        ------
        InputError
            If the problem was made with `validation=None`.
        """
        self.require("evaluate", by="evaluate")
        return self._folds.evaluate(*self._request(kappa, mask, start, max_steps))

    def fit(
        self,
        kappa: ArrayLike,
        mask: ArrayLike | None = None,
        start: Evaluation | Fit | ArrayLike | None = None,
        *,
        max_steps: int | None = None,
    ) -> Fit:
        """Train on all rows. The arguments are those of `evaluate`."""
        return self._folds.fit(*self._request(kappa, mask, start, max_steps))

    def marginal_likelihood(
        self,
        kappa: ArrayLike,
        mask: ArrayLike | None = None,
        start: Evaluation | Fit | ArrayLike | None = None,
        *,
        restricted: bool | None = None,
    ) -> MarginalLikelihood:
        """Integrate weights out of a linear model, with a quadratic regularizer as their prior.

        Parameters
        ----------
        kappa, mask, start
            As for `evaluate`. Kappa must be above 0.
        restricted : bool, optional
            True integrates all weights out, as REML does. False does that only to the regularizer's `random_effects`,
            or to all weights with a penalty if it names none. The other weights are then parameters, with the values of
            `start`. The default is False for random effects under a likelihood other than the squared loss.
        """
        self.require("marginal_likelihood", by="marginal_likelihood")
        values, kept, earlier, _ = self._request(kappa, mask, start, None)
        refuse_where(values <= 0, values, "kappa must be above 0 in a marginal likelihood", axis="entry")
        restricted = is_restricted_by_default(self._task, kept) if restricted is None else restricted
        with choice.blas_threads(self._task):
            point = laplace_at(
                self._folds.systems,
                values,
                kept,
                earlier if isinstance(earlier, Fit) else self._folds.single(earlier),
                restricted,
            )
        return MarginalLikelihood(point, self._charge)

    def with_regularizer(self, regularizer: Regularizer | str) -> Problem:
        """Give the same problem with another regularizer. Within a search, it is charged to the same budget.

        Parameters
        ----------
        regularizer : Regularizer or str
            If it is not quadratic, the folds of `outer_folds` take the place of leave-one-out.
        """
        other, task = lengthened.for_model(as_part(regularizer, Regularizer), self.model), self._task
        twin = copy_of(
            self, regularizer=other, splits=task.splits if other.is_quadratic else nesting.as_folds(task)
        )
        checks.check_task(task_of(twin))
        return twin

    def with_rows(self, rows: ArrayLike) -> Problem:
        """Give the same problem on some of its rows. Within a search, it is charged to the same budget.

        Its folds are drawn anew by the same rule, and listed ones keep those of their rows that are left.

        Parameters
        ----------
        rows : array-like of int or bool
            Positions in X, or a flag for each row. A row may come several times, and its copies then form a group.
        """
        self.require("with_rows", by="with_rows")
        task = self._task
        positions = checks.as_positions(rows, len(task.data.weights), "rows")
        try:
            data, splits = nesting.on_rows(task, positions, task.seed)
        except InputError as error:
            raise InputError(f"with_rows got {len(np.unique(positions))} different rows: {error}") from error
        return copy_of(self, data=data, splits=splits)

    def with_outputs(self, outputs: ArrayLike) -> Problem:
        """Give the same problem for some of its targets, if each has its own decays. It shares all work on X.

        Parameters
        ----------
        outputs : array-like of int or bool
            Columns of y, or a flag for each.
        """
        self.require("per_output", by="with_outputs")
        changes = self._task.of_outputs(checks.as_positions(outputs, self.n_outputs, "outputs"))
        return copy_of(self, shares_features=True, **changes)

    def output_batches(self) -> list[Ints]:
        """Divide the targets into batches for `with_outputs`, each of which can be validated within `max_memory`."""
        self.require("per_output", by="output_batches")
        return [np.arange(self.n_outputs)[batch] for batch in batches(self._task)]

    def outer_folds(self) -> tuple[Problem, ...]:
        """Give a problem for each fold, so that each can be evaluated at a kappa and mask of its own.

        A nested search uses them to score what it has chosen without that fold's validation rows. Under
        `validation="loo"` there are five shuffled folds. Within a search, all are charged to its budget.

        Returns
        -------
        tuple of Problem
            Their `evaluate` has one fit. Pass such evaluations to `Run.record` as `nested`.
        """
        self.require("evaluate", by="outer_folds")
        return tuple(copy_of(self, splits=splits) for splits in nesting.outer_splits(self._task))

    def inner_folds(self) -> tuple[Problem, ...]:
        """Give a problem of the training rows alone for each of `outer_folds`, to run a whole search on.

        Returns
        -------
        tuple of Problem
            Each is validated among its own rows, in the way that this problem is.
        """
        self.require("evaluate", by="inner_folds")
        rows = (nesting.inner_rows(self._task, each.pairs[0][0]) for each in nesting.outer_splits(self._task))
        try:
            return tuple(copy_of(self, data=data, splits=splits) for data, splits in rows)
        except InputError as error:
            raise InputError(
                f"A nested search splits each fold's training rows again, and they are too few. Among them, {error}"
            ) from error

    def require(self, method: Requirement, by: str) -> None:
        """Check that a method can be used on this problem. A strategy calls this in its `check`.

        Parameters
        ----------
        method : str
            "evaluate" needs validation rows, "linear" a model that is linear in its weights, and "smooth" a regularizer
            without kinks. "per_output" needs targets that can be tuned apart, through `with_outputs` and
            `Fit.by_output`. "marginal_likelihood" and "with_rows" are methods of the problem, and "laplace_gradient" is
            one of `Fit`. "dense", "inverse_diagonal", "log_determinant" and "blocks" are methods of `Curvature`, which
            need memory.
        by : str
            Who needs it, for the message.

        Raises
        ------
        InputError
            If the method cannot be used.
        """
        if method not in _REQUIREMENTS:
            raise InputError(f"method must be one of {', '.join(map(repr, _REQUIREMENTS))}, not {method!r}.")
        if method == "evaluate":
            if not self.n_validation_rows:
                raise checks.without_folds(self._task, by)
        elif method == "linear":
            if not self.model.is_linear:
                raise InputError(f"{by} needs a model that is linear in its weights, unlike {self.model}.")
        elif method == "per_output":
            checks.require_banded(self._task, by)
        elif method == "with_rows":
            if self._task.data.is_sample:
                raise InputError(f"{by} needs all rows in one place. Compute a sample of Dask's rows.")
        elif method == "smooth":
            checks.require_smooth(self._task, by)
        elif method == "laplace_gradient":
            laplace.require_laplace_gradient(self._task, by)
            self.require("inverse_diagonal" if self.regularizer.is_separable else "dense", by)
        elif method == "marginal_likelihood":
            if need := obstacle(self._task):
                raise InputError(f"{by} needs {need}.")
        elif method == "blocks":
            if choice.form_of(self._task) is not choice.Form.BLOCKS:
                self.require("dense", by)
        elif method == "dense" or not choice.has_factor(self._task):
            memory.require_dense(
                self._task,
                by,
                "Tune a decay per input or per group with conjugate-gradient instead, and drop the inputs whose "
                "decays grow large. Or use a smaller model.",
            )

    def _request(
        self, kappa: ArrayLike, mask: ArrayLike | None, start: object, max_steps: int | None
    ) -> tuple[Floats, Bools, Start, int]:
        """Check the arguments of one evaluation, and charge it to the searches that are running."""
        request = (
            checks.as_kappa(kappa, self._task),
            checks.as_mask(mask, self.layout),
            checks.as_start(start, self.n_weights),
            self._task.max_steps if max_steps is None else as_count(max_steps, "max_steps", 0),
        )
        self._charge()
        return request

    def _charge(self) -> None:
        for charge in self._charges:
            charge()


def task_of(problem: Problem) -> Task:
    return problem._task


def folds_of(problem: Problem) -> Folds:
    return problem._folds


def copy_of(
    problem: Problem,
    *,
    charge: Callable[[], None] | None = None,
    shares_features: bool = False,
    **changes: Any,
) -> Problem:
    """The one way to copy a problem. `changes` are fields of its `Task`.

    A copy starts without caches, so it is fair to time and light to send. The exception is one that differs
    only by `charge`, which it calls before each evaluation: that is a search's view of the same problem.
    One that differs only by `loss` keeps what is known of the features, and so does one that `shares_features`.
    """
    twin = copy.copy(problem)
    if charge is not None:
        twin._charges = (charge, *problem._charges)
    if charge is None or changes:
        task = problem._task
        twin._task = (
            task.with_loss(**changes) if changes.keys() == {"loss"} else attrs.evolve(task, **changes)
        )
        twin._folds = Folds(twin._task, problem._folds if shares_features else None)
    return twin
