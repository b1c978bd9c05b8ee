import contextlib
import itertools

import numpy as np
import pytest
from support.outside import Grid

import modelsel as ms
from modelsel import testing

DONE = ms.Status.CONVERGED


class Unseeded(ms.SelectionStrategy):
    def search(self, problem, run):
        run.record(problem.evaluate(np.random.default_rng().random(), run.mask))
        return DONE


class Stateful(ms.SelectionStrategy):
    def __init__(self):
        self.calls = itertools.count(1)

    def search(self, problem, run):
        run.record(problem.evaluate(next(self.calls), run.mask))
        return DONE


class IgnoresMask(ms.SelectionStrategy):
    def search(self, problem, run):
        run.record(problem.evaluate(run.kappa))
        return DONE


class RetriesPastBudget(ms.SelectionStrategy):
    def search(self, problem, run):
        found = []
        while len(found) < 3:
            with contextlib.suppress(BaseException):
                found.append(problem.evaluate(run.kappa, run.mask))
        run.record(found[0])
        return DONE


class SwallowsAtRecord(ms.SelectionStrategy):
    def search(self, problem, run):
        evaluation = problem.evaluate(run.kappa, run.mask)
        with contextlib.suppress(BaseException):
            run.record(evaluation)
        return DONE


class ChoosesTheWorst(ms.SelectionStrategy):
    def search(self, problem, run):
        steps = [run.record(problem.evaluate(kappa, run.mask)) for kappa in (run.kappa, 1e3)]
        run.choose(max(steps, key=lambda step: step.score))
        return DONE


class DropsABetterStart(ms.SelectionStrategy):
    def search(self, problem, run):
        start = problem.evaluate(run.kappa, run.mask)
        run.record(problem.evaluate(1e3, run.mask, start))
        return DONE


class RecordsTooLate(ms.SelectionStrategy):
    def search(self, problem, run):
        run.record(min((problem.evaluate(k, run.mask) for k in range(99)), key=lambda tried: tried.error))
        return DONE


class ExpectsAnEvaluation(Grid):
    def search(self, problem, run):
        if run.start:
            run.record(problem.evaluate(run.start.fits[0].kappa, run.mask))
        return super().search(problem, run)


class NoStatus(Grid):
    def search(self, problem, run):
        super().search(problem, run)


class RefusesWrongly(Grid):
    def check(self, problem):
        raise NotImplementedError


class HoldsALambda(ms.SelectionStrategy):
    def __init__(self):
        self.shrink = lambda kappa: kappa / 2

    def search(self, problem, run):
        run.record(problem.evaluate(self.shrink(run.kappa), run.mask))
        return DONE


class LosesItsOption(HoldsALambda):
    def __init__(self, shrink=np.sqrt):
        self.shrink = shrink

    def __reduce__(self):
        return LosesItsOption, (np.square,)


@pytest.mark.parametrize(
    ("strategy", "complaint"),
    [
        (Unseeded, r"\.search differs between two runs: step 0 has kappa \[.*\] against \["),
        (Stateful, r"\.search differs between two runs"),
        (IgnoresMask, r"\.search began with the mask \[1, 1, 1, 1, 1\], but run.mask is \[1, 1, 1, 0, 1\]"),
        (RetriesPastBudget, r"\.search went on .* max_evaluations=1 had ended it"),
        (SwallowsAtRecord, r"\.search went on .* max_seconds=0 had ended it"),
        (ChoosesTheWorst, r"\.search ended with the score [\d.]+, worse than [\d.]+ at its start"),
        (DropsABetterStart, r"\.search ended with the score"),
        (RecordsTooLate, r"\.search recorded no step in 40 evaluations"),
        (ExpectsAnEvaluation, r"\.search failed after another strategy with AttributeError"),
        (NoStatus, r"\.search failed .* must return a Status, not None"),
        (RefusesWrongly, r"\.check must refuse by InputError"),
        (HoldsALambda, " cannot be pickled"),
        (LosesItsOption, " searches otherwise once it has been pickled"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_fault_is_caught(strategy, complaint):
    with pytest.raises(AssertionError, match=f"^{strategy.__name__}{complaint}"):
        testing.check_strategy(strategy())
