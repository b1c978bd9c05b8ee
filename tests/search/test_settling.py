"""Estimating a loss's own parameters during a search."""

import attrs
import numpy as np
import pytest
from support.amounts import drawn
from support.differences import assert_close

import modelsel as ms

X = np.random.default_rng(0).normal(size=(300, 3))
NAMES = ["tweedie", "negative-binomial", "quantile"]


def targets(name):
    return drawn(name, np.random.default_rng(1), 1 + X[:, 0])


@attrs.frozen
class Spy(ms.NegativeBinomial):
    calls: list = attrs.field(factory=list, eq=False)

    def estimate_parameters(self, outputs, targets, weights, effective_parameters):
        self.calls.append((len(outputs), weights.sum(), effective_parameters))
        return super().estimate_parameters(outputs, targets, weights, effective_parameters)


@attrs.frozen
class NoPenalty(ms.Regularizer):
    is_quadratic = is_separable = True

    def kappa_names(self, layout):
        return []

    def value(self, weights, kappa, layout):
        return 0.0

    def gradient(self, weights, kappa, layout):
        return 0 * weights

    def hessian_product(self, weights, kappa, layout, tangent):
        return 0 * tangent

    def mixed_product(self, weights, kappa, layout, tangent):
        return np.zeros(0)

    def initial_kappa(self, stiffness, layout):
        return np.zeros(0)


@pytest.mark.parametrize(
    ("name", "strategy", "options"),
    [
        *((name, strategy, {}) for name in NAMES for strategy in ("lbfgs", "evidence")),
        ("tweedie", ["lbfgs", "vobs"], {}),
        ("tweedie", "mean-field", {}),
        ("quantile", "lbfgs", {"max_evaluations": 1}),
        ("quantile", "lbfgs", {"max_seconds": 0}),
        ("negative-binomial", "obs", {"callback": lambda _: True}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict | list) else None,
)
def test_the_result_is_the_minimum_under_the_loss_that_it_reports(name, strategy, options):
    problem = ms.Problem(X, targets(name), loss=name, validation=3)
    result = ms.select(problem, strategy, **options)
    fixed = ms.Problem(X, targets(name), loss=result.loss, validation=3)

    assert result.loss != problem.loss
    assert result.status is (ms.Status.BUDGET if options else ms.Status.CONVERGED)
    assert_close(result.weights, fixed.fit(result.kappa, result.mask).weights)
    assert result.validation_error == pytest.approx(fixed.evaluate(result.kappa, result.mask).error)


@pytest.mark.parametrize("name", NAMES)
def test_a_plain_glm_ends_where_a_further_estimate_changes_nothing(name):
    y = targets(name)
    given = ms.Problem(X, y, loss=name, regularizer=NoPenalty(), validation=None)
    result = ms.select(given, "auto")
    outputs = (X @ result.weights[:3] + result.weights[3])[:, None]
    again = type(result.loss)().estimate_parameters(outputs, y[:, None], np.ones(300), 4)
    assert attrs.astuple(result.loss) == pytest.approx(
        attrs.astuple(again), rel=0.02 if name == "quantile" else 1e-3
    )


def test_rows_left_out_are_used_where_the_strategy_has_them():
    loss = Spy()
    problem = ms.Problem(X, targets("negative-binomial"), loss=loss, validation=ms.Holdout(0.2))
    ms.select(problem, "lbfgs")
    assert loss.calls[-1] == pytest.approx((60, 300, 0))
    loss.calls.clear()
    result = ms.select(problem, "evidence")
    assert loss.calls[-1] == pytest.approx((300, 300, result.effective_parameters), rel=0.01)
    assert len(loss.calls) <= 3


def test_a_strategy_goes_on_after_a_large_change_but_never_prunes_twice():
    runs = []

    @attrs.frozen
    class Freeing(ms.SelectionStrategy):
        mask: list | None

        def search(self, problem, run):
            runs.append(problem.loss.theta)
            run.note("freed")
            run.record(problem.fit(1e-6, self.mask, run.start), 0)
            return ms.Status.CONVERGED

    problem = ms.Problem(X, targets("negative-binomial"), loss="negative-binomial")
    result = ms.select(problem, Freeing(None), kappa=1e6)
    assert len(runs) in (2, 3)
    assert runs[0] < 1.5 < 3 < runs[1]
    assert result.summary().count("freed") == 1
    runs.clear()
    pruned = ms.select(problem, Freeing([1, 0, 0, 1]), kappa=1e6)
    assert len(runs) == 1
    assert pruned.loss.theta == pytest.approx(result.loss.theta, rel=0.1)


def test_a_given_kappa_or_parameter_stays_as_it_is():
    y, loss = 1e6 * targets("tweedie"), ms.Tweedie(1.7)
    assert ms.select(ms.Problem(X, y, loss="tweedie"), "obs", kappa=0.25).kappa == [0.25]
    assert ms.select(ms.Problem(X, y, loss=loss), "auto").loss is loss


def test_pruning_at_the_default_kappa_does_not_depend_on_the_units():
    small, large = (
        ms.select(ms.Problem(X, unit * targets("tweedie"), loss="tweedie"), "obs") for unit in (1e-8, 1e8)
    )
    assert_close(small.predict(X) * 1e16, large.predict(X), 1e-5)


@pytest.mark.ci
def test_a_comparison_scores_all_runs_under_one_loss():
    @attrs.frozen
    class Constant(ms.SelectionStrategy):
        def search(self, problem, run):
            run.record(problem.fit(0, [0, 0, 0, 1]), 0)
            return ms.Status.CONVERGED

    # Under its own small theta, the constant's deviance would be as low as the good model's.
    problem = ms.Problem(X, targets("negative-binomial"), loss="negative-binomial", validation=None)
    errors = ms.compare(ms.resample(problem, 2), {"good": "auto", "constant": Constant()}).summary()[
        "test_error"
    ]
    assert errors["constant"] > 2 * errors["good"]


def test_a_faulty_estimate_is_blamed_on_its_plugin():
    class Faulty(ms.Tweedie):
        def estimate_parameters(self, *_):
            return 1.5

    with pytest.raises(ms.PluginError, match=r"Faulty\.estimate_parameters must return a Loss"):
        ms.Problem(X, targets("tweedie"), loss=Faulty())
