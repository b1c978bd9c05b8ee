"""Twenty-four faults that show only far from a typical example, each in a part or strategy that is otherwise right."""

import attrs
import numpy as np
import pytest
from support.outside import Elimination, Grid, Huber, Waves

import modelsel as ms
from modelsel import testing

WAVES, HUBER, ELIMINATION = Waves(), Huber(), Elimination()
GAMMA = ms.Problem(np.eye(4), [1, 2, 3, 4], loss="gamma", validation=2).loss
CACHE = {}


class WideHuber(ms.Loss):
    def value(self, outputs, targets):
        size = np.abs(outputs - targets)
        return np.where(size < 30, size**2, 60 * size - 900).sum(axis=1)

    def gradient(self, outputs, targets):
        return 2 * (outputs - targets).clip(-30, 30)

    def hessian(self, outputs, targets):
        return 2.0 * (np.abs(outputs - targets) < 30)


class LogCosh(ms.Loss):
    def value(self, outputs, targets):
        return (np.logaddexp(outputs - targets, targets - outputs) - np.log(2)).sum(axis=1)

    def gradient(self, outputs, targets):
        return np.tanh(outputs - targets)

    def hessian(self, outputs, targets):
        return 1 - np.tanh(outputs - targets) ** 2


WIDE, LOG_COSH = WideHuber(), LogCosh()


def by_identity(weights, X):
    if CACHE.get("weights") is not weights or CACHE["X"] is not X:
        CACHE.update(weights=weights, X=X, outputs=WAVES.outputs(weights, X))
    return CACHE["outputs"].copy()


def other_inputs(n_inputs, n_outputs):
    right = WAVES.layout(n_inputs, n_outputs)
    return attrs.evolve(right, input=np.where(right.input < 0, -1, n_inputs - 1 - right.input))


def in_memory_order(outputs, targets):
    return HUBER.gradient(outputs.ravel("K").reshape(outputs.shape), targets)


PARTS = {
    "wrong sign in a wide tail": (
        WIDE,
        "gradient",
        lambda f, y: WIDE.gradient(f, y) * np.where(abs(f - y) < 30, 1, -1),
    ),
    "wrong in the lower tail only": (
        WIDE,
        "gradient",
        lambda f, y: np.where(f - y < -30, -30, WIDE.gradient(f, y)),
    ),
    "curves on in a wide tail": (WIDE, "hessian", lambda f, y: np.full_like(f, 2.0)),
    "clipped far out": (HUBER, "gradient", lambda f, y: HUBER.gradient(f, y) * (abs(f - y) < 1e4)),
    "flat near the target": (HUBER, "gradient", lambda f, y: HUBER.gradient(f, y) * (abs(f - y) > 3e-4)),
    "overflow": (LOG_COSH, "value", lambda f, y: np.log(np.cosh(f - y)).sum(axis=1)),
    "0 over 0 at the target": (LOG_COSH, "gradient", lambda f, y: np.tanh(abs(f - y)) * (f - y) / abs(f - y)),
    "order of memory": (HUBER, "gradient", in_memory_order),
    "a first block only": (
        HUBER,
        "hessian",
        lambda f, y: HUBER.hessian(f, y) * (np.arange(len(f)) < 256)[:, None],
    ),
    "information doubled": (GAMMA, "expected_hessian", lambda f, y: 2 * GAMMA.expected_hessian(f, y)),
    "cache by identity": (WAVES, "outputs", by_identity),
    "inputs in another order": (WAVES, "layout", other_inputs),
    "a sample of the rows": (WAVES, "vjp", lambda w, X, c: WAVES.vjp(w, X[:100], c[:100])),
    "clipped weights": (WAVES, "jvp", lambda w, X, t: WAVES.jvp(w.clip(-2.5, 2.5), X, t)),
    "wrong for large weights": (
        ELIMINATION,
        "gradient",
        lambda w, k, at: ELIMINATION.gradient(w.clip(-99, 99), k, at),
    ),
    "a floor on kappa": (
        ELIMINATION,
        "mixed_product",
        lambda w, k, *a: ELIMINATION.mixed_product(w, k.clip(0.1), *a),
    ),
    "0 over 0 at a pruned weight": (
        ELIMINATION,
        "gradient",
        lambda w, *a: ELIMINATION.gradient(w, *a) * w / w,
    ),
}


def check(part):
    if isinstance(part, ms.Model):
        return testing.check_model(part)
    return testing.check_loss(part) if isinstance(part, ms.Loss) else testing.check_regularizer(part)


@pytest.mark.parametrize("fault", PARTS)
def test_the_member_at_fault_is_named(fault):
    part, member, wrong = PARTS[fault]
    with pytest.raises(AssertionError, match=rf"^Faulty\.{member} "), np.errstate(all="ignore"):
        check(type("Faulty", (type(part),), {member: staticmethod(wrong)})())


@pytest.mark.parametrize("part", [WIDE, LOG_COSH])
def test_the_parts_pass_without_their_faults(part):
    check(part)


def test_per_output_must_be_true_of_the_penalty():
    class Claims(ms.WeightDecay):
        per_output = True

        def __init__(self):
            object.__setattr__(self, "by", "input")

        def _groups(self, layout):
            return ms.WeightDecay("weight")._groups(layout)

        def value(self, weights, kappa, layout):
            return super().value(weights, kappa[::-1], layout)

    case = next(
        each for each in testing.parametrize_with_checks([Claims()]).args[1] if "per_output" in each.id
    )
    with pytest.raises(AssertionError, match=r"^Claims\.per_output is True, but value"):
        case.values[0]()


def test_a_row_gradient_that_is_off_is_found(monkeypatch):
    right = ms.Evaluation._share_gradients
    monkeypatch.setattr(ms.Evaluation, "_share_gradients", lambda self: (1.05 * each for each in right(self)))
    for part in (WAVES, HUBER):
        with pytest.raises(AssertionError, match=r"\.sample_weight_gradient gives"):
            check(part)


class SeedsTheGlobalGenerator(Grid):
    def search(self, problem, run):
        np.random.seed(3)  # noqa: NPY002
        return super().search(problem, run)


class Remembers(ms.SelectionStrategy):
    def search(self, problem, run):
        self.last = run.record(problem.evaluate(run.kappa, run.mask))
        return ms.Status.CONVERGED


@attrs.frozen(kw_only=True)
class IgnoresKeep(ms.SubsetStrategy):
    def search(self, problem, run):
        run.record(problem.evaluate(run.kappa, run.mask))
        run.record(problem.evaluate(run.kappa, ~problem.layout.penalized))
        return ms.Status.CONVERGED


class ScoresNothing(Grid):
    def search(self, problem, run):
        status = super().search(problem, run)
        run.record(problem.fit(run.kappa, run.mask), np.nan)
        return status


class DividesByAConstantColumn(ms.SelectionStrategy):
    def search(self, problem, run):
        start = problem.evaluate(run.kappa, run.mask)
        run.record(start)
        run.record(problem.evaluate(run.kappa / start.fits[0].training_hessian.diagonal().min(), run.mask))
        return ms.Status.CONVERGED


@pytest.mark.parametrize(
    ("strategy", "complaint"),
    [
        (SeedsTheGlobalGenerator, "used NumPy's global generator"),
        (Remembers, "changed the strategy"),
        (IgnoresKeep, "although keep has column 3"),
        (ScoresNothing, "the score NaN"),
        (DividesByAConstantColumn, "failed with"),
    ],
)
def test_a_strategys_fault_is_caught(strategy, complaint):
    with pytest.raises(AssertionError, match=f"^{strategy.__name__}.*{complaint}"):
        testing.check_strategy(strategy())
