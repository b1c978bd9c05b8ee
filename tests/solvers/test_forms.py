"""Every way of holding the Hessian, forced on small problems, against the dense one."""

from contextlib import contextmanager
from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize, root
from scipy.sparse import csr_array
from sklearn.model_selection import KFold, ShuffleSplit
from support.differences import assert_close
from support.outside import Elimination, Huber

import modelsel as ms
from modelsel import testing
from modelsel._linalg import columns
from modelsel._objective import memory
from modelsel._objective.gram_sample import GramPoint
from modelsel._solvers import choice
from modelsel._solvers.dual import kernels
from modelsel._solvers.dual.solvers import DualNewton, DualRidge
from modelsel._solvers.elimination.solvers import EliminationNewton, EliminationRidge
from modelsel._solvers.matrix_free.solver import MatrixFreeNewton

pytestmark = pytest.mark.ci

LOSSES = ["squared", "logistic", "softmax", "poisson"]
SCHEMES = [3, ms.Holdout(0.4), ShuffleSplit(2, test_size=0.3, train_size=0.6, random_state=0)]
FEW = settings(max_examples=settings().max_examples // 2)
MADE_BY = {
    "tall": [GramPoint],
    "dual": [DualNewton, DualRidge],
    "matrix-free": [MatrixFreeNewton],
    "sparse": [MatrixFreeNewton],
    "elimination": [EliminationNewton, EliminationRidge],
}


def watch(patch, cls, made):
    construct = cls.__init__

    def watched(self, *arguments):
        construct(self, *arguments)
        made.append(self)

    patch.setattr(cls, "__init__", watched)


@contextmanager
def forced(form, is_perfect=False):
    """Fails if the form is not reached. Moments cannot give a perfect fit's error, and must hand it over."""
    made = []
    with pytest.MonkeyPatch.context() as patch:
        for cls in MADE_BY.get(form, ()):
            watch(patch, cls, made)
        patch.setattr(columns, "_BLOCK", 200)
        patch.setattr(kernels, "_FEWEST_COLUMNS_TO_CACHE", 3)
        if form in ("dual", "matrix-free", "sparse"):
            held = choice.Form.DUAL if form == "dual" else choice.Form.MATRIX_FREE
            patch.setattr(choice, "form_of", lambda task: held)
        if form in ("dual", "shared"):
            patch.setattr(memory, "can_copy", lambda *_: False)
        if form == "tall":
            patch.setattr(choice, "is_tall", lambda *_: True)
        yield csr_array if form in ("sparse", "elimination") else np.asarray
    assert made or form not in MADE_BY
    if form == "tall":
        assert {point.is_accurate for point in made} == {not is_perfect}


def table(rng, shape, loss):
    X = (rng.normal(size=shape) + rng.normal(size=shape[1])) * (rng.random(shape) < 0.6)
    signal = X[:, :2] @ rng.normal(size=(2, 3)) / 2 + rng.normal(size=(len(X), 3))
    ranks = signal[:, 0].argsort().argsort()
    targets = {
        "squared": signal[:, : rng.integers(1, 4)] + 5,
        "logistic": 2 * ranks // len(X),
        "softmax": 3 * ranks // len(X),
        "poisson": ranks // 6,
    }
    return X, targets[loss]


@st.composite
def linear_cases(draw, loss, n_columns, schemes=SCHEMES):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    X, y = table(rng, (24, n_columns), loss)
    by = draw(st.sampled_from([rng.integers(3, size=n_columns).tolist(), "shared", "weight"]))
    options = {
        "model": ms.Linear(draw(st.sampled_from([True, False]))),
        "regularizer": ms.WeightDecay(by),
        "loss": loss,
        "validation": draw(st.sampled_from(schemes)),
        "sample_weight": draw(st.sampled_from([rng.uniform(0.2, 2, 24) * (np.arange(24) != 5), None])),
    }
    problem = ms.Problem(X, y, **options)
    mask = (rng.random(problem.n_weights) < draw(st.sampled_from([1, 0.9, 0.3]))) | ~problem.layout.penalized
    return X, y, options, 10 ** rng.uniform(-3, 0, problem.n_kappa), mask


def hold_evaluation(ours, dense, tolerance=1e-6):
    assert all(fit.converged for fit in ours.fits)
    assert ours.error == pytest.approx(dense.error, rel=tolerance)
    assert ours.standard_error == pytest.approx(dense.standard_error, rel=tolerance)
    assert_close(ours.kappa * ours.gradient, dense.kappa * dense.gradient, 10 * tolerance, 1e-4 * dense.error)


def facts(fit):
    vectors = np.random.default_rng(0).normal(size=(len(fit.mask), 2))
    found = [fit.weights, fit.training_error, fit.effective_parameters, fit.validation_gradient]
    for matrix in (fit.curvature, fit.validation_hessian):
        found += [matrix.diagonal(), matrix.matvec(vectors[:, 0]), matrix.matvec(vectors), matrix.dense()]
    J = fit.curvature
    return [
        *found,
        J.solve(vectors[:, 0]),
        J.solve(vectors),
        J.inverse_diagonal(),
        J.log_determinant(),
        J.rank,
    ]


@pytest.mark.parametrize(
    ("form", "loss"),
    [
        ("tall", "squared"),
        *((form, loss) for form in ("dual", "matrix-free", "sparse", "shared") for loss in LOSSES),
        *(("elimination", loss) for loss in LOSSES if loss != "softmax"),
    ],
)
@FEW
@given(data=st.data())
def test_linear_models(form, loss, data):
    X, y, options, kappa, mask = data.draw(linear_cases(loss, {"dual": 30, "elimination": 14}.get(form, 7)))
    if form == "elimination":  # two categories between the numbers
        X[:, 2:9], X[:, 9:13] = np.eye(7)[np.arange(24) ** 2 % 13 % 7], np.eye(6)[np.arange(24) % 6, :4]
    dense = ms.Problem(X, y, **options).evaluate(kappa, mask)
    expected = facts(dense.fits[0])
    assert np.isfinite([dense.standard_error, *dense.gradient]).all()
    with forced(form) as stored:
        problem = ms.Problem(stored(X), y, **options)
        before = problem.evaluate(3 * kappa)
        assert np.isfinite(before.gradient).all()  # which the next solve starts from
        ours = problem.evaluate(kappa, mask, before)
        hold_evaluation(ours, dense)
        for found, wanted in zip(facts(ours.fits[0]), expected, strict=True):
            assert_close(np.asarray(found), np.asarray(wanted), 1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@FEW
@given(data=st.data())
def test_leave_one_out_in_the_dual_form(loss, data):
    X, y, options, kappa, mask = data.draw(linear_cases(loss, 30, ["loo"]))
    dense = ms.Problem(X, y, **options).evaluate(kappa, mask)
    assert np.isfinite(dense.gradient).all()
    with forced("dual"):
        hold_evaluation(ms.Problem(X, y, **options).evaluate(kappa, mask), dense)


@pytest.mark.parametrize("form", ["matrix-free", "sparse"])
@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=settings().max_examples // 5)
@given(seed=st.integers(0, 999), hidden=st.sampled_from([(3,), (2, 2)]), data=st.data())
def test_nets_end_in_a_minimum_that_the_dense_path_agrees_on(form, loss, seed, hidden, data):
    X, y = table(np.random.default_rng(seed), (40, 4), loss)
    options = {"model": ms.MLP(hidden), "regularizer": ms.WeightDecay("input"), "loss": loss, "validation": 2}
    problem = ms.Problem(X, y, **options)
    kappa = data.draw(testing.kappas(problem.n_kappa, 1e-3, 1e-2))
    with forced(form) as stored:
        ours = ms.Problem(stored(X), y, **options).evaluate(kappa)
        assert np.isfinite(ours.gradient).all()
    hold_evaluation(ours, problem.evaluate(kappa, start=ours), 1e-4)


def huber(residuals):
    return np.where(np.abs(residuals.real) < 1, residuals**2, 2 * np.sign(residuals.real) * residuals - 1)


def decay(slopes, kappa):
    return kappa[0] * slopes @ slopes


def elimination(slopes, kappa):
    return kappa[0] * np.sum(slopes**2 / (kappa[1] ** 2 + slopes**2))


def decay_and_sum(slopes, kappa):
    return decay(slopes, kappa) + kappa[1] * slopes.sum() ** 2


def scipys_error(X, y, folds, loss, penalty, kappa):
    """The validation error of a linear model, from the formulas alone and from weights of 0."""
    design, errors = np.column_stack([X, np.ones(len(X))]), []

    def cost(weights, rows):
        return loss(design[rows] @ weights - y[rows]).mean() + penalty(weights[:-1], kappa)

    def slope(weights, rows):  # by complex steps, which lose no digits
        return np.array([cost(weights + 1e-30j * step, rows).imag / 1e-30 for step in np.eye(len(weights))])

    for training, held in folds:
        near = minimize(cost, np.zeros(design.shape[1]), args=(training,), jac=slope).x
        weights = root(slope, near, args=(training,), tol=1e-12).x
        errors.append(loss(design[held] @ weights - y[held]))
    return np.concatenate(errors).mean()


@pytest.mark.parametrize(
    ("form", "parts", "formulas"),
    [
        ("dual", {"loss": Huber()}, (huber, decay)),
        ("matrix-free", {"loss": Huber()}, (huber, decay)),
        ("matrix-free", {"regularizer": Elimination()}, (np.square, elimination)),
        (
            "matrix-free",
            {"regularizer": ms.Quadratic([np.eye(30), np.ones((30, 30))])},
            (np.square, decay_and_sum),
        ),
    ],
)
def test_other_parts(form, parts, formulas):
    X, y = table(np.random.default_rng(0), (24, 30), "poisson")
    folds = list(KFold(3).split(X))
    with forced(form):
        ours = ms.Problem(X, y, validation=folds, **parts).evaluate(0.5)
        assert np.isfinite(ours.gradient).all()
    hold_evaluation(ours, ms.Problem(X, y, validation=folds, **parts).evaluate(0.5), 1e-5)
    error = partial(scipys_error, X, y, folds, *formulas)
    differences = [
        error(ours.kappa + step) - error(ours.kappa - step) for step in 1e-5 * np.eye(len(ours.kappa))
    ]
    assert ours.error == pytest.approx(error(ours.kappa), rel=1e-5)
    assert_close(ours.gradient, np.array(differences) / 2e-5, 1e-4)


@pytest.mark.parametrize(
    ("form", "loss"),
    [("tall", "squared"), *product(["dense", "dual", "shared", "matrix-free"], ["squared", "logistic"])],
)
def test_large_offsets_and_a_constant_column_do_no_harm(form, loss):
    X, y = table(np.random.default_rng(0), (24, 30 if form == "dual" else 7), loss)
    dense = ms.Problem(X, y, loss=loss).evaluate(0.1)
    with forced(form):
        hold_evaluation(
            ms.Problem(np.column_stack([X + 1e6, np.full(24, 0.1)]), y, loss=loss).evaluate(0.1), dense, 1e-5
        )


@pytest.mark.parametrize("form", ["tall", "dual", "matrix-free", "sparse", "elimination"])
@pytest.mark.parametrize("name", ["conjugate-gradient", "evidence", "vobs", "mean-field"])
def test_no_strategy_can_tell(form, name):
    X, y = table(np.random.default_rng(0), (16, 20) if form == "dual" else (30, 6), "poisson")
    strategy = ms.strategy(name, restarts=0) if name == "mean-field" else name
    dense = ms.select(ms.Problem(X, y, validation=2), strategy)
    with forced(form) as stored:
        ours = ms.select(ms.Problem(stored(X), y, validation=2), strategy)
        assert_close(ours.predict(stored(X)), dense.predict(X), 1e-4)


def test_a_perfect_fit_keeps_its_digits_on_tall_data():
    X = np.random.default_rng(0).normal(size=(60, 4))
    dense = ms.Problem(X, X @ [1, 2, 3, 4]).evaluate(1e-9)
    with forced("tall", is_perfect=True):
        assert ms.Problem(X, X @ [1, 2, 3, 4]).evaluate(1e-9).error == pytest.approx(
            dense.error, rel=1e-3, abs=0
        )
