"""Offsets, and weights that count observations."""

import attrs
import numpy as np
import pytest
import statsmodels.api as sm
from scipy.sparse import csr_array
from support.differences import assert_close, slopes

import modelsel as ms

RNG = np.random.default_rng(0)
X, OFFSET = RNG.normal(size=(60, 3)), RNG.normal(2, 1, 60)
COUNTS = RNG.poisson(np.exp(X[:, 0] / 2 + OFFSET - 1))
LEVELS = np.eye(8)[RNG.integers(8, size=60)]
FORMS = {
    "dense": (X, {}),
    "leave-one-out": (X, {"validation": "loo"}),
    "dual": (RNG.normal(size=(60, 400)), {}),
    "elimination": (csr_array(np.c_[X, LEVELS]), {}),
    "matrix-free": (X, {"max_memory": 1000}),
    "net": (X, {"model": ms.MLP((2,))}),
}


@attrs.frozen
class ShiftedPoisson(ms.Loss):
    """It carries the offset in the targets, where the engine knows nothing of it."""

    is_likelihood = True

    def targets(self, y):
        return (y + (OFFSET + 10) / 100)[:, None]

    def value(self, outputs, targets):
        return (self.hessian(outputs, targets) - targets // 1 * (outputs + 100 * (targets % 1) - 10))[
            :, 0
        ] + 1e3

    def gradient(self, outputs, targets):
        return self.hessian(outputs, targets) - targets // 1

    def hessian(self, outputs, targets):
        return np.exp(outputs + 100 * (targets % 1) - 10)


@pytest.mark.parametrize("form", FORMS)
def test_under_the_squared_loss_it_is_taken_off_y(form):
    inputs, options = FORMS[form]
    ours = ms.Problem(inputs, COUNTS, offset=OFFSET, **options).evaluate(0.5)
    shifted = ms.Problem(inputs, COUNTS - OFFSET, **options).evaluate(0.5)
    assert (ours.error, ours.standard_error) == pytest.approx((shifted.error, shifted.standard_error))
    assert_close(ours.gradient, shifted.gradient)


@pytest.mark.parametrize("form", FORMS)
def test_under_a_link_it_is_added_to_the_outputs(form):
    inputs, options = FORMS[form]
    problem = ms.Problem(inputs, COUNTS, loss="poisson", offset=OFFSET, **options)
    ours = problem.evaluate(0.5)
    theirs = ms.Problem(inputs, COUNTS, loss=ShiftedPoisson(), **options).evaluate(0.5, start=ours)
    assert_close(ours.fits[0].weights, theirs.fits[0].weights, 1e-4)
    assert_close(ours.gradient, theirs.gradient, 1e-3)
    assert_close(
        ours.gradient, slopes(lambda k: problem.evaluate(k, start=ours).error, ours.kappa, 1e-3), 1e-3
    )


def test_a_logistic_fit_equals_statsmodels_and_starts_from_the_constant_with_that_offset():
    y, offset = COUNTS > 2, OFFSET + 30
    problem = ms.Problem(X, y, loss="logistic", offset=offset, validation=None)
    for mask, fit in (
        ([1, 1, 1, 1], problem.fit(0)),
        ([0, 0, 0, 1], problem.fit(0, [0, 0, 0, 1], max_steps=0)),
    ):
        design = np.c_[X, np.ones(60)][:, np.flatnonzero(mask)]
        theirs = sm.GLM(1.0 * y, design, sm.families.Binomial(), offset=OFFSET).fit().params
        theirs[-1] -= 30
        assert_close(fit.weights[fit.mask], theirs, 1e-2 if not all(mask) else 1e-6)


def test_each_output_can_have_its_own():
    y, offset = np.c_[COUNTS, X[:, 0]], np.c_[OFFSET, -OFFSET]
    ours, shifted = (
        ms.select(ms.Problem(X, *each[:1], offset=each[1]), "auto")
        for each in ((y, offset), (y - offset, None))
    )
    assert_close(ours.predict(X, offset=offset), shifted.predict(X) + offset)


def test_predictions_need_the_offset():
    result = ms.select(ms.Problem(X, COUNTS, loss="poisson", offset=OFFSET), "auto")
    assert_close(result.predict(X, offset=OFFSET), np.exp(OFFSET) * result.predict(X, offset=0))
    assert result.predict(X, offset=OFFSET).sum() == pytest.approx(COUNTS.sum())
    with pytest.raises(ms.InputError, match="fitted with an offset"):
        result.predict(X)
    with pytest.raises(ms.InputError, match="each of the 5 rows"):
        result.predict(X[:5], offset=OFFSET)


@pytest.mark.parametrize(
    ("offset", "message"),
    [(OFFSET[1:], "60 rows"), (np.ones((60, 2)), "shape"), (np.full(60, -np.inf), "finite")],
)
def test_a_bad_offset_is_refused(offset, message):
    with pytest.raises(ms.InputError, match=f"^offset .*{message}"):
        ms.Problem(X, COUNTS, offset=offset)


def test_comparisons_score_with_the_offset_of_the_test_rows():
    problem = ms.Problem(X, COUNTS, offset=OFFSET)
    ours, shifted = (
        ms.compare(ms.resample(each, 2), {"tuned": "lbfgs"}).runs
        for each in (problem, ms.Problem(X, COUNTS - OFFSET))
    )
    assert_close(ours["test_error"].to_numpy(), shifted["test_error"].to_numpy())
    given = ms.compare([(problem, (X, COUNTS, OFFSET))], {"tuned": "lbfgs"}).runs
    assert given["baseline_error"][0] == pytest.approx(problem.fit(0).training_error)
    with pytest.raises(ms.InputError, match="offset_test"):
        ms.compare([(problem, (X, COUNTS))], {"tuned": "lbfgs"})


def test_absolute_weights_count_as_repeated_rows():
    repeats = np.arange(60) % 4
    options = {"loss": "negative-binomial", "validation": None}
    weighted = ms.Problem(X, COUNTS, sample_weight=repeats, absolute_weights=True, **options)
    repeated = ms.Problem(X.repeat(repeats, axis=0), COUNTS.repeat(repeats), **options)
    assert (weighted.total_weight, ms.Problem(X, COUNTS, sample_weight=repeats).total_weight) == (90, 45)
    ours, theirs = ms.select(weighted, "evidence"), ms.select(repeated, "evidence")
    assert ours.loss.theta == pytest.approx(theirs.loss.theta, rel=1e-3)
    assert_close(ours.kappa, theirs.kappa, 1e-2)


def test_a_part_of_the_rows_keeps_the_size_of_its_weights():
    weights = np.arange(1.0, 61)
    ((part, test),) = ms.resample(ms.Problem(X, weights, sample_weight=weights, absolute_weights=True), 1)
    assert part.total_weight == pytest.approx(weights.sum() - test[1].sum())
