import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import modelsel as ms
from modelsel_pruning._criteria import Akaike, Validated
from modelsel_pruning._ranking import Ranking
from modelsel_pruning._saliency import Surgery, Zeroing

ROWS = np.arange(40)
FOLDS = [(ROWS[k != ROWS % 3], ROWS[k == ROWS % 3]) for k in range(3)]


def table(seed, n_columns, n_outputs=1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, n_columns)) @ rng.normal(size=(n_columns, n_columns)) + rng.normal(
        size=n_columns
    )
    truth = rng.normal(size=(n_columns, n_outputs)) * (rng.random((n_columns, 1)) < 0.5)
    return X, X @ truth + rng.normal(size=(40, n_outputs)), rng.uniform(0.2, 2, 40)


@st.composite
def cases(draw):
    """A least-squares problem, its parts, a kappa and a mask."""
    n_columns = draw(st.integers(2, 6))
    X, y, weights = table(draw(st.integers(0, 999)), n_columns, draw(st.integers(1, 2)))
    labels = draw(st.lists(st.integers(0, 3), min_size=n_columns, max_size=n_columns))
    problem = ms.Problem(
        X,
        y,
        ms.Linear(bias=draw(st.booleans())),
        ms.WeightDecay("input"),
        validation=draw(st.sampled_from([FOLDS, FOLDS[:1]])),
        sample_weight=weights,
        input_groups=labels,
    )
    kappa = draw(st.lists(st.sampled_from([0, 1e-3, 0.1, 3]), min_size=n_columns, max_size=n_columns))
    mask = np.arange(problem.n_weights) != draw(st.integers(-1, n_columns - 1))
    return (
        problem,
        ms.Parts(problem, draw(st.sampled_from(["weight", "input"]))),
        np.array(kappa),
        mask,
        (X, y, weights),
    )


@given(cases(), st.sampled_from([Validated, Akaike]))
def test_surgery_predicts_the_retrained_error(case, criterion):
    problem, parts, kappa, mask, _ = case
    here = criterion(problem, kappa, mask, None)
    ranking = Ranking(parts, here, Surgery)
    error = here.error
    while removals := list(ranking.removals()):  # later rounds rest on downdates alone
        errors = [criterion(problem, kappa, removal.mask, None).error for removal in removals]
        assert [error + removal.saliency for removal in removals] == pytest.approx(errors, rel=1e-6)
        ranking.apply(removals[-1])
        error = errors[-1]


@given(cases())
def test_zeroing_predicts_the_error_when_only_the_bias_follows(case):
    problem, parts, kappa, mask, (X, y, weights) = case
    here = Validated(problem, kappa, mask, None)

    def error_with(mask):
        pairs = list(zip(here.trained.fits, FOLDS, strict=False))
        losses = []
        for fit, (t, v) in pairs:
            residuals = problem.model.outputs(fit.weights * mask, X) - y
            shift = problem.model.bias * np.average(residuals[t], axis=0, weights=weights[t])
            losses.append(((residuals[v] - shift) ** 2).sum(1))
        return np.average(np.concatenate(losses), weights=np.concatenate([weights[v] for _, (_, v) in pairs]))

    ranking = Ranking(parts, here, Zeroing)
    while removals := list(ranking.removals()):
        predicted = [error_with(ranking.mask) + removal.saliency for removal in removals]
        assert predicted == pytest.approx([error_with(removal.mask) for removal in removals], rel=1e-7)
        ranking.apply(removals[0])


@pytest.mark.parametrize("seed", range(5))
def test_the_vobs_path_is_backward_elimination(seed):
    X, y, _ = table(seed, 7)

    def error_of(columns):
        squares = 0.0
        for training, held_out in FOLDS:
            guess = y[training].mean()
            if columns:
                ridge = Ridge(0.01 * len(training)).fit(X[training][:, columns], y[training, 0])
                guess = ridge.predict(X[held_out][:, columns])
            squares += ((y[held_out, 0] - guess) ** 2).sum()
        return squares / len(y)

    path = [list(range(7))]
    while path[-1]:
        path.append(min(([c for c in path[-1] if c != gone] for gone in path[-1]), key=error_of))
    result = ms.select(ms.Problem(X, y, validation=FOLDS), "vobs", kappa=0.01)
    assert [np.flatnonzero(step.mask[:7]).tolist() for step in result.history] == path
    assert [step.score for step in result.history] == pytest.approx([error_of(columns) for columns in path])
    assert np.flatnonzero(result.mask[:7]).tolist() == min(path, key=error_of)
    assert result.evaluations == 8


def test_a_twin_column_goes_for_nothing():
    X, y, _ = table(0, 3)
    problem = ms.Problem(X[:, [0, 1, 2, 0]], y + 5 * X[:, :1], validation=FOLDS)
    here = Validated(problem, np.zeros(1), np.ones(5, dtype=bool), None)
    saliencies = {r.number: r.saliency for r in Ranking(ms.Parts(problem), here, Surgery).removals()}
    real = [problem.evaluate(0, np.arange(5) != gone).error - here.error for gone in range(4)]
    assert [saliencies[number] for number in range(4)] == pytest.approx(real, abs=1e-5)
    assert real[0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("expansion", [Surgery, Zeroing])
@pytest.mark.parametrize("unit", ["weight", "input", "hidden"])
def test_a_unit_that_nothing_reads_has_finite_saliencies(expansion, unit):
    X, y, _ = table(1, 3)
    problem = ms.Problem(X, y, ms.MLP((2,)), validation=FOLDS[:1])
    here = Validated(problem, np.zeros(1), problem.layout.source != 1, None)
    saliencies = [
        removal.saliency for removal in Ranking(ms.Parts(problem, unit), here, expansion).removals()
    ]
    assert saliencies
    assert np.isfinite(saliencies).all()
