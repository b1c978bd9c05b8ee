import numpy as np
import pytest
from numpy.testing import assert_array_equal

import modelsel as ms


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 30))
    y = X[:, :15] @ rng.normal(0, 0.4, 15) + rng.normal(size=120)
    return ms.Problem(X, y, regularizer=ms.WeightDecay([0] * 15 + [1] * 15), validation=ms.Holdout())


def test_it_comes_near_the_optimum_by_signs_alone(problem):
    result, best = (ms.select(problem, name, kappa=1e-2) for name in ("online", "lbfgs"))
    assert result.status is ms.Status.CONVERGED
    assert result.validation_error < 1.01 * best.validation_error < 0.8 * result.history[0].validation_error
    assert np.abs(np.diff(np.log2([step.kappa for step in result.history]), axis=0)).max() <= 1 + 1e-12


def test_without_a_refit_the_weights_are_those_of_the_training_rows(problem):
    result = ms.select(problem, "online", refit=False)
    chosen = problem.evaluate(result.kappa)
    assert_array_equal(result.weights, chosen.fits[0].weights)
    assert result.validation_error == chosen.error == min(step.score for step in result.history)


def test_a_forgotten_step_stays_in_the_history_but_cannot_be_chosen(problem):
    class Forgetful(ms.SelectionStrategy):
        def search(self, problem, run):
            steps = [run.record(problem.evaluate(kappa)) for kappa in (0.1, 1e6)]
            run.forget_others()
            with pytest.raises(ms.InputError, match="not forgotten"):
                run.choose(steps[1])
            return ms.Status.CONVERGED

    result = ms.select(problem, Forgetful())
    assert (len(result.history), result.kappa[0]) == (2, 0.1)
