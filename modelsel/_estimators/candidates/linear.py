"""The candidate `linear`."""

from collections.abc import Iterator

import attrs
import numpy as np

from modelsel._data.splits import Splits
from modelsel._estimators.blend.candidate import Trial
from modelsel._estimators.blend.table import Table
from modelsel._estimators.candidates.built_in import BuiltIn, outcome_of
from modelsel._estimators.candidates.training import Job, is_worth_retuning
from modelsel._estimators.outcome import Outcome
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._models.linear import Linear
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._search.strategy import strategy

_ROUGH = 1e-3  # a tolerance for tuning that is only to be validated


@attrs.frozen
class Straight(BuiltIn):
    """A linear model with a decay for each column, which may keep only a few of them."""

    def suits(self, table: Table) -> bool:
        return True

    def seconds(self, table: Table) -> float:
        return 0.05 + 3e-7 * len(table.counted) * table.summary.width * table.n_outputs

    def trials(self, table: Table) -> Iterator[Trial]:
        (result,), (member,) = table.linear.results, table.linear.members
        is_subset, problem = result.selection_frequency is not None, table.setup.problem(Linear())[0]
        nested = table.linear.out_of_fold if is_subset else None
        if nested and np.isin(table.held_out, nested.rows).all():  # each of its folds chose its own subset
            outputs = np.zeros_like(table.targets)
            outputs[nested.rows] = capabilities.link(table.loss, nested.means)
            outputs = outputs[table.held_out]
        elif is_worth_retuning(table, problem) and not table.setup.encoding.is_sparse:
            outputs = _retuned(table, Job(problem, strategy("auto", tol=_ROUGH, sparse=False)))
        else:
            outputs = table.cross_fit[1][table.held_out]
        # How it was tuned is no news here, but trouble with it is, and so are dropped inputs.
        notes = [note for note in table.linear.notes if not note.startswith("auto:")]
        notes += ["The linear model uses only a subset of the inputs."] * is_subset
        yield outputs, lambda: Outcome([attrs.evolve(member, name="a linear model")], [result], notes)
        # Where rows drift with time, what was tuned on earlier ones can lose to the plainest model.
        if Splits(None, table.folds).go_forward:
            yield _with_one_decay(table)


def _with_one_decay(table: Table) -> Trial:
    problem = attrs.evolve(table.setup, regularizer=WeightDecay()).problem(Linear())[0]
    job = Job(problem, strategy("auto", tol=_ROUGH, sparse=False))
    result, outputs = job.run(), _retuned(table, job)
    outcome = outcome_of(table, "a linear model with one decay", (), [result], outputs)
    unbounded = [attrs.evolve(member, floor=None, ceiling=None) for member in outcome.members]
    return outputs, lambda: attrs.evolve(outcome, members=unbounded)


def _retuned(table: Table, job: Job) -> Floats:
    return np.concatenate(
        [
            Linear().outputs(attrs.evolve(job, rows=rows).run().weights, table.X[held])
            for rows, held in table.folds
        ]
    )
