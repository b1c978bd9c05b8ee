"""The candidate `nets`: small tanh nets, tuned by the evidence."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from modelsel._estimators.blend.candidate import Trial
from modelsel._estimators.blend.table import Table
from modelsel._estimators.candidates.built_in import BuiltIn, outcome_of
from modelsel._estimators.candidates.training import Job, evidence, problem_on, run_all
from modelsel._estimators.features import Components
from modelsel._estimators.outcome import Outcome, in_units
from modelsel._estimators.setup import spread_of
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._models.mlp import MLP
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._runtime.deadline import BudgetSpent
from modelsel._search.result import Result

_MOST_ROWS = 6000
_MOST_INPUTS = 48
_MOST_COMPONENTS = 24
_ROWS_PER_COMPONENT = 8
_FEWEST_UNITS, _MOST_UNITS = 4, 8
_STEP_WORK = 2e8  # rows x outputs x weights squared: the most that a training step should take
_LEVELS = (1.0, 0.3)  # multiples of the default kappa, which the folds start from in turn
_ROWS_TO_JUDGE_BY = 100
_FINAL_NETS = 3
# Gaps to the best net's log evidence, per row.
_BAD_MINIMUM = 0.1
_WORTH_A_SECOND_START = 0.2  # wider, since folds differ in their rows too


@attrs.frozen
class Nets(BuiltIn):
    """An average of small nets, whose decays can switch inputs off."""

    def seconds(self, table: Table) -> float:
        n_inputs = table.summary.width if table.summary.width <= _MOST_INPUTS else _MOST_COMPONENTS
        n_weights = _MOST_UNITS * (n_inputs + 1 + table.n_outputs)
        work = min(len(table.counted), _MOST_ROWS) * table.n_outputs * n_weights**2
        return 0.5 + 4e-8 * min(work, _STEP_WORK)

    def trials(self, table: Table) -> Iterator[Trial]:
        learner = _Learner(table)
        if trial := learner.trial():
            yield trial


class _Learner:
    def __init__(self, table: Table) -> None:
        self._table, self._rows, dense = table, table.sample(_MOST_ROWS), table.dense
        X, self._features, labels = dense.X[self._rows], dense.features, dense.group_names
        self._components = None
        # Nets on the plain columns may switch inputs off and use few units. Those on components stay smooth.
        self._strategy = evidence(table, shrink=2.5, output_variance=2.0)
        if X.shape[1] > _MOST_INPUTS:
            self._components = Components.learn(X, min(_MOST_COMPONENTS, len(X) // _ROWS_PER_COMPONENT))
            X, self._features = self._components(X), (*self._features, self._components)
            labels = [f"component {number}" for number in range(X.shape[1])]
            self._strategy = evidence(table, shrink=1.0, output_variance=0.25)
        affordable = np.sqrt(_STEP_WORK / (len(X) * table.n_outputs)) / (X.shape[1] + 1 + table.n_outputs)
        self._model, y = MLP((int(np.clip(affordable, _FEWEST_UNITS, _MOST_UNITS)),)), table.y[self._rows]
        # A penalty that spans a net's layers depends on the units of y.
        is_scaled = capabilities.is_squared_error(table.loss)
        self._scale = spread_of(y, table.weights[self._rows]) if is_scaled else 1.0
        y = y / self._scale if is_scaled else y
        self._problem = problem_on(table, self._rows, X, self._model, y=y, regularizer=WeightDecay(labels))

    def trial(self) -> Trial | None:
        """None if the first folds show that nets would add nothing to the other candidates."""
        table, jobs = self._table, self._jobs()
        count = len(table.first_folds(_ROWS_TO_JUDGE_BY))
        results = self._run(jobs[:count])
        if count < len(jobs) and not table.is_promising(self._outputs(results)):
            return None
        results = self._second_starts(jobs, results + self._run(jobs[count:]))
        outputs = self._outputs(results)
        return outputs, lambda: self._finish(results, outputs)

    def _jobs(self) -> list[Job]:
        usual, folds = self._problem.default_kappa, enumerate(self._table.folds)
        rows = ((number, np.flatnonzero(np.isin(self._rows, training))) for number, (training, _) in folds)
        return [Job(self._problem, self._strategy, own, _LEVELS[at % 2] * usual, draw=at) for at, own in rows]

    def _run(self, jobs: Sequence[Job]) -> list[Result]:
        results = run_all(jobs, self._table.setup.n_jobs) if jobs else []
        if len(results) < len(jobs):
            raise BudgetSpent
        return results

    def _outputs(self, results: Sequence[Result]) -> Floats:
        outputs = []
        for result, (_, rows) in zip(results, self._table.folds, strict=False):
            X = self._table.dense.X[rows]
            outputs.append(
                self._model.outputs(result.weights, self._components(X) if self._components else X)
            )
        return self._table.bounded(self._scale * np.concatenate(outputs))

    def _second_starts(self, jobs: Sequence[Job], results: Sequence[Result]) -> list[Result]:
        """Nets that ended in a bad minimum start again, from new weights and the best one's kappa."""
        scores = [
            _score(result) / np.size(np.asarray(job.rows)) for job, result in zip(jobs, results, strict=True)
        ]
        kappa, best = jobs[int(np.argmin(scores))].kappa, list(results)
        bad = [fold for fold, score in enumerate(scores) if score > min(scores) + _WORTH_A_SECOND_START]
        again = self._run([attrs.evolve(jobs[fold], draw=len(jobs) + fold, kappa=kappa) for fold in bad])
        for fold, result in zip(bad, again, strict=True):
            best[fold] = min(best[fold], result, key=_score)
        return best

    def _finish(self, folds: Sequence[Result], outputs: Floats) -> Outcome:
        """The best folds' nets train on, on all rows. Where time has run out, they stay as they are."""
        starts = sorted(folds, key=_score)[:_FINAL_NETS]
        jobs = [Job(self._problem, self._strategy, kappa=each.kappa, start=each.weights) for each in starts]
        results = run_all(jobs, self._table.setup.n_jobs)
        if len(results) == len(starts):
            bar = min(map(_score, results)) + _BAD_MINIMUM * len(self._rows)
            results = [result for result in results if _score(result) <= bar]
        else:
            results += starts[len(results) :]
        name = f"nets of {self._model.hidden[0]} units" + " through principal components" * bool(
            self._components
        )
        results = [in_units(result, self._scale) for result in results]
        return outcome_of(self._table, name, self._features, results, outputs, scale=self._scale)


def _score(result: Result) -> float:
    """The negative log evidence where the search ended."""
    return result.history[-1].score if result.history else np.inf
