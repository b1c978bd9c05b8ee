"""The candidate `additive`, which the trees and the kernel can also start from."""

from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from modelsel._estimators.additive.fitting import identified
from modelsel._estimators.blend.candidate import Trial
from modelsel._estimators.blend.table import Table
from modelsel._estimators.candidates.built_in import BuiltIn, outcome_of
from modelsel._estimators.candidates.training import Job, evidence, is_worth_retuning, left_out, problem_on
from modelsel._estimators.features import Splines
from modelsel._estimators.outcome import Outcome
from modelsel._estimators.predictor import Member, Predictor
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._models.linear import Linear
from modelsel._tables.decoding import as_frame, decoded, used_columns
from modelsel._tables.terms.auto import automatic_terms
from modelsel._tables.terms.learning import FEWEST_VALUES, Columns, learn_terms

_SPREAD = 2.0  # of log kappa, under the prior that pulls the terms' penalties together
_MOST_CELLS = 3e7  # of the design matrix
_USUAL_KNOTS = 10
# For all splines and outputs together. With fewer rows for each weight, knots only cost time.
_MOST_WEIGHTS, _FEWEST_WEIGHTS, _ROWS_PER_WEIGHT = 1000, 250, 2
_FEWEST_ROWS_TO_CORRECT = 4000


class Start(NamedTuple):
    """The additive model, and for each row the outputs of a fit that did not see it."""

    outcome: Outcome
    outputs: Floats

    @property
    def member(self) -> Member:
        return self.outcome.members[0]


@attrs.frozen
class Additive(BuiltIn):
    """The terms of terms="auto": a spline for each number, and random effects for large categories."""

    def suits(self, table: Table) -> bool:
        n_columns = len(used_columns(table.setup.encoding))
        return super().suits(table) and FEWEST_VALUES * n_columns * table.n_outputs <= _MOST_WEIGHTS

    def seconds(self, table: Table) -> float:
        n_columns = len(used_columns(table.setup.encoding))
        cells = min(len(table.counted) * _USUAL_KNOTS * n_columns, _MOST_CELLS)
        return 0.1 + 0.015 * n_columns + 4e-7 * cells * table.n_outputs

    def trials(self, table: Table) -> Iterator[Trial]:
        start = table.shared(_fitted)
        yield start.outputs[table.held_out], lambda: start.outcome


def start_of(table: Table) -> Start | None:
    """For a model that corrects the additive one. With few rows, it would inherit too much noise."""
    if len(table.counted) < _FEWEST_ROWS_TO_CORRECT or not Additive().suits(table):
        return None
    if not table.has_shared(_fitted) and Additive().seconds(table) > table.seconds_left / 4:
        return None
    try:
        return table.shared(_fitted)
    except InputError:  # the terms are too many
        return None


def _fitted(table: Table) -> Start:
    encoding, n_outputs = table.setup.encoding, table.n_outputs
    n_columns = len(used_columns(encoding))
    rows = table.sample(_MOST_CELLS / (_USUAL_KNOTS * n_columns * n_outputs))
    weights = table.weights[rows]
    columns = Columns(as_frame(encoding, decoded(encoding, table.X[rows])), weights, table.targets[rows])
    most = (
        _MOST_WEIGHTS if n_outputs == 1 else _FEWEST_WEIGHTS
    )  # each pair of classes has a block of the Hessian
    n_weights = np.clip(len(rows) / _ROWS_PER_WEIGHT, _FEWEST_WEIGHTS, most)
    terms = learn_terms(automatic_terms(columns, weights, int(n_weights / n_outputs))[0], columns)
    X = terms.matrix(columns.values)
    problem = problem_on(table, rows, X, Linear(), regularizer=terms.penalties(), input_groups=terms.owners)
    job = Job(problem, evidence(table, shrink=_SPREAD, tol=1e-4), mask=identified(terms, n_outputs))
    result, features = job.run(0.5), (Splines(encoding, terms),)

    def outcome(outputs: Floats) -> Outcome:
        return outcome_of(table, "an additive model", features, [result], outputs)

    outputs = np.zeros_like(table.targets)
    if len(rest := np.setdiff1d(table.counted, rows)):
        members = tuple(outcome(outputs[table.held_out]).members)
        outputs[rest] = Predictor(encoding, table.loss, members, n_outputs).outputs(table.X[rest])[0]
    if is_worth_retuning(table, problem):
        rough = attrs.evolve(job, strategy=evidence(table, shrink=_SPREAD, tol=1e-3))
        for training, held_out in table.folds:
            fold = attrs.evolve(rough, rows=rows.searchsorted(training)).run()
            outputs[held_out] = Linear().outputs(fold.weights, X[rows.searchsorted(held_out)])
    else:
        left_out(problem, rows, result, table.covering_folds, outputs)
    outputs = table.bounded(outputs)
    return Start(outcome(outputs[table.held_out]), outputs)
