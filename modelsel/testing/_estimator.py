"""What every estimator must satisfy, whatever its model, loss and candidates."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from modelsel._estimators.attributes import fitted_of
from modelsel._estimators.base import Adaptive
from modelsel._estimators.estimators import AdaptiveClassifier, AdaptiveRegressor
from modelsel._interfaces.arrays import Floats, as_count
from modelsel._interfaces.errors import InputError
from modelsel._learners.totals import is_for_a_mean, may_shift
from modelsel._saving.estimators import load, save
from modelsel.testing._drawn_tables import Table, tables_for

# Of the spread of y. A search that stops at a tolerance may take another step after a rounding error, and a tree
# another split. A fault of these kinds moves predictions by many times as much.
_CLOSE = 0.05
_BALANCED, _AS_WIDE = 0.02, 0.95
_FACTORS = st.sampled_from([1e5, 1e-4, 0.03, 7.0])


@attrs.frozen
class Subject:
    """An estimator, and the number of tables to try it on."""

    estimator: Adaptive
    n_tables: int

    def fit(self, table: Table) -> Any:
        estimator = clone(self.estimator)
        if estimator.random_state is None:
            estimator.set_params(random_state=0)
        return estimator.fit(table.X, table.y, table.weights)

    def on_tables(self, check: Callable[[Table, st.DataObject], None], n_targets: int = 1) -> None:
        """Run a check on the same drawn tables each time. Fits are too slow for a failing table to be shrunk."""
        options = settings(
            max_examples=self.n_tables,
            deadline=None,
            derandomize=True,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )

        @options
        @given(tables_for(self.estimator, n_targets), st.data())
        def run(table: Table, data: st.DataObject) -> None:
            check(table, data)

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning)
            run()


def examples(estimator: Adaptive, tables: int = 5) -> Iterator[Subject]:
    if not isinstance(estimator, AdaptiveRegressor | AdaptiveClassifier):
        raise InputError(
            f"estimator must be an AdaptiveRegressor or an AdaptiveClassifier, not {estimator!r}."
        )
    yield Subject(estimator, as_count(tables, "tables", 1))


def units_and_origins_do_not_matter(subject: Subject) -> None:
    def check(table: Table, data: st.DataObject) -> None:
        factors = {
            name: (data.draw(_FACTORS), data.draw(st.sampled_from([-300, 0, 40]))) for name in table.numbers
        }
        moved = table.changed(lambda name, values: factors[name][0] * (values + factors[name][1]))
        before, after = _means(subject.fit(table), table.X_new), _means(subject.fit(moved), moved.X_new)
        _require_close(before, after, table, f"Other units and origins, {factors}, changed the predictions")

    subject.on_tables(check)


def the_scale_of_another_target_does_not_matter(subject: Subject) -> None:
    def check(table: Table, data: st.DataObject) -> None:
        factor = data.draw(_FACTORS)
        scaled = attrs.evolve(table, y=table.y * [1, factor])
        before, after = (_means(subject.fit(each), table.X_new)[:, :1] for each in (table, scaled))
        _require_close(before, after, table, f"A factor of {factor:g} on the second target changed the first")

    if get_tags(subject.estimator).target_tags.multi_output:
        subject.on_tables(check, n_targets=2)


def totals_balance(subject: Subject) -> None:
    """A model without a bias is not held to this, nor one with coefficients, which its likelihood defines."""

    def check(table: Table, _: st.DataObject) -> None:
        estimator = subject.fit(table)
        fitted, weights = fitted_of(estimator), table.weights / table.weights.sum()
        targets = fitted.predictor.loss.targets(table.y)
        is_free = may_shift(fitted.predictor, fitted.results) and not fitted.has_coefficients
        if is_free and is_for_a_mean(fitted.predictor.loss, targets, weights):
            found, wanted = weights @ _means(estimator, table.X)[:, -targets.shape[1] :], weights @ targets
            if not (np.abs(found - wanted) <= _BALANCED * weights @ np.abs(targets)).all():
                raise AssertionError(
                    f"The predictions for the training rows average {found}, and y {wanted}."
                )

    if getattr(subject.estimator, "class_weight", None) is None:
        subject.on_tables(check)


def a_copy_of_a_row_adds_no_confidence(subject: Subject) -> None:
    def check(table: Table, data: st.DataObject) -> None:
        count = data.draw(st.integers(2, 4))
        once, copied = subject.fit(table), subject.fit(table.repeated(count))
        cause = f"Giving each row {count} times"
        _require_close(
            _means(once, table.X_new), _means(copied, table.X_new), table, f"{cause} changed the predictions"
        )
        if not is_classifier(once):
            before, after = (
                np.ptp(each.predict_interval(table.X_new), axis=-1).mean() for each in (once, copied)
            )
            if not after >= _AS_WIDE * before:
                raise AssertionError(f"{cause} narrowed the intervals from {before:.4g} to {after:.4g}.")

    subject.on_tables(check)


def saving_and_loading_change_nothing(subject: Subject) -> None:
    def check(table: Table, _: st.DataObject) -> None:
        estimator = subject.fit(table)
        with tempfile.TemporaryDirectory() as folder:
            save(estimator, path := Path(folder) / "model.json")
            loaded = load(path)
        for method in ["predict", "predict_proba" if is_classifier(estimator) else "predict_interval"]:
            before, after = (getattr(each, method)(table.X_new) for each in (estimator, loaded))
            if not np.array_equal(before, after):
                raise AssertionError(
                    f"After saving and loading, {method} gives {after[:3]} for {before[:3]}."
                )
        if loaded.summary() != estimator.summary():
            raise AssertionError(f"After saving and loading, the summary is:\n{loaded.summary()}")

    subject.on_tables(check)


def _means(estimator: Any, X: Any) -> Floats:
    means = estimator.predict_proba(X) if is_classifier(estimator) else estimator.predict(X)
    return np.reshape(means, (len(X), -1))


def _require_close(before: Floats, after: Floats, table: Table, complaint: str) -> None:
    change = float(np.sqrt(np.mean(np.square(after - before)))) / table.spread
    if not change <= _CLOSE:
        raise AssertionError(
            f"{complaint}, by {change:.3g} of the spread of y: {after[:3]} for {before[:3]}."
        )
