"""The candidate `nets`: small tanh nets, tuned by the evidence."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.predictors import has_several
from modelsel._learners.candidate import Trial
from modelsel._learners.effects import dense
from modelsel._learners.inputs import Summary
from modelsel._learners.jobs import MEMORY, Job, evidence, run_all
from modelsel._learners.learner import Flexible, bounds, error_of, finished
from modelsel._learners.learnt import Learnt
from modelsel._learners.out_of_fold import enough
from modelsel._learners.rows import TrainingRows, counted, gain_unit, problem_of, sample_of
from modelsel._learners.single import in_units, scaled_targets
from modelsel._models.mlp import MLP
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._prediction.features import Components
from modelsel._prediction.predictor import bounded
from modelsel._runtime.deadline import BudgetSpent
from modelsel._search.result import Result

_MOST_ROWS = 6000
_MOST_INPUTS = 48
_MOST_COMPONENTS = 24
_ROWS_PER_COMPONENT = 8
_FEWEST_UNITS, _MOST_UNITS = 4, 8
_STEP_WORK = 2e8  # rows x outputs x weights squared: the most that a training step should take
_ROWS_TO_JUDGE_BY = 100
_TRIED_SHARE, _CLEAR_GAIN = 0.15, 0.005  # of a blend with the best rivals, and of their error
_FINAL_NETS = 3
_ROWS_PER_WEIGHT = 2  # with fewer, a net's mean follows the noise, and a scale shrinks without end
_BAD_MINIMUM = 0.1  # a gap to the best net's log evidence, per row


@attrs.frozen
class NetLearner(Flexible):
    """An average of small nets, whose decays can switch inputs off."""

    def seconds(self, rows: TrainingRows) -> float:
        width, n_outputs = rows.shared(Summary.for_blend).width, rows.n_outputs
        n_weights = _MOST_UNITS * ((width if width <= _MOST_INPUTS else _MOST_COMPONENTS) + 1 + n_outputs)
        if has_several(rows.loss) and len(counted(rows)) < _ROWS_PER_WEIGHT * n_weights:
            return np.inf
        return 0.5 + 4e-8 * min(min(len(counted(rows)), _MOST_ROWS) * n_outputs * n_weights**2, _STEP_WORK)

    def cross_validate(self, rows: TrainingRows) -> Iterator[Trial]:
        return _Nets(rows).trials()


class _Nets:
    def __init__(self, rows: TrainingRows) -> None:
        self._rows, self._at, inputs = rows, sample_of(rows, _MOST_ROWS), rows.shared(dense)
        self._X, self._features, labels, self._through = inputs.X, inputs.features, inputs.group_names, ""
        # Nets on the plain columns may switch inputs off and use few units. Those on components stay smooth.
        self._strategy = evidence(rows, shrink=2.5, output_variance=2.0)
        if self._X.shape[1] > _MOST_INPUTS:
            components = Components.learn(
                self._X[self._at], min(_MOST_COMPONENTS, len(self._at) // _ROWS_PER_COMPONENT)
            )
            self._X, self._features = components(self._X), (*self._features, components)
            labels, self._through = (
                [f"component {i}" for i in range(self._X.shape[1])],
                " through principal components",
            )
            self._strategy = evidence(rows, shrink=1.0, output_variance=0.25)
        X, n_outputs = self._X[self._at], rows.n_outputs
        affordable = np.sqrt(_STEP_WORK / (len(X) * n_outputs)) / (X.shape[1] + 1 + n_outputs)
        self._model = MLP((int(np.clip(affordable, _FEWEST_UNITS, _MOST_UNITS)),))
        self._scale, scaled = scaled_targets(rows, self._at)
        self._problem = problem_of(
            rows, X, self._model, self._at, regularizer=WeightDecay(labels), max_memory=MEMORY, **scaled
        )

    def trials(self) -> Iterator[Trial]:
        """Yield nothing if the first folds show that nets would add nothing to the other candidates."""
        folds = self._rows.folds
        own = (np.flatnonzero(np.isin(self._at, training)) for training, _ in folds)
        restarting = attrs.evolve(self._strategy, restarts=1)  # type: ignore[misc]
        jobs = [Job(self._problem, restarting, at, draw=number) for number, at in enumerate(own)]
        results = self._run(jobs[: len(enough(folds, _ROWS_TO_JUDGE_BY))])
        if len(results) == len(jobs) or self._is_promising(self._outputs(results)):
            results = results + self._run(jobs[len(results) :])
            outputs = self._outputs(results)
            yield outputs, lambda: self._finish(results, outputs)

    def _is_promising(self, outputs: Floats) -> bool:
        """Tell whether outputs for the first validation rows improve on the best rivals when mixed into them."""
        rows = self._rows
        best = [
            each[: len(outputs)] for each in sorted(rows.rivals, key=lambda each: error_of(rows, each))[:2]
        ]
        if not best:
            return True
        shares = np.full(len(best), 1 / len(best))
        mixed = np.append((1 - _TRIED_SHARE) * shares, _TRIED_SHARE)
        alone = error_of(rows, *best, shares=shares)
        return alone - error_of(rows, *best, outputs, shares=mixed) > _CLEAR_GAIN * gain_unit(rows, alone)

    def _run(self, jobs: Sequence[Job]) -> list[Result]:
        results = run_all(jobs)
        if len(results) < len(jobs):
            raise BudgetSpent
        return results

    def _outputs(self, results: Sequence[Result]) -> Floats:
        pairs = zip(results, self._rows.folds, strict=False)
        outputs = np.concatenate(
            [self._model.outputs(result.weights, self._X[own]) for result, (_, own) in pairs]
        )
        return bounded(self._scale * outputs, *self._rows.shared(bounds))

    def _finish(self, folds: Sequence[Result], outputs: Floats) -> Learnt:
        """Go on training the best folds' nets, on all rows. Where time has run out, they stay as they are."""
        starts = sorted(folds, key=_score)[:_FINAL_NETS]
        jobs = [Job(self._problem, self._strategy, kappa=each.kappa, start=each.weights) for each in starts]
        results = run_all(jobs)
        if len(results) == len(starts):
            bar = min(map(_score, results)) + _BAD_MINIMUM * len(self._at)
            results = [result for result in results if _score(result) <= bar]
        else:
            results += starts[len(results) :]
        learnt = Learnt.of(*(in_units(result, self._scale) for result in results))
        name = f"nets of {self._model.hidden[0]} units{self._through}"
        return finished(self._rows, learnt, outputs, name=name, features=self._features, scale=self._scale)


def _score(result: Result) -> float:
    """Give the negative log evidence where the search ended."""
    return result.history[-1].score if result.history else np.inf
