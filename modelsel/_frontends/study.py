"""An estimator's settings and encoded rows, and the way from them to one selected model."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from numbers import Integral
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._frontends.encoding import Encoding
from modelsel._frontends.features import Feature, transformed
from modelsel._frontends.predictor import Member, Outside
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._parts.losses import Squared
from modelsel._parts.regularizers import WeightDecay
from modelsel._parts.validation import Validation
from modelsel._running.budget import Budget
from modelsel._running.result import Result
from modelsel._running.select import Search, Strategies, as_chain, describe
from modelsel._running.step import Status, Step
from modelsel._running.strategy import SelectionStrategy
from modelsel._service.names import as_part
from modelsel._service.problem import Problem

_SHARE_TO_SEARCH = 0.8  # of the time that is left: retraining takes the rest
_LEAST_NET_SECONDS = 0.2  # an untrained net would be no model at all
_MOST_LOO_CELLS = 1e7
_MOST_LOO_WORK = 2e9


@attrs.frozen(eq=False)
class Outcome:
    """The models that an estimator predicts with, the searches that found them, and what to say of it."""

    members: Sequence[Member]
    results: Sequence[Result]
    notes: Sequence[str] = ()
    status: Status = Status.CONVERGED  # apart from the results' own
    standard_error: float = 0.0  # of a single result's validation error
    outside: Outside | None = None


@attrs.frozen(eq=False, kw_only=True)
class Study:
    """What every model of one estimator's fit is trained on. `deadline` is on the clock of `time.time`."""

    encoding: Encoding
    X: Floats
    y: NDArray[Any]
    weights: Floats
    groups: Ints | None
    loss: Loss
    regularizer: Regularizer | str | None
    strategy: Strategies
    validation: Validation | None
    seed: int
    deadline: float
    n_jobs: int | None
    notes: tuple[str, ...]
    show: Callable[[str], None] | None = None

    def fit(self, model: Model) -> Outcome:
        """Select kappa and weights for one model."""
        problem, scale = self.problem(model)
        seconds = max(self.deadline - time.time(), 0)
        deadline = math.inf if model.is_linear else time.perf_counter() + max(seconds, _LEAST_NET_SECONDS)
        search = Search(problem, None, None, Budget(_SHARE_TO_SEARCH * seconds))
        search.run(self.chain(model), lambda step: self._report(_restored(step, scale)))
        result = in_units(search.result(deadline), scale)
        member = Member(model=model, weights=result.weights, mask=result.mask, scale=scale)
        spread = search.evaluation.standard_error * scale**2
        return Outcome([member], [result], result._notes, standard_error=spread)

    def problem(
        self, model: Model, features: tuple[Feature, ...] = (), leave_one_out: bool = True
    ) -> tuple[Problem, float]:
        """The problem of one model, and what its y was divided by."""
        # A penalty that spans a net's layers depends on the units of y.
        scaled = type(self.loss) is Squared and not model.is_linear
        scale = _spread(self.y, self.weights) if scaled else 1.0
        regularizer = self._regularizer(features)
        validation = self.validation
        if (
            validation is None
            and model.is_linear
            and regularizer.is_quadratic
            and self._loo_is_cheap(features)
        ):
            validation = "loo"
        if validation is None or (isinstance(validation, str) and validation == "loo" and not leave_one_out):
            separable = np.count_nonzero(self.weights) if self.groups is None else self.groups.max() + 1
            validation = int(np.clip(separable, 2, 5))
        problem = Problem(
            transformed(self.X, features),
            self.y / scale if scaled else self.y,
            model=model,
            regularizer=regularizer,
            loss=self.loss,
            validation=validation,
            sample_weight=self.weights,
            groups=self.groups,
            seed=self.seed,
            input_groups=None if features else self.encoding.owners,
        )
        return problem, scale

    def _loo_is_cheap(self, features: tuple[Feature, ...]) -> bool:
        n_rows, n_columns = len(self.X), transformed(self.X[:1], features).shape[1]
        coupled = 1 if type(self.loss) is Squared else self.loss.targets(self.y).shape[1]
        cells = n_rows * n_columns * coupled**2
        work = cells * coupled * min(n_rows, n_columns)
        return self.groups is None and cells <= _MOST_LOO_CELLS and work <= _MOST_LOO_WORK

    def chain(self, model: Model) -> list[SelectionStrategy]:
        """The strategies, with their options `unit` and `keep` put in terms of the table's columns."""
        given = self.strategy if isinstance(self.strategy, list | tuple) else [self.strategy]
        chain = []
        for item, strategy in zip(given, as_chain(self.strategy), strict=True):
            changes: dict[str, Any] = {}
            options = attrs.asdict(strategy, recurse=False) if attrs.has(type(strategy)) else {}  # type: ignore[arg-type]
            if options.get("unit") == "weight" and (isinstance(item, str) or model.is_linear):
                changes["unit"] = "input"
            if options.get("keep"):
                changes["keep"] = self._encoded(options["keep"])
            chain.append(attrs.evolve(strategy, **changes) if changes else strategy)  # type: ignore[misc]
        return chain

    def _encoded(self, columns: Iterable[object]) -> tuple[int, ...]:
        names, positions = self.encoding.names, []
        for column in columns:
            if isinstance(column, Integral) and 0 <= int(column) < len(names):
                positions.append(int(column))
            elif column in names:
                positions.append(names.index(str(column)))
            else:
                raise InputError(f"keep names no column of X: {column!r}. {suggestion(str(column), names)}")
        return tuple(np.flatnonzero(np.isin(self.encoding.owners, positions)).tolist())

    def _regularizer(self, features: tuple[Feature, ...]) -> Regularizer:
        if features:
            names = [self.encoding.names[owner] for owner in self.encoding.owners]
            return WeightDecay(reduce(lambda labels, feature: feature.labels(labels), features, names))
        given = WeightDecay("input") if self.regularizer is None else self.regularizer
        regularizer = as_part(given, "regularizer", Regularizer)
        if type(regularizer) is not WeightDecay or regularizer.by in ("shared", "layer", "weight"):
            return regularizer
        labels = self.encoding.names if regularizer.by == "input" else regularizer.by
        if len(labels) != len(self.encoding.names):
            raise InputError(
                f"regularizer has {len(labels)} labels, but X has {len(self.encoding.names)} columns."
            )
        return WeightDecay([labels[owner] for owner in self.encoding.owners])

    def _report(self, step: Step) -> bool:
        if self.show:
            self.show(describe(step))
        return False


def _spread(y: Floats, weights: Floats) -> float:
    deviations = y - np.average(y, axis=0, weights=weights)
    spread = float(np.sqrt(np.average(np.square(deviations), axis=0, weights=weights).mean()))
    return spread if np.ptp(y[weights > 0], axis=0).any() else 1.0


def _restored(step: Step, scale: float) -> Step:
    """`step` with its squared error in the units that y had before it was divided by `scale`."""
    if step.validation_error is None:
        return step
    error = step.validation_error * scale**2
    score = error if step.score == step.validation_error else step.score
    return attrs.evolve(step, validation_error=error, score=score)


def in_units(result: Result, scale: float) -> Result:
    history = tuple(_restored(step, scale) for step in result.history)
    return attrs.evolve(result, validation_error=result.validation_error * scale**2, history=history)
