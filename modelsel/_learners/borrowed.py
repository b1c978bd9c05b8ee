"""A scikit-learn estimator as a candidate of the default model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np
from sklearn.base import is_classifier

from modelsel._design.design import Design
from modelsel._design.matrices import made_dense
from modelsel._design.rebuilt import rebuilt
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.errors import InputError, listed, warn
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.quoting import Quoting
from modelsel._learners.candidate import Candidate, Trial
from modelsel._learners.foreign import check_estimator, fit_options, last_step, seeded, will_have
from modelsel._learners.rows import TrainingRows, counted

_NEAR_AN_END = 1e-6  # of a probability's range, where the link is infinite
_WIDEST_DENSE = 1000
_SECONDS, _SECONDS_PER_CELL = 0.3, 5e-5  # about a random forest's


class _Trained(NamedTuple):
    """A fitted estimator, and what turns a table's values into its X."""

    estimator: Any
    form: Callable[[Matrix], Any]


@attrs.frozen(eq=False)
class Borrowed(Candidate):
    """It gets the user's table. If it cannot take that, it gets the table encoded as numbers."""

    estimator: Any
    encodes: bool = False

    reads_values: ClassVar[bool] = True

    @classmethod
    def of(cls, estimator: Any, for_classes: bool) -> "Borrowed":
        check_estimator(estimator, name := f"The candidate {cls(estimator).name}")
        if is_classifier(estimator) != for_classes:
            raise InputError(f"{name} is a {'regressor' if for_classes else 'classifier'}, unlike the blend.")
        if for_classes and not will_have(estimator, "predict_proba"):
            raise InputError(f"{name} has no predict_proba, and the blend averages probabilities.")
        return cls(estimator)

    @property
    def name(self) -> str:
        return type(last_step(self.estimator)).__name__

    def cost(self, rows: TrainingRows) -> float:
        """It predicts only a mean, which does not give a loss's named predictors."""
        return np.inf if rows.loss.predictors else _SECONDS + _SECONDS_PER_CELL * float(rows.X.size)

    def cross_validate(self, rows: TrainingRows) -> Iterator[Trial]:
        try:
            return iter(list(super().cross_validate(rows)))
        except InputError as refusal:
            try:
                return iter(list(Candidate.cross_validate(attrs.evolve(self, encodes=True), rows)))
            except InputError:
                unread = [each.name for each in rows.design.columns if not each.inputs]
                told = f"The candidate {self.name} failed, so it has no share."
                told += f" It got 0 for the columns that the blend leaves out: {listed(unread)}." * bool(
                    unread
                )
                warn(Quoting(f"{told} {refusal}", told))
                raise refusal from None

    def fit(self, rows: TrainingRows) -> _Trained:
        rows, form = rows.take(counted(rows)), partial(_encoded if self.encodes else rebuilt, rows.design)
        estimator, weights = seeded(self.estimator, rows.seed), rows.weights / rows.weights.mean()
        options = fit_options(
            estimator, sample_weight=weights if np.ptp(weights) else None, groups=rows.groups
        )
        with _as_refusal():
            return _Trained(estimator.fit(form(rows.X), rows.y, **options), form)

    def outputs(self, learnt: _Trained, X: Floats, loss: Loss) -> Floats:
        estimator, table = learnt.estimator, learnt.form(X)
        with _as_refusal():
            means = estimator.predict_proba(table) if loss.is_categorical else estimator.predict(table)
        means = np.reshape(means, (X.shape[0], -1)).astype(np.float64)
        if loss.is_categorical or loss.support == "unit":
            means = (means[:, 1:] if means.shape[1] == 2 else means).clip(_NEAR_AN_END, 1 - _NEAR_AN_END)
        return capabilities.link(loss, means) if capabilities.has_link(loss) else means


def _encoded(design: Design, values: Matrix) -> Matrix:
    """Many estimators take no sparse matrix, so only a very wide one stays so."""
    return design(values) if design.width > _WIDEST_DENSE else made_dense(design(values))


@contextmanager
def _as_refusal() -> Iterator[None]:
    """The blend drops a candidate that refuses the rows, where any other error of ours would end the fit."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{type(error).__name__}: {error}") from error
